"""A subscribed monitor: `[transformers.NAME.mqtt]`."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from edgephm.config.section import Section
from edgephm.errors import did_you_mean
from edgephm.reading import QUANTITIES, Origin


def _one_topic(topic: str) -> str:
    if not topic or not topic.isprintable() or len(topic.encode()) > 1024:
        raise ValueError("should be a topic of 1 to 1,024 printable bytes")
    if "+" in topic or "#" in topic or topic.startswith("$share/"):
        raise ValueError("should name one topic: a wildcard could mix several transformers' readings")
    return topic


def _field_name(name: str) -> str:
    if name not in (known := (*QUANTITIES, "time")):
        raise ValueError(f"is not one of {', '.join(known)}{did_you_mean(name, known)}")
    return name


Topic = Annotated[str, AfterValidator(_one_topic)]
FieldName = Annotated[str, AfterValidator(_field_name)]


class SubscriptionSettings(Section):
    topic: Topic | None = None  # one JSON object a reading
    topics: dict[FieldName, Topic] = {}  # or one topic a gas
    fields: dict[FieldName, str] = {}  # dotted paths into the payload, where the usual names do not serve
    gather: float = Field(10, gt=0, le=3600)  # seconds that one reading's per-gas messages may take to arrive
    origin: Origin = "monitor"

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.topic) == bool(self.topics):
            raise ValueError("give either topic, or topics with one for each gas")
        if "time" in self.topics:
            raise ValueError("topics cannot have time: put the time in each gas's payload")
        return self

    @property
    def all_topics(self) -> list[str]:
        return [self.topic] if self.topic else list(self.topics.values())
