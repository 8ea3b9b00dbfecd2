"""A subscribed monitor: `[transformers.NAME.mqtt]`."""

import math
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from edgephm.config.source import QuantityName, SourceSettings
from edgephm.errors import did_you_mean
from edgephm.reading import QUANTITIES, Origin
from edgephm.times import DAY

_SPARKPLUG = re.compile(r"spBv1\.0/([^/+#]+)/(?:[ND](?:BIRTH|DATA|DEATH)|\+)/([^/+#]+)(?:/([^/+#]+))?")


def _one_topic(topic: str) -> str:
    if not topic or not topic.isprintable() or len(topic.encode()) > 1024:
        raise ValueError("should be a topic of 1 to 1,024 printable bytes")
    if node := _SPARKPLUG.fullmatch(topic):
        if topic.split("/")[2][0] == ("N" if node[3] else "D"):
            raise ValueError("should be spBv1.0/GROUP/DDATA/NODE/DEVICE, or spBv1.0/GROUP/NDATA/NODE")
    elif "+" in topic or "#" in topic or topic.startswith("$share/"):
        raise ValueError("should name one topic: a wildcard could mix several transformers' readings")
    return topic


def _field_name(name: str) -> str:
    if name not in (known := (*QUANTITIES, "time")):
        raise ValueError(f"is not one of {', '.join(known)}{did_you_mean(name, known)}")
    return name


Topic = Annotated[str, AfterValidator(_one_topic)]
FieldName = Annotated[str, AfterValidator(_field_name)]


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
