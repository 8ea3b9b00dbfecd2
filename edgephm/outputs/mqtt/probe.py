"""Tries all that the daemon will ask of a broker, without disturbing a daemon that is running, or calling anyone."""

import contextlib
import secrets
import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import msgspec

from edgephm.broker import topics
from edgephm.broker.abilities import Abilities
from edgephm.broker.client import Broker
from edgephm.broker.probe import ProbeConnection
from edgephm.errors import InputError
from edgephm.records.command import Result
from edgephm.records.event import GATEWAY, Alarm, Event
from edgephm.times import DAY, spoken

LARGEST_MESSAGE = 8192  # bytes; a summary with two alarms is about half that
_BETWEEN_MESSAGES = 0.02  # keeps below the clouds' limits
_MOST_FAILURES = 5  # each may cost a connection, or a wait
_MOST_CONNECTIONS = 200  # each takes three of the 1,024 descriptors that a shell usually allows
_PROBE = "probe"


class ProbeResult(NamedTuple):
    verdict: Literal["good", "hint", "failed"]
    words: str


def probe_output(broker: Broker, gateway: str, transformers: Collection[str], commands: bool) -> Iterator[ProbeResult]:
    """The broker that alarms go to. Raises InputError if nothing further can be tried."""
    with ProbeConnection(broker, will_topic=topics.probe(gateway)) as connection:
        probe = _OutputProbe(connection, broker, gateway)
        yield probe.round_trip()
        if not connection.abilities.qos:
            yield ProbeResult("failed", "it has no QoS 1: alarms go out, but can be lost unseen")
        yield probe.size(LARGEST_MESSAGE + len(msgspec.json.encode(list(transformers))))  # `status` lists them
        yield from probe.topics(transformers, commands)
        yield probe.retention()  # last, as RabbitMQ refuses messages while its newcomers are leaving


def probe_input(broker: Broker, topic: str, connections: int) -> Iterator[ProbeResult]:
    """The broker that readings come from, on `topic` among others. Raises InputError likewise."""
    with ProbeConnection(broker) as connection:
        if not connection.subscribe(topic):
            yield ProbeResult("failed", "it gives readings at QoS 0, so any sent while the gateway is away are lost")
        if not connection.keeps_sessions(topic):
            yield ProbeResult("failed", "it keeps no session, so readings sent while the gateway is away are lost")
        elif (expiry := connection.abilities.session_expiry) < 7 * DAY:
            yield ProbeResult(
                "hint", f"It keeps a session, and so the readings sent meanwhile, for only {spoken(expiry)}."
            )
        else:
            yield ProbeResult("good", "it keeps a session while its client is away")
    yield _connections(broker, connections)


def _connections(broker: Broker, wanted: int) -> ProbeResult:
    with contextlib.ExitStack() as connections_made:
        for count in range(tried := min(wanted, _MOST_CONNECTIONS)):
            try:
                connections_made.enter_context(ProbeConnection(broker))
            except InputError as error:
                needs = f"the daemon needs {wanted} connections, and it took {count} (stop the daemon, if it runs)"
                return ProbeResult("failed", f"{needs}: {error}")
    return ProbeResult("good", f"it took all {tried} connections that were tried; the daemon needs {wanted}")


class _OutputProbe:
    def __init__(self, connection: ProbeConnection, broker: Broker, gateway: str) -> None:
        self._connection = connection
        self._broker = broker
        self._gateway = gateway
        self._topic = topics.probe(gateway)

    @property
    def _can_read(self) -> bool:
        """Whether this user is given any transformer's records, without which silence means nothing."""
        return any(topic.endswith(("/event", f"/alarm/{_PROBE}")) for topic in self._connection.heard)

    def _echo(self, payload: bytes, retain: bool = False) -> None:
        """On MQTT 3.1.1 this is the only way to see that publishing is denied."""
        heard, topic = self._connection.heard, self._topic
        self._connection.publish(topic, payload, retain)
        if not self._connection.hears(lambda: topic in heard and heard[topic].payload == payload):
            cause = f"a test message never came back; its ACL must let this user write and read {topic}"
            raise InputError(f"broker {self._broker}: {cause}")

    def round_trip(self) -> ProbeResult:
        self._connection.subscribe(self._topic)
        started = time.monotonic()
        self._echo(b"{}")
        return ProbeResult("good", f"a test message came back in {(time.monotonic() - started) * 1000:.1f} ms")

    def retention(self) -> ProbeResult:
        lack = "it keeps no retained messages: alarms go out, but a new subscriber waits for the present state"
        if not self._connection.abilities.retain:
            return ProbeResult("failed", lack)
        try:
            self._echo(payload := msgspec.json.encode({_PROBE: secrets.token_hex(4)}), retain=True)
        except InputError as error:
            return ProbeResult("failed", f"{lack} ({error})")
        with contextlib.ExitStack() as connections_made:
            by_name, by_wildcard = (
                self._finds(connections_made.enter_context(ProbeConnection(self._broker)), topic_filter, payload)
                for topic_filter in (self._topic, f"{self._topic}/#")
            )
            self._connection.publish(self._topic, b"", retain=True)
        if by_name and not by_wildcard:
            slow = "so edgephm watch, unless given --gateway, learns of a gateway only at its next heartbeat."
            return ProbeResult("hint", f"It gave no retained message to a wildcard subscription, {slow}")
        return ProbeResult("good", "it keeps retained messages") if by_name else ProbeResult("failed", lack)

    def _finds(self, newcomer: ProbeConnection, topic_filter: str, payload: bytes) -> bool:
        with contextlib.suppress(InputError):
            newcomer.subscribe(topic_filter)
            newcomer.hears(lambda: self._topic in newcomer.heard)
        return any(message.payload == payload for message in newcomer.heard.values())

    def size(self, needed: int) -> ProbeResult:
        if (largest := self._connection.abilities.largest_packet) < needed:
            return ProbeResult("failed", f"it takes only {largest} bytes at once, and {needed} may be needed")
        try:
            self._echo(b"{}".ljust(int(Abilities(largest_packet=needed).room_for_payload(self._topic))))
        except InputError as error:
            return ProbeResult("failed", f"it does not take the {needed} bytes that may be needed ({error})")
        return ProbeResult("good", f"it takes a message of {needed} bytes")

    def topics(self, transformers: Collection[str], commands: bool) -> Iterator[ProbeResult]:
        if commands:
            try:
                self._connection.subscribe(topics.command(self._gateway, "+"))
            except InputError as error:
                yield ProbeResult("failed", f"{error}; check its ACL")
        everything = f"{topics.ROOT}/{self._gateway}/#"
        with contextlib.suppress(InputError):
            self._connection.subscribe(everything)
        records = dict(_harmless_records(self._gateway, transformers, commands))
        failures = self._try(records)
        kept = [topics.status(self._gateway)]
        kept += (topic(self._gateway, name) for name in transformers for topic in (topics.reading, topics.summary))
        retained = self._retained_on(kept) if self._can_read and not failures else {}
        failures += self._try(retained)
        yield from (ProbeResult("failed", f"{failure}; check its ACL") for failure in failures)
        if failures:
            return
        if self._can_read:
            but = "" if len(retained) == len(kept) else " (status, readings and summaries only where one is retained)"
            yield ProbeResult("good", f"it takes a message on each of the gateway's topics{but}")
        else:
            untried = "so retained topics were not tried, and a topic that is denied in silence would go unseen."
            yield ProbeResult("hint", f"This user may not read {everything}, {untried} Try edgephm test-alarm.")

    def _retained_on(self, wanted: Collection[str]) -> dict[str, bytes]:
        """No made-up status or reading is harmless, but saying again what is there is."""
        with contextlib.suppress(InputError):  # a broker may limit a client's subscriptions
            for topic in wanted:
                self._connection.subscribe(topic)  # by name, since some give a wildcard nothing retained
        self._echo(b"[]")  # follows the retained messages
        heard = self._connection.heard
        return {topic: bytes(heard.pop(topic).payload) for topic in wanted if topic in heard}

    def _try(self, messages: dict[str, bytes]) -> list[str]:
        failures, heard = [], self._connection.heard
        for topic, payload in messages.items():
            try:
                self._connection.publish(topic, payload)
                if not self._broker.speaks_mqtt5:
                    self._connection.catch_up(f"a message on {topic}")
            except InputError as error:
                failures.append(str(error))
            if len(failures) == _MOST_FAILURES:
                break
            self._connection.wait_until(lambda: False, _BETWEEN_MESSAGES)
        if failures:
            return failures
        self._connection.hears(lambda: messages.keys() <= heard.keys())
        lost = [f"nothing came back on {topic}" for topic in messages if topic not in heard]
        could_refuse = self._broker.speaks_mqtt5 and self._connection.abilities.qos
        return [] if could_refuse or not self._can_read else lost[:_MOST_FAILURES]


def _harmless_records(gateway: str, transformers: Collection[str], commands: bool) -> Iterator[tuple[str, bytes]]:
    for name in (GATEWAY, *transformers):
        event = Event(
            id=f"{gateway}-{_PROBE}-{secrets.token_hex(4)}",
            gateway=gateway,
            transformer=name,
            time=datetime.now(UTC).replace(microsecond=0),
            alarm="test",
            event="cleared",
            severity="advisory",
            message="edgephm probe tried this topic.",
            advice="",
        )
        state = Alarm(gateway=gateway, transformer=name, alarm="test", active=False, state="normal")
        yield topics.event(gateway, name), msgspec.json.encode(event)
        yield topics.alarm(gateway, name, _PROBE), msgspec.json.encode(state)
        if commands:
            yield topics.result(gateway, name), msgspec.json.encode(Result(id=_PROBE, done=True))
