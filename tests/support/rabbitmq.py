"""RabbitMQ with its MQTT plugin: Debian's, or the installation whose `rabbitmq-server` RABBITMQ_SERVER names."""

import json
import os
import subprocess

from tests.support.broker import MqttServer
from tests.support.ports import free_port, listening
from tests.support.waiting import wait_for

# The one on PATH would become the user `rabbitmq`, and use the system's folders.
PROGRAM = os.environ.get("RABBITMQ_SERVER", "/usr/lib/rabbitmq/bin/rabbitmq-server")
PASSWORD = "hare"


class RabbitMQ(MqttServer):
    """Anonymous clients may do anything. `users` gives the routing keys that each may write and read, as patterns."""

    def __init__(self, folder, users):
        super().__init__()
        self.folder = folder
        self.processes = []
        users = {"guest": (".*", ".*"), **users}
        everything = {"vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}
        definitions = {
            "vhosts": [{"name": "/"}],
            "users": [{"name": user, "password": user if user == "guest" else PASSWORD, "tags": ""} for user in users],
            "permissions": [{"user": user} | everything for user in users],
            "topic_permissions": [
                {"user": user, "vhost": "/", "exchange": "amq.topic", "write": write, "read": read}
                for user, (write, read) in users.items()
            ],
        }
        (folder / "definitions.json").write_text(json.dumps(definitions))
        (folder / "plugins").write_text("[rabbitmq_mqtt].\n")
        (folder / "rabbitmq.conf").write_text(
            f"listeners.tcp = none\nmqtt.listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            f"distribution.listener.interface = 127.0.0.1\nload_definitions = {folder}/definitions.json\n"
        )

    def start(self):
        node, mapper, folder = f"test{self.port}@localhost", str(free_port()), self.folder
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": folder,
            "LANG": "C.UTF-8",
            "ERL_EPMD_PORT": mapper,
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_FLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +S 1 +sbwt none",
            "RABBITMQ_NODENAME": node,
            "RABBITMQ_SERVER_START_ARGS": f"-sname {node}",  # or it tries its port on every interface first
            "RABBITMQ_ALLOW_INPUT": "1",  # makes the script become the server, which then ends with its input
            "RABBITMQ_CONF_ENV_FILE": folder / "none",
            "RABBITMQ_CONFIG_FILE": folder / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": folder / "plugins",
            "RABBITMQ_MNESIA_BASE": folder / "data",
            "RABBITMQ_LOG_BASE": folder,
            "RABBITMQ_LOGS": "-",
        }
        with (folder / "output").open("ab") as log:
            options = {"env": environment, "cwd": folder, "stdin": subprocess.PIPE, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen(["epmd"], **options))
            wait_for(lambda: listening(int(mapper)), "epmd")
            self.processes.append(server := subprocess.Popen([PROGRAM], **options))
        wait_for(lambda: "Server startup complete" in self.log or server.poll() is not None, "RabbitMQ", 200)
        assert server.poll() is None, self.log

    @property
    def log(self):
        return (self.folder / "output").read_text()

    def stop(self):
        while self.processes:
            with self.processes.pop() as process:
                process.kill()
