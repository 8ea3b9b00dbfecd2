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

from edgephm.broker.client import Broker
from edgephm.times import MINUTE

LINK_DOWN_AFTER = 5 * MINUTE  # a broker's restart is no reason to wake anyone, and it keeps what was sent meanwhile
_FIRST_RETRY, _LAST_RETRY = 0.25, 10.0
_READS_PER_TURN = 64  # then the other sessions get their turn
_MQTT3_WINDOW = 20
_MAX_WINDOW = 200

log = logging.getLogger(__name__)


class Dialler:
    """Makes the blocking part of connections (name look-up, TCP, TLS) to one broker, off the event loop."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self._loop = asyncio.get_running_loop()
        # Each session has at most one call waiting, which bounds the queue.
        self._calls: queue.SimpleQueue[tuple[Client, Callable[[Client, str | None], None]] | None] = queue.SimpleQueue()
        self._closed = False
        threading.Thread(target=self._run, name=f"dial {broker}", daemon=True).start()

    def dial(self, client: Client, done: Callable[[Client, str | None], None]) -> None:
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

    def __init__(self, dialler: Dialler, client_id: str, topics: Collection[str]) -> None:
        self.broker = dialler.broker
        self.ready = False  # connected and subscribed
        self.trouble: str | None = None  # why it is not, once an attempt has failed
        self.window = _MQTT3_WINDOW  # how many unanswered messages the broker allows
        self.client: Client | None = None
        self._loop = asyncio.get_running_loop()
        self.down_since: float | None = self._loop.time()
        self._dialler = dialler
        self._client_id = client_id
        self._topics = topics
        self._descriptor = -1
        self._awaits_room = False
        self._progress = False
        self._failure: str | None = None
        self._failed_payload: bytes | bytearray | None = None
        self._resumed = False
        self._retry_delay = _FIRST_RETRY
        self._retry: asyncio.TimerHandle | None = None
        self._closed = False

    @property
    def has_long_been_down(self) -> bool:
        return self.down_since is not None and self._loop.time() - self.down_since >= LINK_DOWN_AFTER

    @property
    def state(self) -> str:
        return f"broker {self.broker}: {'connected' if self.ready else self.trouble or 'connecting'}"

    def prepare(self, client: Client) -> None:
        """A new client is about to connect."""

    def on_ready(self, resumed: bool) -> None:
        """Connected and subscribed. Unless `resumed`, the broker has no memory of this session."""

    def on_message(self, message: MQTTMessage) -> None:
        """A message has come, and stays unacknowledged until `client.ack` is called."""

    def on_answer(self, message_id: int, refusal: str | None) -> None:
        """The broker has taken, or refused, a published message."""

    def on_read(self) -> None:
        """All that had arrived has been read."""

    def on_lost(self) -> None:
        """The connection has gone, and with it every message id."""

    def start(self) -> None:
        self._retry = self._failure = None
        client = self.broker.new_client(self._client_id, persistent=self.persistent, manual_ack=True)
        client.on_connect = self._connected
        client.on_subscribe = self._subscribed
        client.on_message = self._received
        client.on_publish = self._answered
        client.on_disconnect = lambda _client, _data, _flags, reason, _properties: self._fail(
            self.broker.explain(reason)
        )
        client.on_socket_close = lambda *_: self._unwatch()
        client.on_socket_register_write = lambda *_: None  # makes paho leave the writing to `send`
        self.prepare(client)
        self._dialler.dial(client, self._dialled)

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
        """Call several times in each keep-alive period."""
        if self.client:
            self._drive(self.client.loop_misc)
            self.send()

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
            if poll.poll(left * 1000):
                self._read()

    def drop(self, cause: str) -> None:
        """Abandon the connection, and make another soon. The broker then sends again what was not acknowledged."""
        self._unwatch()
        if self.client and (connection := self.client.socket()):
            self.client.on_socket_close = None  # paho closes again when it is collected, long after
            connection.close()
        self.client, self.ready, self.trouble = None, False, cause
        self.down_since = self.down_since or self._loop.time()
        self.on_lost()
        if not self._closed and not self._retry:
            log.warning("broker %s: %s", self.broker, cause)
            self._retry = self._loop.call_later(self._retry_delay, self.start)
            self._retry_delay = min(2 * self._retry_delay, _LAST_RETRY)

    def _dialled(self, client: Client, failure: str | None) -> None:
        self.client = client
        if failure or self._closed:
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
        for _ in range(_READS_PER_TURN):
            self._progress = False
            if client.loop_read() or not self._progress:
                break
        # Bytes that TLS has already decrypted never make the socket readable again.
        if isinstance(connection := client.socket(), ssl.SSLSocket) and connection.pending():
            self._loop.call_soon(self._read)

    def _drive(self, step: Callable[[], object]) -> None:
        try:
            step()
        except Exception as error:  # noqa: BLE001  (a new connection may cure it; the loop's handler has the last word)
            message = f"unexpected error with broker {self.broker}"
            self._loop.call_exception_handler({"message": message, "exception": error, "session": self})
            self._fail(repr(error))
        if self.client and (self._failure or not self.client.socket()):
            self.drop(self._failure or "the connection was closed")

    def _fail(self, cause: str) -> None:
        self._failure = self._failure or cause

    def _connected(
        self, client: Client, _data: object, flags: ConnectFlags, reason: ReasonCode, limits: Properties | None
    ) -> None:
        if reason.is_failure:
            self._fail(self.broker.explain(reason))
            return
        self._resumed = flags.session_present
        if self.broker.speaks_mqtt5:
            self.window = min(getattr(limits, "ReceiveMaximum", _MAX_WINDOW), _MAX_WINDOW)
        if self._topics:
            client.subscribe([(topic, 1) for topic in self._topics])
        else:
            self.become_ready()

    def _subscribed(self, _client: Client, _data: object, _id: int, reasons: list[ReasonCode], _: object) -> None:
        if refused := [topic for topic, reason in zip(self._topics, reasons, strict=True) if reason.is_failure]:
            self.on_refused_subscription(refused)
        else:
            self.become_ready()

    def on_refused_subscription(self, topics: list[str]) -> None:
        self._fail(f"it refuses a subscription to {', '.join(topics)}; check its ACL")

    def become_ready(self) -> None:
        if self.trouble:
            log.info("broker %s: connected", self.broker)
        self.ready, self.trouble, self.down_since, self._retry_delay = True, None, None, _FIRST_RETRY
        self.on_ready(self._resumed)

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


def _cork(connection: socket.socket, corked: bool) -> None:
    with contextlib.suppress(OSError, AttributeError):  # already closed, or not Linux
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, corked)
