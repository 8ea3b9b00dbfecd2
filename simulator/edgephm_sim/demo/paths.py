"""Where the demo's parts are, and the configuration that joins them."""

import json
import random
import socket
from collections.abc import Container
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from edgephm.config.network import BrokerSettings
from edgephm.errors import InputError
from edgephm_sim.demo.monitors import FAULTY, PROFILE, SOUND

HOST, GATEWAY_NAME, TOPIC = "127.0.0.1", "demo", f"dga/{FAULTY}"
_STATE, _SERIAL_PORT = "state", "monitor"
# Below those that the system gives to outgoing connections, which could take a port before its server has started.
_PORTS = range(12_000, 32_000)


def free_ports(count: int, besides: Container[int | None]) -> list[int]:
    shuffled = random.sample(_PORTS, len(_PORTS))
    return list(islice((port for port in shuffled if port not in besides and _is_free(port)), count))


def _is_free(port: int) -> bool:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        return False
    return True


@dataclass(frozen=True)
class DemoPaths:
    folder: Path
    broker_port: int
    web_port: int

    @classmethod
    def find(cls, folder: Path, web_port: int | None) -> "DemoPaths":
        if web_port and not _is_free(web_port):
            raise InputError(f"cannot listen on {HOST}:{web_port}; leave --port out to take a free one")
        broker_port, spare_port = free_ports(2, besides=[web_port])
        return cls(folder, broker_port, web_port or spare_port)

    @property
    def config(self) -> Path:
        return self.folder / "edgephm.toml"

    @property
    def state_dir(self) -> Path:
        return self.folder / _STATE

    @property
    def page(self) -> str:
        return f"http://{HOST}:{self.web_port}/"

    @property
    def broker(self) -> BrokerSettings:
        return BrokerSettings(host=HOST, port=self.broker_port, protocol="3.1.1")

    @property
    def serial_line(self) -> str:
        return f"rtu://{self.folder / _SERIAL_PORT}"

    def write_config(self) -> None:
        self.config.write_text(
            f"""\
gateway = "{GATEWAY_NAME}"
state_dir = "{_STATE}"

[mqtt]
host = "{HOST}"
port = {self.broker_port}
protocol = "3.1.1"

[web]
listen = "{HOST}:{self.web_port}"

[transformers.{SOUND}.modbus]
url = {json.dumps(self.serial_line, ensure_ascii=False)}
profile = "{PROFILE}"
poll = 1

[transformers.{FAULTY}.mqtt]
topic = "{TOPIC}"

[transformers.{FAULTY}.thermal]
cooling = "ONAF"
top_oil_rise = 48
hot_spot_rise = 24
loss_ratio = 5
""",
            encoding="utf-8",
        )
