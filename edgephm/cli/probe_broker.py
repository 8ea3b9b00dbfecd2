"""Prints what `probe` finds of the brokers, and returns whether they passed."""

from collections.abc import Collection, Iterable

from edgephm.broker.client import Broker
from edgephm.cli.probe_printing import say
from edgephm.config.settings import Settings
from edgephm.errors import InputError
from edgephm.outputs.mqtt.probe import ProbeResult, probe_input, probe_output

_LEADS = {"good": "  ", "hint": "  hint: ", "failed": "  failed: "}


def probe_broker(settings: Settings, transformers: Collection[str]) -> bool:
    """Test messages go only on the topics of those transformers, and on the gateway's own."""
    passed = True
    if output := settings.mqtt:
        broker = Broker(output)
        findings = probe_output(broker, settings.gateway, transformers, output.commands)
        passed = _print(f"Broker {broker}, for alarms", findings)
    else:
        say("\nBroker: there is no [mqtt], so no alarm is published")
    if (inputs := list(settings.inputs_by("mqtt").values())) and (source := settings.mqtt_input or output):
        broker = Broker(source)
        findings = probe_input(broker, inputs[0].all_topics[0], connections=len(inputs) + (source is output))
        passed &= _print(f"Broker {broker}, for readings", findings)
    return passed


def _print(title: str, findings: Iterable[ProbeResult]) -> bool:
    say(f"\n{title}")
    passed = True
    try:
        for verdict, words in findings:
            say(words, _LEADS[verdict])
            passed &= verdict != "failed"
    except InputError as error:
        say(str(error), _LEADS["failed"])
        return False
    return passed
