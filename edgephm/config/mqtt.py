"""Brokers: `[mqtt]` and `[mqtt_input]`."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from edgephm.config.network import Protected, is_loopback
from edgephm.config.section import FilePath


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
    journal_rate: int | None = Field(None, ge=0)  # bytes a second for a hub that is catching up; 0 gives it nothing
