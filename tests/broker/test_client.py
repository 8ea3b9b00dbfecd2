"""The hook below paho's documented interface still holds."""

import contextlib

from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from edgephm.broker.client import Broker
from edgephm.config.network import BrokerSettings
from tests.support.waiting import wait_for


def test_paho_uses_the_shared_tables_and_still_reads_properties(broker):
    client, heard = Broker(BrokerSettings(port=broker.port)).new_client("reader"), []
    client.on_message = lambda _client, _data, message: heard.append(message)
    client.on_socket_register_write = lambda *_: None
    client.reconnect()
    with contextlib.closing(client.socket()):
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
