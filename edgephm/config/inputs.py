"""A transformer's inputs: the table of each protocol that readings come in by, such as `[transformers.NAME.modbus]`."""

import math
import re
from dataclasses import dataclass
from typing import Annotated, Any, Final, Self

from pydantic import AfterValidator, Field, model_validator

from edgephm.config.modbus import LineOptions, ProfileName, Url
from edgephm.config.section import Duration, Section, one_of
from edgephm.reading import MONITORED, QUANTITIES, Origin
from edgephm.times import DAY, MINUTE

_SPARKPLUG = re.compile(r"spBv1\.0/([^/+#]+)/(?:[ND](?:BIRTH|DATA|DEATH)|\+)/([^/+#]+)(?:/([^/+#]+))?")

MMS_PORT = 102

QuantityName = Annotated[str, one_of(QUANTITIES)]
Cycle = Annotated[Duration, Field(gt=0, le=30 * DAY)]


class SourceSettings(Section):
    cycle: Cycle | None = None  # the longest time between measurements; by default its profile's, or learned
    quantities: list[QuantityName] = []  # only these are taken from it, and from no other input

    @property
    def place(self) -> str:
        """Where its readings come from, in words. The same place under a new name is taken for a rename."""
        raise NotImplementedError

    @property
    def filed_as(self) -> Origin:
        return "monitor"

    @property
    def values_hold_for(self) -> float:
        """Seconds for which a value is still the present one, though later readings lack it."""
        return 0.0


def input_name(transformer: str, label: str) -> str:
    """`T1` is that transformer's monitor, and `T1/meter` its input called meter."""
    return f"{transformer}/{label}" if label else transformer


def split_input(name: str) -> tuple[str, str]:
    transformer, _, label = name.partition("/")
    return transformer, label


def table_of(name: str, protocol: str) -> str:
    """Return an input's table in the configuration."""
    return f"transformers.{name.replace('/', '.inputs.')}.{protocol}"


class ModbusSettings(LineOptions, SourceSettings):
    url: Url
    profile: ProfileName
    poll: Annotated[Duration, Field(gt=0, le=DAY)] = MINUTE

    @property
    def place(self) -> str:
        return self.url if self.unit is None else f"{self.url} unit {self.unit}"

    def overrides(self) -> dict[str, Any]:
        """Return the keys that it sets in place of its profile's."""
        return self.model_dump(include={*LineOptions.model_fields, "cycle"}, exclude_unset=True, exclude_none=True)


def _one_topic(topic: str) -> str:
    if not topic or not topic.isprintable() or len(topic.encode()) > 1024:
        raise ValueError("should be a topic of 1 to 1,024 printable bytes")
    if node := _SPARKPLUG.fullmatch(topic):
        if topic.split("/")[2][0] == ("N" if node[3] else "D"):
            raise ValueError("should be spBv1.0/GROUP/DDATA/NODE/DEVICE, or spBv1.0/GROUP/NDATA/NODE")
    elif "+" in topic or "#" in topic or topic.startswith("$share/"):
        raise ValueError("should name one topic: a wildcard could mix several transformers' readings")
    return topic


Topic = Annotated[str, AfterValidator(_one_topic)]
FieldName = Annotated[str, one_of((*QUANTITIES, "time"))]


class SubscriptionSettings(SourceSettings):
    topic: Topic | None = None  # of whole readings, or of a Sparkplug B node or device
    topics: dict[FieldName, Topic] = {}  # or one topic a gas
    fields: dict[FieldName, str] = {}  # dotted paths, or names of tags, where the usual names do not serve
    units: dict[QuantityName, str] = {}  # of values that state none, where it is not the usual one
    device: str | None = Field(None, max_length=200, pattern=r"\w")  # whose values, where the topic carries several
    good_quality: int | str | None = None  # the sender's code for it, where that is not a usual one
    gather: float = Field(10, gt=0, le=3600)  # seconds that one reading's messages, or tags, may take to arrive
    origin: Origin = "monitor"

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.topic) == bool(self.topics):
            raise ValueError("give either topic, or topics with one for each gas")
        if "time" in self.topics:
            raise ValueError("topics cannot have time: put the time in each gas's payload")
        if len(set(self.topics.values())) < len(self.topics):
            raise ValueError("topics gives one topic for two gases; use topic for it")
        if any(map(_SPARKPLUG.fullmatch, self.topics.values())):
            raise ValueError("a Sparkplug B device goes in topic, not in topics")
        return self

    @property
    def node(self) -> tuple[str, str, str | None] | None:
        """The group, edge node and device of a Sparkplug B topic."""
        return (node[1], node[2], node[3]) if (node := _SPARKPLUG.fullmatch(self.topic or "")) else None

    @property
    def own_topics(self) -> list[str]:
        """Those that carry its values."""
        if self.node:
            group, node, device = self.node
            return [f"spBv1.0/{group}/DDATA/{node}/{device}" if device else f"spBv1.0/{group}/NDATA/{node}"]
        return [self.topic] if self.topic else list(self.topics.values())

    @property
    def all_topics(self) -> list[str]:
        if not self.node:
            return self.own_topics
        group, node, device = self.node
        lives = [f"spBv1.0/{group}/N{event}/{node}" for event in ("BIRTH", "DEATH")]
        lives += (f"spBv1.0/{group}/D{event}/{node}/{device}" for event in ("BIRTH", "DEATH") if device)
        return self.own_topics + lives

    @property
    def place(self) -> str:
        return f"MQTT {', '.join(sorted(self.own_topics))}" + (f" device {self.device}" if self.device else "")

    @property
    def filed_as(self) -> Origin:
        return self.origin

    @property
    def values_hold_for(self) -> float:
        """Sparkplug B sends only changes. Another gateway may too, or may have lost a channel."""
        return 0.0 if self.origin == "lab" else math.inf if self.node else 7 * DAY


_SimlQuantity = Annotated[str, one_of((*MONITORED, "water_rs"))]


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
    fields: dict[_SimlQuantity, Annotated[str, Field(max_length=64), AfterValidator(_an_object)]] = {}
    scales: dict[_SimlQuantity, Annotated[float, Field(gt=0)]] = {}  # of integers for which the server gives none
    poll: Annotated[Duration, Field(gt=0, le=DAY)] = MINUTE
    timeout: Annotated[Duration, Field(gt=0, le=MINUTE)] = 10
    rolling_mean: bool = False

    @property
    def server(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def place(self) -> str:
        return f"IEC 61850 at {self.server}" + (f" node {self.node}" if self.node else "")


@dataclass(frozen=True)
class InputProtocol:
    """Where a protocol's code is. It goes by name, so that only the protocols in use are imported."""

    source: str  # a `sources.contract.Source`
    probe: str | None = None  # for `edgephm probe`: tries the named inputs, and returns whether each passed


class InputSettings(Section):
    """One source of readings, in the table of its protocol. These fields are the one list of input protocols."""

    modbus: Annotated[
        ModbusSettings | None,
        InputProtocol("edgephm.sources.modbus.source:ModbusSource", "edgephm.cli.probe.modbus:probe_modbus"),
    ] = None
    mqtt: Annotated[
        SubscriptionSettings | None,
        InputProtocol("edgephm.sources.mqtt.source:MqttSource", "edgephm.cli.probe.mqtt:probe_mqtt"),
    ] = None
    iec61850: Annotated[
        Iec61850Settings | None,
        InputProtocol("edgephm.sources.iec61850.source:Iec61850Source", "edgephm.cli.probe.iec61850:probe_iec61850"),
    ] = None

    @property
    def tables(self) -> list[tuple[str, SourceSettings]]:
        return [(protocol, table) for protocol in INPUT_PROTOCOLS if (table := getattr(self, protocol))]

    @model_validator(mode="after")
    def _one_protocol(self) -> Self:
        if len(self.tables) > 1:
            given = " and ".join(protocol for protocol, _ in self.tables)
            raise ValueError(f"give only one of {given}; a further source goes in a table of `inputs`")
        return self


INPUT_PROTOCOLS: Final[dict[str, InputProtocol]] = {
    name: field.metadata[0] for name, field in InputSettings.model_fields.items()
}
