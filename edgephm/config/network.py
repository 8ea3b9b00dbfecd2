"""Addresses and passwords, and the tables that rest on them: `[mqtt]`, `[mqtt_input]` and `[web]`."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, field_validator, model_validator

from edgephm.config.section import FilePath, Section
from edgephm.errors import InputError


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def split_address(address: str) -> tuple[str, int]:
    """Split `HOST:PORT` or `[IPv6]:PORT`."""
    host, _, port = address.rpartition(":")
    if not host or not port.isdecimal() or int(port) > 65535:
        raise ValueError("should be HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


def _an_address(address: str) -> str:
    split_address(address)
    return address


Listen = Annotated[str, AfterValidator(_an_address)]


class PasswordSettings(Section):
    """A section with a password: in a file, in a systemd credential, or (best avoided) in the settings."""

    password: SecretStr | None = None
    password_file: FilePath | None = None
    password_credential: str | None = None

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        if sum(given is not None for given in (self.password, self.password_file, self.password_credential)) > 1:
            raise ValueError("give only one of password, password_file and password_credential")
        return self

    @property
    def has_password(self) -> bool:
        return bool(self.password or self.password_file or self.password_credential)

    def read_password(self) -> str | None:
        if self.password_credential:
            # Outside the unit, root can still read the store that LoadCredential= draws on.
            path = Path(os.environ.get("CREDENTIALS_DIRECTORY", "/etc/credstore"), self.password_credential)
        elif self.password_file:
            path = self.password_file
        else:
            return self.password.get_secret_value() if self.password else None
        try:
            password = path.read_text(encoding="utf-8-sig").rstrip("\r\n")
        except OSError as error:
            raise InputError(f"cannot read the password in {path}: {error.strerror}") from None
        except ValueError:
            raise InputError(f"the password in {path} is not UTF-8 text") from None
        if not password:
            raise InputError(f"the password in {path} is empty")
        return password


class BrokerSettings(PasswordSettings):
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


class HttpSettings(Section):
    """Where pages are served, on a gateway or the hub."""

    listen: Listen = "127.0.0.1:8080"
    hosts: list[str] = []  # the names by which people reach the page; addresses and localhost need no listing
    cert_file: FilePath | None = None
    key_file: FilePath | None = None

    @property
    def address(self) -> tuple[str, int]:
        return split_address(self.listen)

    @field_validator("hosts")
    @classmethod
    def _bare_names(cls, hosts: list[str]) -> list[str]:
        if any(not host or set(host) & set(":/* ") for host in hosts):
            raise ValueError("should be whole names with no scheme or port, such as north.example.net")
        return hosts

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self


class WebSettings(HttpSettings, PasswordSettings):
    username: Annotated[str, Field(pattern=r"^[^:]+$", max_length=256)] = "edgephm"

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if not is_loopback(self.address[0]) and not (self.has_password and self.cert_file):
            raise ValueError(
                "listening beyond loopback needs a password and TLS: give password_file, cert_file and key_file"
            )
        return self
