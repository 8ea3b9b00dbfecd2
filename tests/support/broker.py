import getpass
import json
import os
import shutil
import subprocess
import threading
import uuid
from typing import NamedTuple

import paho.mqtt.client as mqtt

from tests.support.ports import free_port, listening
from tests.support.waiting import wait_for


class Message(NamedTuple):
    topic: str
    record: dict | None  # None unless the payload is a JSON object
    retained: bool


def _record(payload):
    return json.loads(payload) if payload.startswith(b"{") else None


class Client:
    """A subscriber and publisher that reconnects by itself and keeps its session."""

    def __init__(self, port, topic=None, configure=None):
        self.messages = []
        ready = threading.Event()
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, uuid.uuid4().hex, clean_session=False)
        self.paho.reconnect_delay_set(1, 1)
        self.paho.on_connect = lambda client, *_: client.subscribe(topic, 1) if topic else ready.set()
        self.paho.on_subscribe = lambda *_: ready.set()
        self.paho.on_message = lambda _client, _data, message: self.messages.append(
            Message(message.topic, _record(message.payload), message.retain)
        )
        if configure:
            configure(self.paho)
        self.paho.connect("127.0.0.1", port)
        self.paho.loop_start()
        assert ready.wait(60)

    def publish(self, topic, payload, retain=False):
        content = json.dumps(payload) if isinstance(payload, dict) else payload
        self.paho.publish(topic, content, qos=1, retain=retain).wait_for_publish(60)

    def records(self, suffix, **fields):
        """The records so far on topics that end in `suffix` and have those fields."""
        found = [message.record for message in self.messages[:] if message.topic.endswith(suffix) and message.record]
        return [record for record in found if fields.items() <= record.items()]

    def wait_for(self, suffix, **fields):
        return wait_for(lambda: self.records(suffix, **fields), f"{fields} on {suffix}")[0]

    def close(self):
        self.paho.disconnect()
        self.paho.loop_stop()


class MqttServer:
    """Something on a loopback port that speaks MQTT."""

    def __init__(self, port=None):
        self.port = port or free_port()
        self._clients = []

    def client(self, topic=None, configure=None):
        self._clients.append(Client(self.port, topic, configure))
        return self._clients[-1]

    def toml(self, section="mqtt"):
        return f'[{section}]\nhost = "127.0.0.1"\nport = {self.port}\n'

    def close(self):
        for client in self._clients:
            client.close()
        self.stop()


class Mosquitto(MqttServer):
    def __init__(self, folder, lines=(), persistent=False, port=None):
        super().__init__(port)
        self.folder = folder
        self.process = None
        settings = [f"user {getpass.getuser()}", "max_queued_messages 0", "set_tcp_nodelay true"]
        if persistent:
            settings += ["persistence true", f"persistence_location {folder}/"]
        settings += [f"listener {self.port} 127.0.0.1", "allow_anonymous true", *lines]
        (folder / "mosquitto.conf").write_text("\n".join(settings) + "\n")

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        with (self.folder / "mosquitto.log").open("ab") as log:
            self.process = subprocess.Popen([program, "-c", self.folder / "mosquitto.conf"], stderr=log)
        wait_for(lambda: listening(self.port) or self.process.poll() is not None, "Mosquitto")
        assert self.process.poll() is None, (self.folder / "mosquitto.log").read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait()
