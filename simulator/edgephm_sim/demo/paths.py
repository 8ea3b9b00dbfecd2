"""Where the demo's parts are, and the configuration that joins them."""

import json
import socket
from dataclasses import dataclass
from pathlib import Path

from edgephm.config.network import BrokerSettings
from edgephm.errors import InputError
from edgephm_sim.demo.monitors import FAULTY, PROFILE, SOUND

HOST, GATEWAY_NAME, TOPIC = "127.0.0.1", "demo", f"dga/{FAULTY}"
_STATE, _SERIAL_PORT = "state", "monitor"


@dataclass(frozen=True)
class DemoPaths:
    folder: Path
    broker_port: int
    web_port: int

    @classmethod
    def find(cls, folder: Path, web_port: int | None) -> "DemoPaths":
        """Both ports are held until both are known, so that they differ."""
        try:
            with socket.create_server((HOST, web_port or 0)) as web, socket.create_server((HOST, 0)) as broker:
                return cls(folder, broker.getsockname()[1], web.getsockname()[1])
        except OSError:
            raise InputError(f"cannot listen on {HOST}:{web_port}; leave --port out to take a free one") from None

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
