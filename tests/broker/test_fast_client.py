"""The hooks below paho's documented interface still hold, and change no byte."""

import contextlib
import random
import socket

import pytest
from paho.mqtt.client import Client
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgephm.broker.client import Broker
from edgephm.broker.fast_client import BufferedSocket, FastClient
from edgephm.config.network import BrokerSettings
from tests.support.waiting import wait_for


def test_paho_uses_the_buffers_and_shared_tables_and_still_reads_properties(broker):
    client, heard = Broker(BrokerSettings(port=broker.port)).new_client(FastClient, "fast"), []
    client.on_message = lambda _client, _data, message: heard.append(message)
    client.on_socket_register_write = lambda *_: None
    client.reconnect()
    with contextlib.closing(client.socket()) as connection:
        assert isinstance(connection, BufferedSocket)
        client.subscribe("gas", qos=1)
        labelled = Properties(PacketTypes.PUBLISH)
        labelled.UserProperty = ("unit", "ppm")
        client.publish("gas", b"first", properties=labelled)
        client.publish("gas", b"second")
        client.loop_write()
        wait_for(lambda: not client.loop_read() and len(heard) == 2)
    first, second = heard
    assert (first.payload, first.properties.json()) == (b"first", {"UserProperty": [("unit", "ppm")]})
    assert (second.payload, second.properties.json()) == (b"second", {})
    assert first.properties.names is second.properties.names
    assert vars(labelled).keys() == {"packetType", "types", "names", "properties", "UserProperty"}
    assert "_create_socket" in vars(Client)


@pytest.mark.parametrize("seed", range(5))
def test_bytes_arrive_whole_and_in_order_through_a_socket_that_keeps_filling(seed):
    chance = random.Random(seed)
    queue = [chance.randbytes(chance.choice([2, 4, 1500, 90_000])) for _ in range(40)]
    whole, received = b"".join(queue), b""
    near, far = socket.socketpair()
    with near, far:
        near.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
        near.setblocking(False)
        far.setblocking(False)
        writer, reader = BufferedSocket(near, lambda: bool(queue)), BufferedSocket(far, bool)
        while queue:
            packet, sent = queue.pop(0), 0
            with contextlib.suppress(BlockingIOError):
                sent = writer.send(packet)
            queue[:0] = [packet[sent:]] if packet[sent:] else []
            with contextlib.suppress(BlockingIOError):
                while not queue or chance.random() < 0.7:
                    received += reader.recv(chance.choice([1, 3000]))
    assert received == whole
