"""Listens to each MQTT input, and prints how its next message is understood."""

import contextlib
import time
from collections.abc import Collection

from edgephm.broker.client import Broker
from edgephm.broker.probe import ProbeConnection
from edgephm.cli.probe.report import SHOWN_BYTES, in_words, say
from edgephm.config.inputs import SubscriptionSettings, split_input
from edgephm.config.settings import Settings
from edgephm.daemon.inputs import remembered
from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.contract import rating_of
from edgephm.sources.mqtt.devices import NothingToReadError
from edgephm.sources.mqtt.handler import InputMessage, MessageHandler, hints_on
from edgephm.sources.mqtt.payload import ParsedMessage
from edgephm.store.database import DATABASE
from edgephm.store.history import History
from edgephm.times import iso

_SHOWN_READINGS = 5


class _Listener:
    """Keeps the first message with values on each of an input's topics, or else the last one without."""

    def __init__(self, settings: Settings, name: str, table: SubscriptionSettings) -> None:
        self.table = table
        self.handler = MessageHandler(
            name, table, settings.zone, _daemons_state(settings, name), lambda _: None, rating_of(settings, name)
        )
        self.heard: dict[str, tuple[InputMessage, ParsedMessage | InputError]] = {}
        self.awaited = set(table.own_topics)

    def hear(self, message: InputMessage) -> None:
        topic = self.table.own_topics[0] if self.table.node else message.topic  # a birth has values too
        if message.payload and message.topic in self.table.all_topics and topic in self.awaited:
            try:
                outcome: ParsedMessage | InputError = self.handler.parse(message, time.time())
            except InputError as error:
                outcome = error
            if isinstance(outcome, InputError) or outcome.reports:
                self.heard[topic] = message, outcome
                if not isinstance(outcome, NothingToReadError):
                    self.awaited.remove(topic)


def _daemons_state(settings: Settings, name: str) -> bytes:
    """With it, a Sparkplug device's aliases are known, and a second device is told from the first."""
    transformer, label = split_input(name)
    with contextlib.suppress(InputError), History.open(settings.state_dir / DATABASE) as history:
        for entry in history.entries():
            if entry.name == transformer:
                return remembered(entry.poll_memory, label)
    return b""


def probe_mqtt(settings: Settings, names: Collection[str], wait: float) -> dict[str, bool]:
    tables = settings.inputs_by("mqtt")
    listeners = {name: _Listener(settings, name, tables[name]) for name in names}
    try:
        _listen(settings, listeners.values(), wait)
    except InputError as error:
        say(f"\n{', '.join(names)}: over MQTT")
        say(str(error), "  failed: ")
        return dict.fromkeys(names, False)
    passed = {}
    for name, listener in listeners.items():
        say(f"\n{name}: subscribed to {', '.join(listener.table.all_topics)}")
        verdicts = [_show(*heard) for heard in listener.heard.values()]
        passed[name] = all(verdicts)
        if silent := [topic for topic in listener.table.own_topics if topic not in listener.heard]:
            say(
                f"Nothing came on {', '.join(silent)} in {wait:g} s, so the payload is untested. A monitor publishes "
                "about once an hour: --wait 3600 listens for longer. A wrong topic, or an ACL, looks the same.",
                "  hint: ",
            )
    return passed


def _listen(settings: Settings, listeners: Collection[_Listener], wait: float) -> None:
    broker = settings.mqtt_input or settings.mqtt
    assert broker, "the settings require one"

    def all_are_heard() -> bool:
        for topic in list(connection.heard):
            heard = connection.heard.pop(topic)
            for listener in listeners:
                listener.hear(InputMessage(topic, heard.payload, heard.retain))
        return not any(listener.awaited for listener in listeners)

    with ProbeConnection(Broker(broker)) as connection:
        for topic in dict.fromkeys(topic for listener in listeners for topic in listener.table.all_topics):
            connection.subscribe(topic)
        connection.wait_until(all_are_heard, wait)


def _show(message: InputMessage, outcome: ParsedMessage | InputError) -> bool:
    say(f"{message.topic}{', retained' if message.retained else ''}", "  ")
    text = message.payload[:SHOWN_BYTES].decode(errors="replace")
    say(f"{len(message.payload)} bytes" if message.topic.startswith("spBv1.0/") else text, "    < ")
    if isinstance(outcome, InputError):
        say(str(outcome), "  failed: ")
        return False
    for taken, found in outcome.reports[:_SHOWN_READINGS]:
        values = [f"{name} {in_words(name, value)}" for name, value in found.items() if value == value]
        say(", ".join([f"time {'none' if taken is None else iso(taken)}", *values]), "    = ")
    if more := len(outcome.reports[_SHOWN_READINGS:]):
        say(f"and {more} more", "    = ")
    if outcome.left_out:
        say(f"part of it is left out: {outcome.left_out}", "  failed: ")
    for hint in hints_on(outcome).values():
        say(hint, "  hint: ")
    if outcome.untimed:
        say(f"It will be stamped on arrival. If {outcome.untimed!r} is its time, name that in `fields`.", "  hint: ")
    if message.retained and outcome.reports[0].time is None:
        say("It is retained and has no time, so the daemon will wait for the next one.", "  hint: ")
    values_of_all = (value for report in outcome.reports for value in report.found.values())
    return not (outcome.left_out or any(isinstance(value, Invalid) for value in values_of_all))
