"""One MQTT session, kept connected, run by the event loop of the thread that owns the store.

paho's own thread is not used. It dies of any exception in a callback while still claiming to be connected, and it would
take in messages faster than they are stored. Each connection gets a new client, so that paho never resends, or
acknowledges, anything that belonged to the last one.
"""

import asyncio
import contextlib
import logging
import queue
import select
import socket
import ssl
import threading
from collections.abc import Callable, Collection
from typing import cast

from paho.mqtt.client import Client, ConnectFlags, MQTTMessage
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from edgephm.broker.abilities import Abilities, WillNegotiation
from edgephm.broker.client import CLOSED, Broker
from edgephm.times import MINUTE

LINK_DOWN_AFTER = 5 * MINUTE  # a broker's restart is no reason to wake anyone, and it keeps what was sent meanwhile
_FIRST_RETRY, _LAST_RETRY = 0.25, 10.0
_READS_AT_ONCE = 64  # then the other sessions are read
FILTERS_AT_ONCE = 8  # AWS IoT Core takes no more in one SUBSCRIBE
_CONNECT_WAIT = 30.0  # for the answers to CONNECT and SUBSCRIBE
_STEADY_AFTER = 30.0
_UNSTEADY_LOSSES = 5
_CHECKS_PER_KEEP_ALIVE = 4

log = logging.getLogger(__name__)


class Connector:
    """Makes the blocking part of connections (name look-up, TCP, TLS) to one broker, off the event loop."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self._loop = asyncio.get_running_loop()
        # Each session has at most one call waiting, which bounds the queue.
        self._calls: queue.SimpleQueue[tuple[Client, Callable[[Client, str | None], None]] | None] = queue.SimpleQueue()
        self._closed = False
        threading.Thread(target=self._run, name=f"connect {broker}", daemon=True).start()

    def connect(self, client: Client, done: Callable[[Client, str | None], None]) -> None:
        self._calls.put((client, done))

    def close(self) -> None:
        self._closed = True
        self._calls.put(None)

    def _run(self) -> None:
        while (call := self._calls.get()) and not self._closed:
            client, done = call
            try:
                client.reconnect()
                failure = None
            except Exception as error:  # noqa: BLE001  (whatever it was, the session must try again)
                failure = self.broker.explain(error)
            with contextlib.suppress(RuntimeError):  # the loop has ended
                self._loop.call_soon_threadsafe(done, client, failure)


class Session:
    """Subscribes to `topics`, and calls the `on_` methods, which subclasses fill in."""

    persistent = True  # the broker keeps the session's messages while it is away

    def __init__(
        self, connector: Connector, client_id: str, topics: Collection[str], will: tuple[str, bytes] | None = None
    ) -> None:
        """`will` is the topic and payload of a last will."""
        self.broker = connector.broker
        self.ready = False  # connected and subscribed
        self.trouble: str | None = None  # why it is not, once an attempt has failed
        self.abilities = Abilities()  # as of the last connection
        self.client_id = client_id
        self.client: Client | None = None
        self._loop = asyncio.get_running_loop()
        self.down_since: float | None = self._loop.time()
        self._connector = connector
        self._topics, self._will = topics, will
        self._negotiation = WillNegotiation(self.broker.speaks_mqtt5, bool(will))
        self._awaited_filters: dict[int, list[str]] = {}  # by message id
        self._is_admitted = False
        self._since = 0.0  # when the connection was made
        self._brief_connections = 0  # in a row, that ended for no known reason
        self._last_loss = ""
        self._keeping_alive: asyncio.TimerHandle | None = None
        self._descriptor = -1
        self._awaits_room = False
        self._progress = False
        self._failure: str | None = None
        self._failed_payload: bytes | bytearray | None = None
        self._resumed = True  # by every connection since it was last ready
        self._retry_delay = _FIRST_RETRY
        self._retry: asyncio.TimerHandle | None = None
        self._closed = False

    @property
    def has_long_been_down(self) -> bool:
        return self.down_since is not None and self._loop.time() - self.down_since >= LINK_DOWN_AFTER

    @property
    def state(self) -> str:
        return f"broker {self.broker}: {'connected' if self.ready else self.trouble or 'connecting'}"

    @property
    def unsteadiness(self) -> str | None:
        """How the last connection ended, while one after another is cut short."""
        recovered = self.ready and self._loop.time() - self._since >= _STEADY_AFTER
        return self._last_loss if self._brief_connections >= _UNSTEADY_LOSSES and not recovered else None

    def prepare(self, client: Client) -> None:
        """A new client is about to connect."""

    def on_ready(self, resumed: bool) -> None:
        """Connected and subscribed. Unless `resumed`, the broker has no memory of this session."""

    def on_message(self, message: MQTTMessage) -> None:
        """A message has come, and stays unacknowledged until `client.ack` is called."""

    def on_answer(self, message_id: int, refusal: str | None) -> None:
        """The broker has taken, or refused, what a subclass published or subscribed to."""

    def on_read(self) -> None:
        """All that had arrived has been read."""

    def explain_loss(self, cause: str) -> bool:
        """A working connection is ending. Return whether that is known to be for something that was sent."""
        return False

    def on_lost(self) -> None:
        """The connection has gone, and with it every message id."""

    def start(self) -> None:
        self._retry = self._failure = None
        client = self.broker.new_client(self.client_id, persistent=self.persistent, manual_ack=True)
        client.on_connect = self._connected
        client.on_subscribe = self._subscribed
        client.on_message = self._received
        client.on_publish = self._answered
        client.on_disconnect = self._disconnected
        client.on_socket_close = lambda *_: self._unwatch()
        client.on_socket_register_write = lambda *_: None  # makes paho leave the writing to `send`
        if self._will:
            client.will_set(*self._will, *self._negotiation.offer)
        self.prepare(client)
        self._connector.connect(client, self._socket_opened)

    def stop_reading(self) -> None:
        """Read no further message before `on_read`."""
        self._progress = False

    def hurry(self) -> None:
        """Try again now, if waiting to."""
        if self._retry:
            self._retry.cancel()
            self.start()

    def close(self, cleanly: bool = True) -> None:
        """Unless it is closed cleanly, the broker publishes the last will."""
        self._closed = True
        if self._retry:
            self._retry.cancel()
        if self.client and cleanly:
            self.client.disconnect()
            self.send()
        self.drop("closed")

    def keep_alive(self) -> None:
        """Call several times in each keep-alive period of the settings."""
        if self.client and not self.ready and self._loop.time() - self._since >= _CONNECT_WAIT:
            self.drop(f"it does not answer {'a subscription' if self._is_admitted else 'in MQTT'}")
        if self.client:
            self._drive(self.client.loop_misc)
            self.send()

    def _keep_alive_as_told(self, period: float) -> None:
        self._keeping_alive = self._loop.call_later(period / _CHECKS_PER_KEEP_ALIVE, self._keep_alive_as_told, period)
        if self.ready:
            self.keep_alive()

    def send(self) -> None:
        """Write what paho has queued, in as few TCP segments as will hold it."""
        if self.client and self.client.want_write():
            connection = cast(socket.socket, self.client.socket())
            _cork(connection, True)
            self._drive(self.client.loop_write)
            _cork(connection, False)
        if self.client and self._awaits_room != self.client.want_write():
            self._awaits_room = not self._awaits_room
            if self._awaits_room:
                self._loop.add_writer(self._descriptor, self.send)
            else:
                self._loop.remove_writer(self._descriptor)

    def await_answers(self, wanted: Callable[[], bool], patience: float) -> None:
        """Attend to this session alone while `wanted`, for at most `patience` seconds."""
        deadline = self._loop.time() + patience
        while self.client and wanted() and (left := deadline - self._loop.time()) > 0:
            poll = select.poll()
            poll.register(self._descriptor, select.POLLIN)
            if _has_decrypted(self.client) or poll.poll(left * 1000):
                self._read()

    def lose(self, cause: str) -> None:
        """Drop a connection that the broker has ended, or let down."""
        if self.ready and not self._closed:
            is_brief = not self.explain_loss(cause) and self._loop.time() - self._since < _STEADY_AFTER
            self._brief_connections = self._brief_connections + 1 if is_brief else 0
            self._last_loss = cause
            doublings = min(max(self._brief_connections - 1, 0), _UNSTEADY_LOSSES)
            self._retry_delay = _FIRST_RETRY * 2**doublings
        self.drop(cause)

    def drop(self, cause: str) -> None:
        """Abandon the connection, and make another soon. The broker then sends again what was not acknowledged."""
        self._unwatch()
        if self.client and (connection := self.client.socket()):
            self.client.on_socket_close = None  # paho closes again when it is collected, long after
            connection.close()
        if self._keeping_alive:
            self._keeping_alive.cancel()
        self.client, self.ready, self.trouble, self._is_admitted = None, False, cause, False
        self._awaited_filters.clear()
        self.down_since = self.down_since or self._loop.time()
        self.on_lost()
        if self._closed or self._retry:
            return
        if self._negotiation.goes_on():
            self._retry = self._loop.call_later(_FIRST_RETRY, self.start)
        else:
            log.warning("broker %s: %s", self.broker, cause)
            self._retry = self._loop.call_later(self._retry_delay, self.start)
            self._retry_delay = min(2 * self._retry_delay, _LAST_RETRY)

    def _socket_opened(self, client: Client, failure: str | None) -> None:
        self.client, self._since = client, self._loop.time()
        if failure or self._closed:
            self._brief_connections = 0  # it is away, and may come back changed
            self._negotiation = WillNegotiation(self.broker.speaks_mqtt5, bool(self._will))
            self.drop(failure or "closed")
            return
        self._descriptor = cast(socket.socket, client.socket()).fileno()
        self._loop.add_reader(self._descriptor, self._read)
        self.send()

    def _unwatch(self) -> None:
        if self._descriptor >= 0:
            self._loop.remove_reader(self._descriptor)
            self._loop.remove_writer(self._descriptor)
        self._descriptor, self._awaits_room = -1, False

    def _read(self) -> None:
        if self.client:
            self._drive(self._read_packets)
            self.on_read()
            self.send()

    def _read_packets(self) -> None:
        client = cast(Client, self.client)
        for _ in range(_READS_AT_ONCE):
            self._progress = False
            if client.loop_read() or not self._progress:
                break
        if _has_decrypted(client):
            self._loop.call_soon(self._read)

    def _drive(self, step: Callable[[], object]) -> None:
        try:
            step()
        except Exception as error:  # noqa: BLE001  (a new connection may cure it; the loop's handler has the last word)
            message = f"unexpected error with broker {self.broker}"
            self._loop.call_exception_handler({"message": message, "exception": error, "session": self})
            self._fail(repr(error))
        if self.client and (self._failure or not self.client.socket()):
            self.lose(self._failure or CLOSED)

    def _fail(self, cause: str) -> None:
        self._failure = self._failure or cause

    def _connected(
        self, client: Client, _data: object, flags: ConnectFlags, reason: ReasonCode, limits: Properties | None
    ) -> None:
        if reason.is_failure:
            self._turned_away(self.broker.explain(reason), reason)
            return
        abilities = self._negotiation.abilities(limits)
        self._is_admitted, self._resumed = True, self._resumed and flags.session_present
        if not self._negotiation.taken():
            self._fail("making sure that it lacks retained messages or QoS 1")
            return
        self.abilities = abilities
        if 0 < client.keepalive < self.broker.settings.keepalive:
            self._keep_alive_as_told(client.keepalive)
        self._subscribe(client, list(self._topics))

    def _turned_away(self, cause: str, reason: ReasonCode | None) -> None:
        if not self._failure:
            self._negotiation.refused(reason)
        self._fail(cause)

    def _disconnected(self, _client: Client, _data: object, _flags: object, reason: ReasonCode, _: object) -> None:
        cause = self.broker.explain(reason)
        if cause == CLOSED and not self._is_admitted:
            self._turned_away(self.broker.explain_silence(), None)
        elif filters := next(iter(self._awaited_filters.values()), None):
            self._fail(f"it hangs up on a subscription to {', '.join(filters)}; check its ACL")
        else:
            self._fail(cause)

    def _subscribe(self, client: Client, filters: list[str]) -> None:
        if not self.abilities.wildcards and any("+" in each or "#" in each for each in filters):
            self._fail("it has no wildcard subscriptions")
            return
        for start in range(0, len(filters), FILTERS_AT_ONCE):
            some = filters[start : start + FILTERS_AT_ONCE]
            self._awaited_filters[client.subscribe([(each, 1) for each in some])[1] or 0] = some
        if not filters:
            self._become_ready()

    def _subscribed(
        self, _client: Client, _data: object, message_id: int, reasons: list[ReasonCode], _: object
    ) -> None:
        if not (filters := self._awaited_filters.pop(message_id, None)):
            self.on_answer(message_id, next((str(reason) for reason in reasons if reason.is_failure), None))
        elif refused := [each for each, reason in zip(filters, reasons, strict=False) if reason.is_failure]:
            self._fail(f"it refuses a subscription to {', '.join(refused)}; check its ACL")
        else:
            granted = (reason.value for reason in reasons)
            self.abilities = self.abilities._replace(qos=min(self.abilities.qos, *granted))
            if not (self._awaited_filters or self._failure):
                self._become_ready()

    def _become_ready(self) -> None:
        if self.trouble:
            log.info("broker %s: connected", self.broker)
        self.ready, self.trouble, self.down_since, self._retry_delay = True, None, None, _FIRST_RETRY
        resumed, self._resumed = self._resumed, True
        self.on_ready(resumed)

    def _received(self, client: Client, _data: object, message: MQTTMessage) -> None:
        self._progress = True
        try:
            self.on_message(message)
        except Exception:
            # It is sent again after the reconnection. If it fails again, it must not block all those behind it.
            if message.payload != self._failed_payload:
                self._failed_payload = message.payload
                raise
            log.exception("broker %s: giving up a message on %s", self.broker, message.topic)
            client.ack(message.mid, message.qos)

    def _answered(self, _client: Client, _data: object, message_id: int, reason: ReasonCode, _: object) -> None:
        self.on_answer(message_id, str(reason) if reason.is_failure else None)


def _has_decrypted(client: Client) -> bool:
    """Bytes that TLS has already decrypted never make the socket readable again."""
    return isinstance(connection := client.socket(), ssl.SSLSocket) and connection.pending() > 0


def _cork(connection: socket.socket, corked: bool) -> None:
    with contextlib.suppress(OSError, AttributeError):  # already closed, or not Linux
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, corked)
