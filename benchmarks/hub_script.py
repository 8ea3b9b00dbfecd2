"""What one might write instead of the hub's ingest: each reading and summary is inserted and committed as it comes."""

import json
import socket
import sys

import paho.mqtt.client as mqtt
import psycopg

GASES = ("h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2")


def main(port: int, url: str) -> None:
    database = psycopg.connect(url, autocommit=True)
    columns = ", ".join(f"{gas} float8" for gas in GASES)
    database.execute(
        f"CREATE TABLE plain (topic text, time timestamptz, {columns}, summary text, PRIMARY KEY (topic, time))"
    )
    insert = f"INSERT INTO plain VALUES (%s, %s{', %s' * len(GASES)}, %s) ON CONFLICT DO NOTHING"

    def on_message(_client: mqtt.Client, _data: object, message: mqtt.MQTTMessage) -> None:
        record = json.loads(message.payload)
        gases, summary = (record["gases"], None) if "gases" in record else ({}, message.payload.decode())
        database.execute(insert, (message.topic, record["time"], *map(gases.get, GASES), summary))

    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_socket_open = lambda _client, _data, own: own.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    client.on_connect = lambda *_: client.subscribe([("edgephm/+/+/reading", 1), ("edgephm/+/+/summary", 1)])
    client.on_subscribe = lambda *_: print("ready", flush=True)
    client.on_message = on_message
    client.connect("127.0.0.1", port)
    client.loop_forever()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
