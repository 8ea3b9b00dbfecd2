"""The read-only servers for the station RTU and the control room: `[scada]`."""

from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address
from itertools import count
from typing import Annotated, Final, Self

from pydantic import Field, IPvAnyNetwork, field_validator, model_validator

from edgephm.config.network import Listen, is_loopback, split_address
from edgephm.config.section import Duration, Section, Zone, require_extra

BLOCK_REGISTERS = 100
_LAST_BLOCK = 2**16 // BLOCK_REGISTERS - 1
_CODE = "edgephm.outputs.scada"
_LAST_LINK_ADDRESS = 65519  # DNP3 reserves the rest


@dataclass(frozen=True)
class ScadaProtocol:
    """Its code goes by name, so that only the protocols in use are imported."""

    title: str
    server: str  # an `outputs.scada.outstation.Outstation`, but for Modbus, which has no events
    addresses: str  # fills in the protocol's columns of a row of the point list
    library: str | None = None  # what the extra of the same name installs
    confirms: bool = False  # a master says which events it has received


_Timer = Annotated[Duration, Field(ge=1)]


class Iec104Settings(Section):
    listen: Listen = "127.0.0.1:2404"
    common_address: int = Field(1, ge=1, le=65534)
    timezone: Zone = None  # the protocol's times name no zone; UTC by default
    t1: _Timer = 15
    t2: _Timer = 10
    t3: _Timer = 20
    k: int = Field(12, ge=1, le=32767)
    w: int = Field(8, ge=1, le=32767)

    @model_validator(mode="after")
    def _acknowledged_in_time(self) -> Self:
        if self.t2 >= self.t1 or self.w > self.k:
            raise ValueError("t2 should be shorter than t1, and w no more than k")
        return self


class Dnp3Settings(Section):
    listen: Listen = "127.0.0.1:20000"
    address: int = Field(10, ge=0, le=_LAST_LINK_ADDRESS)
    master: int = Field(1, ge=0, le=_LAST_LINK_ADDRESS)
    unsolicited: bool = True

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if self.address == self.master:
            raise ValueError(f"address and master cannot both be {self.address}")
        return self


class Iec61850ServerSettings(Section):
    listen: Listen = "127.0.0.1:10102"
    ied: str = "PHM"

    @field_validator("ied")
    @classmethod
    def _a_name(cls, ied: str) -> str:
        if not (ied.isascii() and ied.isidentifier() and ied[0].isalpha() and len(ied) <= 32):
            raise ValueError("should be a letter and up to 31 more letters, digits and underscores")
        return ied


class ScadaSettings(Section):
    """The fields that have a ScadaProtocol are, with Modbus, the one list of control-room protocols."""

    listen: Listen = "127.0.0.1:5502"  # Modbus
    allow: list[IPvAnyNetwork] = []  # who may connect; by default only this machine
    max_clients: int = Field(8, ge=1, le=64)  # of each protocol
    event_limit: int = Field(10_000, ge=10, le=1_000_000)  # readings and alarm transitions that wait for a master
    # Numbered by hand: an order or a stored counter could hand one transformer's addresses to another.
    blocks: dict[str, Annotated[int, Field(ge=1, le=_LAST_BLOCK)]] = {}
    iec104: Annotated[
        Iec104Settings | None,
        ScadaProtocol("IEC 104", f"{_CODE}.iec104:Iec104Server", f"{_CODE}.addresses:for_iec104", "hat", confirms=True),
    ] = None
    dnp3: Annotated[
        Dnp3Settings | None,
        ScadaProtocol("DNP3", f"{_CODE}.dnp3:Dnp3Server", f"{_CODE}.addresses:for_dnp3", "py1815", confirms=True),
    ] = None
    iec61850: Annotated[
        Iec61850ServerSettings | None,
        ScadaProtocol("IEC 61850", f"{_CODE}.iec61850:Iec61850Server", f"{_CODE}.addresses:for_iec61850", "open61850"),
    ] = None

    @property
    def served(self) -> dict[str, str]:
        """Where each protocol listens. Modbus does if it is given an address, or if no other does."""
        others = {name: table.listen for name, table in self if name in PROTOCOLS and table}
        return {"modbus": self.listen} | others if "listen" in self.model_fields_set or not others else others

    @field_validator("blocks")
    @classmethod
    def _distinct(cls, blocks: dict[str, int]) -> dict[str, int]:
        owners: dict[int, str] = {}
        for name, block in blocks.items():
            if owners.setdefault(block, name) != name:
                raise ValueError(f"{owners[block]} and {name} cannot both have block {block}")
        return blocks

    @model_validator(mode="after")
    def _guarded(self) -> Self:
        titles: dict[tuple[str, int], str] = {}
        for protocol, listen in self.served.items():
            title, address = PROTOCOLS[protocol].title, split_address(listen)
            if not self.allow and not is_loopback(address[0]):
                raise ValueError(
                    f'{title} has no password, so beyond loopback name the clients in [scada]: allow = ["192.0.2.10"]'
                )
            if titles.setdefault(address, title) != title:
                raise ValueError(f"{titles[address]} and {title} cannot both listen on {listen}")
        return self

    def admits(self, client: IPv4Address | IPv6Address) -> bool:
        return any(client in network for network in self.allow) if self.allow else client.is_loopback

    def require_blocks(self, transformers: Iterable[str]) -> None:
        """Refuse a configuration that would leave a transformer out of SCADA, and give the lines to add."""
        if missing := [name for name in transformers if name not in self.blocks]:
            unused = count(max(self.blocks.values(), default=0) + 1)
            lines = "".join(f'\n    "{name}" = {next(unused)}' for name in missing)
            raise ValueError(f"each transformer needs a block of registers; add under [scada.blocks]:{lines}")

    def require_extras(self) -> None:
        for name in self.served:
            if library := PROTOCOLS[name].library:
                require_extra(f"scada.{name}", name, library)


PROTOCOLS: Final = {
    "modbus": ScadaProtocol("Modbus", f"{_CODE}.modbus:ModbusServer", f"{_CODE}.addresses:for_modbus")
} | {
    name: each
    for name, field in ScadaSettings.model_fields.items()
    for each in field.metadata
    if isinstance(each, ScadaProtocol)
}
