"""Stands in front of a real broker and misbehaves as others are known, or documented, to do."""

import asyncio
import contextlib
import threading
import time
from collections import Counter, deque

from tests.support.broker import MqttServer

CONNECT, CONNACK, PUBLISH, SUBSCRIBE, PINGREQ = 1, 2, 3, 8, 12


class Proxy(MqttServer):
    """The options are attributes, which a test may change at any time.

    `hang_up_on`, `ignore` and `swallow` (acknowledge and discard) are parts of topics and filters.
    Publishes beyond `rate` in any second are dropped without an answer,
    as AWS IoT Core does on MQTT 3.1.1, or with `hang_up_when_fast` end the connection.
    """

    def __init__(self, broker, **options):
        super().__init__()
        self.hang_up_on = self.ignore = self.swallow = ()
        self.rate = self.most_filters = self.most_clients = float("inf")
        self.hang_up_when_fast = False
        self.clock = time.monotonic
        self.connack_properties = b""  # added on MQTT 5
        vars(self).update(options)
        self.connections = Counter()  # by client id
        self.packets = Counter()  # from clients, by type
        self.dropped = self.turned_away = 0
        self._broker, self._clients_now = broker, 0
        listening = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=[self._serve(listening)], daemon=True)
        self._thread.start()
        listening.wait()

    async def _serve(self, listening):
        self._loop, self._stopped = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._relay, "127.0.0.1", self.port)
        listening.set()
        await self._stopped.wait()
        server.close()

    def stop(self):
        self._loop.call_soon_threadsafe(self._stopped.set)
        self._thread.join()

    async def _relay(self, from_client, to_client):
        self._clients_now += 1
        with contextlib.suppress(OSError, EOFError, asyncio.CancelledError), contextlib.ExitStack() as stack:
            stack.callback(self._left, to_client)
            from_broker, to_broker = await asyncio.open_connection("127.0.0.1", self._broker.port)
            stack.callback(to_broker.close)
            if self._clients_now > self.most_clients:
                self.turned_away += 1
            else:
                stack.callback(asyncio.create_task(self._down(from_broker, to_client)).cancel)
                await self._up(from_client, to_broker)

    def _left(self, to_client):
        self._clients_now -= 1
        to_client.close()

    async def _down(self, from_broker, to_client):
        with contextlib.suppress(OSError, EOFError), contextlib.closing(to_client):
            first, body = await _read(from_broker)
            if self.connack_properties:
                body = body[:2] + bytes([body[2] + len(self.connack_properties)]) + body[3:] + self.connack_properties
            to_client.write(_packet(first, body))
            while data := await from_broker.read(1 << 16):
                to_client.write(data)

    async def _up(self, from_client, to_broker):
        lately, is_5 = deque(), False
        while True:
            first, body = await _read(from_client)
            kind, topics = first >> 4, []
            self.packets[kind] += 1
            if kind == CONNECT:
                is_5 = body[6] == 5
                self.connections[_text(body, 10 + is_5 * (1 + body[10]))] += 1
            elif kind == PUBLISH:
                topics = [_text(body, 0)]
            elif kind == SUBSCRIBE:
                topics = list(_filters(body, 2 + is_5))
            if len(topics) > self.most_filters or _any_has(topics, self.hang_up_on):
                return
            if kind == PUBLISH and self._is_too_fast(lately):
                self.dropped += 1
                if self.hang_up_when_fast:
                    return
            elif _any_has(topics, self.swallow):
                to_broker.write(_packet(first, body.replace(b"edgephm", b"nowhere", 1)))
            elif not _any_has(topics, self.ignore):
                to_broker.write(_packet(first, body))

    def _is_too_fast(self, lately):
        now = self.clock()
        while lately and now - lately[0] >= 1:
            lately.popleft()
        if len(lately) >= self.rate:
            return True
        lately.append(now)
        return False


def _any_has(topics, parts):
    return any(part in topic for topic in topics for part in parts)


def _text(body, at):
    return body[at + 2 : at + 2 + int.from_bytes(body[at : at + 2])].decode()


def _filters(body, at):
    while at < len(body):
        yield (topic := _text(body, at))
        at += len(topic.encode()) + 3


async def _read(stream):
    (first,), length, shift, more = await stream.readexactly(1), 0, 0, True
    while more:
        (byte,) = await stream.readexactly(1)
        length, shift, more = length | (byte & 0x7F) << shift, shift + 7, byte & 0x80
    return first, await stream.readexactly(length)


def _packet(first, body):
    header, length = [first], len(body)
    while length > 0x7F:
        header.append(length & 0x7F | 0x80)
        length >>= 7
    return bytes([*header, length]) + body
