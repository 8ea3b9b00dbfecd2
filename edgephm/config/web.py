"""The read-only page and metrics: `[web]`."""

from typing import Annotated, Self

from pydantic import Field, field_validator, model_validator

from edgephm.config.network import Listen, Protected, is_loopback, split_address
from edgephm.config.section import FilePath, Section


class Listener(Section):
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


class WebSettings(Listener, Protected):
    username: Annotated[str, Field(pattern=r"^[^:]+$", max_length=256)] = "edgephm"

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if not is_loopback(self.address[0]) and not (self.has_password and self.cert_file):
            raise ValueError(
                "listening beyond loopback needs a password and TLS: give password_file, cert_file and key_file"
            )
        return self
