"""How to reach a Modbus device: its `url`, and the options of its line."""

import re
from typing import Annotated, Literal, NamedTuple
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from edgephm.config.section import Duration, Section
from edgephm.times import MINUTE

MODBUS_PORT = 502
MAX_REGISTERS = 125  # what one reply can hold
MAX_WAIT = MINUTE  # for a timeout or a pause

Framing = Literal["rtu", "ascii", "tcp"]
Parity = Literal["none", "even", "odd"]
# Ways in which devices get the header of Modbus TCP wrong. With each, a reply still shows which request it answers.
Quirk = Literal["swapped-transaction-id", "wrong-unit", "wrong-length"]
_Pause = Annotated[Duration, Field(le=MAX_WAIT)]

_URL_FORMS = "tcp://HOST:PORT, rtu+tcp://HOST:PORT, rtu:///dev/ttyS0 or ascii:///dev/ttyS0"
_FRAMINGS: dict[str, Framing] = {"tcp": "tcp", "rtu+tcp": "rtu", "rtu": "rtu", "ascii": "ascii"}
_PARITY_LETTERS = {"n": "none", "e": "even", "o": "odd"}


class Endpoint(NamedTuple):
    """What a `url` says. `place` is a host if there is a `port`, and otherwise the path of a serial device."""

    scheme: str
    place: str
    port: int | None = None

    @property
    def framing(self) -> Framing:
        return _FRAMINGS[self.scheme]

    @property
    def is_serial(self) -> bool:
        return self.port is None

    def __str__(self) -> str:
        if self.is_serial:
            return f"{self.scheme}://{self.place}"
        return f"{self.scheme}://{f'[{self.place}]' if ':' in self.place else self.place}:{self.port}"


def parse_url(url: str) -> Endpoint:
    if "?" in url:
        raise ValueError("takes no options: baud, parity and the like are keys of their own")
    if serial := re.fullmatch(r"(?i)(rtu|ascii)://(/[^\x00-\x1f]+)", url):
        return Endpoint(serial[1].lower(), serial[2])
    if re.fullmatch(r"(?ai)(rtu\+)?tcp://([\w-]{1,63}(\.[\w-]{1,63})*\.?|\[[\w:.%]+\])(:\d{1,5})?/?", url):
        parts = urlsplit(url)
        return Endpoint(parts.scheme, parts.hostname or "", MODBUS_PORT if parts.port is None else parts.port)
    raise ValueError(f"should be {_URL_FORMS}")


def _valid_url(url: str) -> str:
    return str(parse_url(url.strip()))


def _parity_word(given: object) -> object:
    return _PARITY_LETTERS.get(given.lower(), given.lower()) if isinstance(given, str) else given


def is_profile_path(profile: str) -> bool:
    """Whether this names a user's file rather than a built-in profile."""
    return "/" in profile or profile.endswith(".toml")


def _profile_beside_the_file(profile: str, info: ValidationInfo) -> str:
    folder = (info.context or {}).get("folder")
    return str(folder / profile) if folder and is_profile_path(profile) else profile


Url = Annotated[str, Field(max_length=1024), AfterValidator(_valid_url)]
ProfileName = Annotated[str, Field(min_length=1, max_length=1024), AfterValidator(_profile_beside_the_file)]


class LineOptions(Section):
    """How to talk to a monitor. Its profile has the maker's defaults, and the configuration overrides them."""

    unit: int | None = Field(None, ge=0, le=255)
    baud: int = Field(19200, ge=300, le=1_000_000)
    parity: Annotated[Parity, BeforeValidator(_parity_word)] = "even"
    data_bits: int = Field(8, ge=7, le=8)
    stop_bits: int = Field(1, ge=1, le=2)
    timeout: Annotated[_Pause, Field(gt=0)] = 2
    request_pause: _Pause = 0
    connect_pause: _Pause = 0
    max_registers: int = Field(MAX_REGISTERS, ge=2, le=MAX_REGISTERS)
    close_after_poll: bool = False
    quirks: list[Quirk] = []
    rs485: Literal["rts-high", "rts-low"] | None = None  # while sending, on a port whose driver switches direction
