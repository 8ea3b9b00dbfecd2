"""Addresses and secrets, as the sections for brokers and servers share them."""

import ipaddress
import os
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, SecretStr, model_validator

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


class Protected(Section):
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
