"""The whole configuration."""

import re
from datetime import UTC, tzinfo
from pathlib import Path
from typing import Annotated, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from edgephm.config.alarms import AlarmSettings
from edgephm.config.asset import Asset
from edgephm.config.location import DEFAULT_STATE_DIR
from edgephm.config.modbus import ModbusSettings
from edgephm.config.mqtt import BrokerSettings, OutputBrokerSettings
from edgephm.config.scada import ScadaSettings
from edgephm.config.section import Duration, FilePath, Section
from edgephm.config.subscription import SubscriptionSettings
from edgephm.config.web import WebSettings
from edgephm.records.event import GATEWAY
from edgephm.times import DAY

MAX_TRANSFORMERS = 500


def _topic_level(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError("a name is up to 64 letters, digits, '_', '-' and '.', since it becomes a level of a topic")
    return name


def _not_reserved(name: str) -> str:
    if name.lower() == GATEWAY:
        raise ValueError(f"the name {GATEWAY} is reserved for the gateway's own alarms")
    return name


def _zone(name: object) -> object:
    try:
        return ZoneInfo(name) if isinstance(name, str) else name
    except (KeyError, ValueError, OSError):
        raise ValueError("should be a time zone such as UTC or Europe/Madrid") from None


TransformerName = Annotated[str, AfterValidator(_topic_level), AfterValidator(_not_reserved)]


class TransformerSettings(Asset):
    renamed_from: TransformerName | None = None
    alarms: AlarmSettings = Field(default_factory=AlarmSettings)
    modbus: ModbusSettings | None = None
    mqtt: SubscriptionSettings | None = None

    @model_validator(mode="after")
    def _one_monitor(self) -> Self:
        if self.modbus and self.mqtt:
            raise ValueError("give either a modbus or an mqtt table: two monitors cannot share a baseline")
        return self

    @property
    def source(self) -> str | None:
        """Where its readings come from, in words. The same source under a new name is taken for a rename."""
        if self.modbus:
            return self.modbus.url if self.modbus.unit is None else f"{self.modbus.url} unit {self.modbus.unit}"
        return f"MQTT {', '.join(sorted(self.mqtt.all_topics))}" if self.mqtt else None


class Settings(Section):
    gateway: Annotated[str, AfterValidator(_topic_level)] = "edgephm"
    state_dir: FilePath = Path(DEFAULT_STATE_DIR)
    timezone: Annotated[ZoneInfo | None, BeforeValidator(_zone)] = None  # of times that state none; UTC by default
    model: FilePath | None = None
    keep_readings: Annotated[Duration, Field(ge=30 * DAY)] | None = None  # for good by default
    mqtt: OutputBrokerSettings | None = None
    mqtt_input: BrokerSettings | None = None
    web: WebSettings | None = None
    scada: ScadaSettings | None = None
    transformers: dict[TransformerName, TransformerSettings] = Field({}, max_length=MAX_TRANSFORMERS)

    @property
    def zone(self) -> tzinfo:
        return self.timezone or UTC

    @model_validator(mode="after")
    def _sections_agree(self) -> Self:
        if (self.mqtt or self.mqtt_input) and "gateway" not in self.model_fields_set:
            raise ValueError('gateway is missing: a broker tells gateways apart by name, such as gateway = "north"')
        for name, transformer in self.transformers.items():
            old = transformer.renamed_from
            if old in self.transformers and not self.transformers[old].renamed_from:
                raise ValueError(
                    f"transformers.{name}.renamed_from: {old} is still configured; if another transformer now has "
                    "that name, give it a renamed_from too"
                )
            if old and [each.renamed_from for each in self.transformers.values()].count(old) > 1:
                raise ValueError(f"transformers.{name}.renamed_from: another transformer is renamed from {old} too")
            if transformer.mqtt and not (self.mqtt or self.mqtt_input):
                raise ValueError(f"transformers.{name}.mqtt needs a broker: add [mqtt] or [mqtt_input]")
        if self.scada:
            self.scada.require_blocks(self.transformers)
        return self

    @model_validator(mode="after")
    def _topics_are_distinct(self) -> Self:
        owners: dict[str, str] = {}
        for name, transformer in self.transformers.items():
            for topic in transformer.mqtt.all_topics if transformer.mqtt else ():
                if topic in owners:
                    raise ValueError(f"transformers.{name}.mqtt: the topic {topic} is already {owners[topic]}'s")
                if topic.startswith(f"edgephm/{self.gateway}/"):
                    raise ValueError(f"transformers.{name}.mqtt: {topic} is among the gateway's own topics")
                owners[topic] = name
        return self
