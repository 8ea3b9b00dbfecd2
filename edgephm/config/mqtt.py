"""Brokers (`[mqtt]`, `[mqtt_input]`) and subscribed monitors (`[transformers.NAME.mqtt]`)."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from edgephm.config.network import Protected, is_loopback
from edgephm.config.section import FilePath, Section
from edgephm.errors import did_you_mean
from edgephm.reading import QUANTITIES, Origin


class BrokerSettings(Protected):
    host: str = Field("127.0.0.1", max_length=253, pattern=r"^[A-Za-z0-9_.:%-]+$")
    port: int | None = Field(None, ge=1, le=65535)
    protocol: Annotated[Literal["5", "3.1.1"], BeforeValidator(lambda given: str(given).removesuffix(".0"))] = "5"
    tls: bool | None = None
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    username: str | None = Field(None, max_length=256)
    client_id: str | None = Field(None, min_length=1, max_length=128)
    keepalive: int = Field(60, ge=5, le=3600)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.has_password and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if self.tls is False and (self.ca_file or self.cert_file):
            raise ValueError("certificates are given, but tls = false")
        return self

    @property
    def uses_tls(self) -> bool:
        if self.tls is None:
            return bool(self.ca_file or self.cert_file) or not is_loopback(self.host)
        return self.tls

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)


class OutputBrokerSettings(BrokerSettings):
    commands: bool = False  # whether operators' actions are taken from the command topics
    outbox_limit: int = Field(100_000, ge=10)  # reading messages kept for an absent broker; events have no limit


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
