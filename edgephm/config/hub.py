"""The hub's configuration file."""

from datetime import UTC, tzinfo
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, IPvAnyNetwork, SecretStr, field_validator, model_validator

from edgephm.config.network import HttpSettings, OutputBrokerSettings, PasswordSettings, is_loopback
from edgephm.config.section import FilePath, Section, Zone
from edgephm.config.settings import Name


class SignOnSettings(PasswordSettings):
    """Single sign-on. The password is the proxy's: without it, any program on the proxy's machine could be anybody."""

    header: str = Field("Remote-User", pattern=r"^[A-Za-z][A-Za-z0-9-]*$")
    new_users: Literal["viewer", "operator"] | None = None  # the role of people with no account; by default, no entry

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if not self.has_password:
            raise ValueError("needs password_file: the secret that the proxy sends in the header Edgephm-Proxy")
        return self


class HubWebSettings(HttpSettings):
    proxies: list[IPvAnyNetwork] = []  # whose X-Forwarded-For and X-Forwarded-Proto are believed
    sso: SignOnSettings | None = None
    max_upload_mb: int = Field(20, ge=1, le=200)

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        if not is_loopback(self.address[0]) and not self.cert_file:
            raise ValueError("listening beyond loopback needs TLS: give cert_file and key_file")
        if self.sso and not self.proxies:
            raise ValueError('single sign-on needs the address of the proxy, such as proxies = ["127.0.0.1"]')
        return self


class HubSettings(Section):
    gateway: Name = "hub"  # under which transformers with no gateway are listed and published
    state_dir: FilePath = Path("/var/lib/edgephm-hub")
    database: SecretStr | None = None  # PostgreSQL's URL; by default SQLite, in the state directory
    timezone: Zone = None  # of the pages, and of times that state none; UTC by default
    model: FilePath | None = None
    mqtt: OutputBrokerSettings | None = None
    web: HubWebSettings = Field(default_factory=HubWebSettings)

    @property
    def zone(self) -> tzinfo:
        return self.timezone or UTC

    @field_validator("database")
    @classmethod
    def _postgresql(cls, url: SecretStr | None) -> SecretStr | None:
        if url and not url.get_secret_value().startswith(("postgresql://", "postgres://")):
            raise ValueError("should be a URL such as postgresql://edgephm@db.example.net/edgephm; omit it for SQLite")
        return url
