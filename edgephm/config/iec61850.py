"""A monitor that serves IEC 61850: `[transformers.NAME.iec61850]`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from edgephm.config.section import Duration
from edgephm.config.source import SourceSettings
from edgephm.reading import MONITORED
from edgephm.times import DAY, MINUTE

MMS_PORT = 102
_IN_SIML = (*MONITORED, "water_rs")


def _in_siml(quantity: str) -> str:
    if quantity not in _IN_SIML:
        raise ValueError(f"is not one of {', '.join(_IN_SIML)}")
    return quantity


_Quantity = Annotated[str, AfterValidator(_in_siml)]


def _a_host(host: str) -> str:
    if not re.fullmatch(r"(?a)[\w-]{1,63}(\.[\w-]{1,63})*\.?|(\w*:){2}[\w:.%]*", host):
        raise ValueError("should be a name or an address alone, such as 192.0.2.7; the port is a key of its own")
    return host


def _a_node(node: str) -> str:
    if not re.fullmatch(r"(?a)(\w+/)?\w+", node):
        raise ValueError("should be a logical node, such as SIML1 or MONITORLD1/SIML1; `edgephm probe` lists them")
    return node


def _an_object(name: str) -> str:
    if not re.fullmatch(r"(?a)\w+", name):
        raise ValueError("should be the name of one of the node's data objects, such as H2ppm")
    return name


class Iec61850Settings(SourceSettings):
    host: Annotated[str, Field(max_length=255), AfterValidator(_a_host)]
    port: int = Field(MMS_PORT, ge=1, le=65535)
    node: Annotated[str, Field(max_length=130), AfterValidator(_a_node)] | None = None  # needed if there are several
    fields: dict[_Quantity, Annotated[str, Field(max_length=64), AfterValidator(_an_object)]] = {}
    scales: dict[_Quantity, Annotated[float, Field(gt=0)]] = {}  # of integers for which the server gives none
    poll: Annotated[Duration, Field(gt=0, le=DAY)] = MINUTE
    timeout: Annotated[Duration, Field(gt=0, le=MINUTE)] = 10
    rolling_mean: bool = False

    @property
    def server(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def place(self) -> str:
        return f"IEC 61850 at {self.server}" + (f" node {self.node}" if self.node else "")
