"""Prints what `probe` finds of the broker that alarms go to, and returns whether it passed."""

from edgephm.broker.round_trip import round_trip
from edgephm.cli.probe_printing import say
from edgephm.config.settings import Settings
from edgephm.errors import InputError


def probe_broker(settings: Settings) -> bool:
    if not settings.mqtt:
        say("\nBroker: there is no [mqtt], so no alarm is published")
        return True
    say(f"\nBroker {':'.join(map(str, settings.mqtt.address))}")
    try:
        say(f"a test message came back in {round_trip(settings.mqtt, settings.gateway) * 1000:.1f} ms", "  ")
    except InputError as error:
        say(str(error), "  failed: ")
        return False
    return True
