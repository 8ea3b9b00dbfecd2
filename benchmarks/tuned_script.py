"""The alternative to the daemon: paho with TCP_NODELAY, a scikit-learn MLP, and one WAL commit a message.

Run as `python -m benchmarks.tuned_script PORT DATABASE`. It stores and diagnoses; it has no alarms and no outbox.
"""

import json
import socket
import sqlite3
import sys
import warnings

import numpy as np
import paho.mqtt.client as mqtt
from sklearn import set_config
from sklearn.neural_network import MLPClassifier

GASES = ("h2", "ch4", "c2h6", "c2h4", "c2h2")
FAULTS = ("PD", "D1", "D2", "T1", "T2", "T3")


def main(port: int, database: str) -> None:
    set_config(assume_finite=True)
    random = np.random.default_rng(0)
    with warnings.catch_warnings(action="ignore"):  # only its speed matters, so it is barely fitted
        network = MLPClassifier((30,), max_iter=5).fit(random.normal(size=(60, 5)), np.arange(60) % 6)
    store = sqlite3.connect(database)
    store.executescript(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
        "CREATE TABLE readings (transformer, time, h2, ch4, c2h6, c2h4, c2h2, fault, PRIMARY KEY (transformer, time))"
    )

    def on_message(client: mqtt.Client, _data: object, message: mqtt.MQTTMessage) -> None:
        name, reading = message.topic.rpartition("/")[2], json.loads(message.payload)
        gases = [reading[gas] for gas in GASES]
        probabilities = network.predict_proba(np.log1p([gases]))[0]
        fault = FAULTS[probabilities.argmax()]
        with store:
            store.execute(
                "INSERT OR IGNORE INTO readings VALUES (?,?,?,?,?,?,?,?)", (name, reading["time"], *gases, fault)
            )
        reading |= {"fault": fault, "probabilities": dict(zip(FAULTS, probabilities.round(3).tolist(), strict=True))}
        client.publish(f"edgephm/north/{name}/reading", json.dumps(reading), qos=1, retain=True)

    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, "script", clean_session=False)
    client.on_socket_open = lambda _client, _data, connection: connection.setsockopt(
        socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
    )
    client.on_connect = lambda client, *_: client.subscribe("dga/+", qos=1)
    client.on_subscribe = lambda client, *_: client.publish("edgephm/north/status", '{"online": true}', qos=1)
    client.on_message = on_message
    client.connect("127.0.0.1", port)
    client.loop_forever()


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
