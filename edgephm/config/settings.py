"""The whole configuration."""

import re
from datetime import UTC, tzinfo
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from edgephm.config.alarms import AlarmSettings
from edgephm.config.asset import Asset
from edgephm.config.inputs import (
    INPUT_PROTOCOLS,
    InputSettings,
    SourceSettings,
    input_name,
    table_of,
)
from edgephm.config.location import DEFAULT_STATE_DIR
from edgephm.config.network import BrokerSettings, OutputBrokerSettings, WebSettings
from edgephm.config.scada import ScadaSettings
from edgephm.config.section import Duration, FilePath, Section, Zone
from edgephm.records.event import GATEWAY
from edgephm.times import DAY

MAX_TRANSFORMERS = 500
MAX_INPUTS = 16  # of one transformer


def _topic_level(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ValueError("a name is up to 64 letters, digits, '_', '-' and '.', since it becomes a level of a topic")
    return name


def _not_reserved(name: str) -> str:
    if name.lower() == GATEWAY:
        raise ValueError(f"the name {GATEWAY} is reserved for the gateway's own alarms")
    return name


Name = Annotated[str, AfterValidator(_topic_level)]
TransformerName = Annotated[Name, AfterValidator(_not_reserved)]


def _has_a_source(named: InputSettings) -> InputSettings:
    if not named.tables:
        raise ValueError(f"needs a table of its protocol: {' or '.join(INPUT_PROTOCOLS)}")
    return named


class TransformerSettings(Asset, InputSettings):
    renamed_from: TransformerName | None = None
    alarms: AlarmSettings = Field(default_factory=AlarmSettings)
    inputs: dict[Name, Annotated[InputSettings, AfterValidator(_has_a_source)]] = Field({}, max_length=MAX_INPUTS)

    @cached_property
    def sources(self) -> dict[str, tuple[str, SourceSettings]]:
        """The protocol and table of each input, by its label. The monitor comes first, and its label is empty."""
        return {label: table for label, each in {"": self, **self.inputs}.items() for table in each.tables}

    @property
    def source(self) -> str | None:
        """The place of its first input, which its history follows through a rename."""
        return next((table.place for _, table in self.sources.values()), None)


class Settings(Section):
    gateway: Name = "edgephm"
    state_dir: FilePath = Path(DEFAULT_STATE_DIR)
    timezone: Zone = None  # of times that state none; UTC by default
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

    def inputs_by(self, protocol: str) -> dict[str, Any]:
        """Return the tables of the inputs that use a protocol, by the inputs' names."""
        return {
            input_name(name, label): table
            for name, transformer in self.transformers.items()
            for label, (its_protocol, table) in transformer.sources.items()
            if its_protocol == protocol
        }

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
        if self.scada:
            self.scada.require_blocks(self.transformers)
        return self

    @model_validator(mode="after")
    def _subscriptions_agree(self) -> Self:
        owners: dict[str, dict[str | None, str]] = {}  # by topic and device
        for name, subscription in self.inputs_by("mqtt").items():
            table = table_of(name, "mqtt")
            if not (self.mqtt or self.mqtt_input):
                raise ValueError(f"{table} needs a broker: add [mqtt] or [mqtt_input]")
            device = subscription.device and subscription.device.casefold()
            for topic in subscription.own_topics:
                others = owners.setdefault(topic, {})
                if rivals := [owner for its, owner in others.items() if None in (its, device) or its == device]:
                    raise ValueError(f"{table}: the topic {topic} is already {rivals[0]}'s; give each its `device`")
                if topic.startswith(f"edgephm/{self.gateway}/"):
                    raise ValueError(f"{table}: {topic} is among the gateway's own topics")
                others[device] = name
        return self
