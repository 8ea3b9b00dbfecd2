"""Prints what `probe` finds. Each function returns whether its part passed."""

from collections.abc import Mapping

import msgspec
from paho.mqtt.client import MQTTMessage

from edgephm.broker.client import Broker
from edgephm.broker.visit import Visit
from edgephm.cli.options import Format
from edgephm.cli.printing import print_records
from edgephm.cli.probe_broker import probe_broker
from edgephm.cli.probe_printing import say
from edgephm.config.settings import Settings
from edgephm.config.subscription import SubscriptionSettings
from edgephm.daemon.control_client import ask
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import QUANTITIES, QUANTITY, Invalid
from edgephm.records.status import GatewayStatus
from edgephm.sources.modbus.client import Exchange
from edgephm.sources.modbus.monitor import Monitor, by_bus, resolve
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.probe.mistakes import explain
from edgephm.sources.modbus.probe.trial import Trial, try_reading
from edgephm.sources.mqtt.payload import parse_gas, parse_reading
from edgephm.times import iso, spoken

_SHOWN_BYTES = 300


def report(settings: Settings, names: list[str], wait: float) -> bool:
    for name in names:
        if name not in settings.transformers:
            raise InputError(
                f"the configuration has no transformer {name!r}{did_you_mean(name, settings.transformers)}"
            )
    chosen = {name: each for name, each in settings.transformers.items() if name in names or not names}
    monitors = resolve({name: each.modbus for name, each in settings.transformers.items() if each.modbus})
    passed = {}
    for bus in by_bus(monitors):
        with Port() as port:
            for monitor in bus:
                if monitor.transformer in chosen:
                    passed[monitor.transformer] = _polled(settings, port, monitor, bus)
    if subscriptions := {name: each.mqtt for name, each in chosen.items() if each.mqtt}:
        passed |= _subscribed(settings, subscriptions, wait)
    for name in chosen.keys() - passed.keys():
        say(f"\n{name}: no monitor; its readings are imported")
    passed["the broker"] = probe_broker(settings)
    failed = [name for name, good in passed.items() if not good]
    say(f"\nFailed: {', '.join(failed)}." if failed else "\nNothing failed.")
    return not failed


def _polled(settings: Settings, port: Port, monitor: Monitor, bus: list[Monitor]) -> bool:
    details = (monitor.profile.description, str(monitor), monitor.line if monitor.endpoint.is_serial else "")
    say(f"\n{monitor.transformer}: {', '.join(filter(None, details))}")
    trial = try_reading(port, monitor)
    for exchange in trial.exchanges:
        _print_exchange(monitor, exchange)
    if trial.failure:
        say(str(trial.failure), "  failed: ")
        _print_daemon_view(settings, monitor.transformer)
    else:
        _print_entries(trial)
    for remark in explain(port, trial, bus):
        say(remark, "  hint: ")
    return trial.passed


def _print_exchange(monitor: Monitor, exchange: Exchange) -> None:
    if not exchange.sent:
        return
    timing = [] if exchange.seconds is None else [f"{exchange.seconds * 1000:.1f} ms"]
    outcome = ", ".join(timing + ([str(exchange.failure)] if exchange.failure else []))
    say(f"{monitor.profile.describe(exchange.span)}: {outcome}", "  ")
    for lead, frame in (("    > ", exchange.sent), ("    < ", exchange.received[:_SHOWN_BYTES])):
        if frame:
            say(repr(frame)[2:-1] if monitor.endpoint.framing == "ascii" else frame.hex(" ").upper(), lead)


def _print_entries(trial: Trial) -> None:
    rows = [
        entry._asdict() | {"value": _in_words(entry.name, entry.value) + (", not trusted" if entry.overruled else "")}
        for entry in trial.entries()
    ]
    print()
    print_records(rows, Format.TABLE, ("name", "function", "address", "registers", "value"))


def _in_words(name: str, value: float | Invalid | None) -> str:
    if value is None:
        return "good"
    if isinstance(value, Invalid):
        return f"INVALID{f' ({value.raw})' if value.raw else ''}: {value.reason}"
    if name in QUANTITIES and not QUANTITY[name].is_concentration:
        return f"{value:.10g} {QUANTITY[name].unit}"
    return f"<{-value:.10g} ppm" if value < 0 else f"{value:.10g} ppm"


def _print_daemon_view(settings: Settings, name: str) -> None:
    """A running daemon holds the serial port, and can say how the monitor is doing."""
    try:
        gateway = msgspec.json.decode(ask(settings.state_dir, {"request": "status"}), type=GatewayStatus)
    except InputError:
        return
    for status in gateway.transformers:
        if status.name == name:
            polls, failed = (status.counters.get(counter, 0) for counter in ("polls", "failed_polls"))
            age = "it has no reading yet" if status.age is None else f"its last reading is {spoken(status.age)} old"
            say(f"The daemon is running and polls this monitor: {failed} of {polls} polls failed, and {age}.", "  ")


def _subscribed(settings: Settings, subscriptions: Mapping[str, SubscriptionSettings], wait: float) -> dict[str, bool]:
    topics = [topic for subscription in subscriptions.values() for topic in subscription.all_topics]
    try:
        if not (broker := settings.mqtt_input or settings.mqtt):
            raise InputError("there is no [mqtt] or [mqtt_input] to subscribe at")
        with Visit(Broker(broker)) as visit:
            for topic in topics:
                visit.subscribe(topic)
            visit.wait_until(lambda: len(visit.heard) == len(topics), wait)
    except InputError as error:
        say(f"\n{', '.join(subscriptions)}: over MQTT")
        say(str(error), "  failed: ")
        return dict.fromkeys(subscriptions, False)
    passed = {}
    for name, subscription in subscriptions.items():
        say(f"\n{name}: subscribed to {', '.join(subscription.all_topics)}")
        messages = [visit.heard[topic] for topic in subscription.all_topics if topic in visit.heard]
        passed[name] = all([_message(settings, subscription, message) for message in messages])  # noqa: C419
        if silent := [topic for topic in subscription.all_topics if topic not in visit.heard]:
            say(
                f"Nothing came on {', '.join(silent)} in {wait:g} s, so the payload is untested. A monitor publishes "
                "about once an hour: --wait 3600 listens for longer. A wrong topic, or an ACL, looks the same.",
                "  hint: ",
            )
    return passed


def _message(settings: Settings, subscription: SubscriptionSettings, message: MQTTMessage) -> bool:
    say(f"{message.topic}{', retained' if message.retain else ''}", "  ")
    say(message.payload[:_SHOWN_BYTES].decode(errors="replace"), "    < ")
    gas = next((gas for gas, topic in subscription.topics.items() if topic == message.topic), None)
    try:
        if gas:
            time, found = parse_gas(bytes(message.payload), gas, subscription.fields, settings.zone)
        else:
            time, found = parse_reading(bytes(message.payload), subscription.fields, settings.zone)
    except InputError as error:
        say(str(error), "  failed: ")
        return False
    values = [f"{name} {_in_words(name, value)}" for name, value in found.items()]
    say(", ".join([f"time {'none' if time is None else iso(time)}", *values]), "    = ")
    if time is None and message.retain:
        say("It is retained and has no time, so the daemon will wait for the next one.", "  hint: ")
    return not any(isinstance(value, Invalid) for value in found.values())
