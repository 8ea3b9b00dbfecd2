"""The read-only Modbus TCP server for the station RTU: `[scada]`."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address
from itertools import count
from typing import Annotated, Self

from pydantic import Field, IPvAnyNetwork, field_validator, model_validator

from edgephm.config.network import Listen, is_loopback, split_address
from edgephm.config.section import Section

BLOCK_REGISTERS = 100
_LAST_BLOCK = 2**16 // BLOCK_REGISTERS - 1


class ScadaSettings(Section):
    listen: Listen = "127.0.0.1:5502"
    allow: list[IPvAnyNetwork] = []  # who may connect; by default only this machine
    max_clients: int = Field(8, ge=1, le=64)
    # Numbered by hand: an order or a stored counter could hand one transformer's addresses to another.
    blocks: dict[str, Annotated[int, Field(ge=1, le=_LAST_BLOCK)]] = {}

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
        if not self.allow and not is_loopback(split_address(self.listen)[0]):
            raise ValueError('Modbus has no password, so beyond loopback name the clients: allow = ["192.0.2.10"]')
        return self

    def admits(self, client: IPv4Address | IPv6Address) -> bool:
        return any(client in network for network in self.allow) if self.allow else client.is_loopback

    def require_blocks(self, transformers: Iterable[str]) -> None:
        """Refuse a configuration that would leave a transformer out of SCADA, and give the lines to add."""
        if missing := [name for name in transformers if name not in self.blocks]:
            unused = count(max(self.blocks.values(), default=0) + 1)
            lines = "".join(f'\n    "{name}" = {next(unused)}' for name in missing)
            raise ValueError(f"each transformer needs a block of registers; add under [scada.blocks]:{lines}")
