"""Where each protocol has each point, and the point lists. None of this needs a protocol's library."""

import pkgutil
import re
from collections.abc import Collection, Iterator
from typing import Final

from msgspec import Struct

from edgephm.config.scada import PROTOCOLS, Iec61850ServerSettings, ScadaSettings
from edgephm.outputs.scada.points import GATEWAY_BLOCK, Point, block_owners, points_of
from edgephm.records.event import GATEWAY

_FIRST_FLOAT, _FIRST_FLAG = 100_000, 200_000  # IEC 104 has one space of addresses, in which 0 is not allowed
_LONGEST_DEVICE = 32  # and as much again for the IED, of the 64 characters that IEC 61850 allows

# What IEC 61850-7-4 has a name for. No trip is among them.
_STANDARD_OBJECTS: Final = {
    "h2": "SIML1.H2ppm",
    "ch4": "SIML1.CH4ppm",
    "c2h6": "SIML1.C2H6ppm",
    "c2h4": "SIML1.C2H4ppm",
    "c2h2": "SIML1.C2H2ppm",
    "co": "SIML1.COppm",
    "co2": "SIML1.CO2ppm",
    "o2": "SIML1.O2ppm",
    "n2": "SIML1.N2ppm",
    "water_rs": "SIML1.H2O",
    "oil_temp": "SIML1.Tmp",
    "transformer_alarm": "SIML1.InsAlm",
    "gassing_alarm": "SIML1.GasInsAlm",
    "moisture_alarm": "SIML1.MstAlm",
    "hot_spot": "SPTR1.HPTmpClc",
    "ageing_rate": "SPTR1.AgeRte",
    "thermal_alarm": "SPTR1.HPTmpAlm",
}
_GENERIC_OBJECTS: Final = {"measurement": "AnIn", "code": "IntIn", "flag": "Alm"}
COMMON_CLASSES: Final = {"measurement": "MV", "code": "INS", "flag": "SPS"}


def object_address(block: int, point: Point) -> int:
    return (_FIRST_FLAG if point.type == "flag" else _FIRST_FLOAT) + point.address(block)


def dnp3_scale(point: Point) -> int:
    """Events cannot be floats, so measurements are hundredths in every form."""
    return 100 if point.type == "measurement" else 1


def logical_device(block: int, name: str) -> str:
    """A transformer's own name where IEC 61850 allows it. Otherwise its block is added, so no two can collide."""
    suffix = f"_B{block}"
    is_allowed = re.fullmatch(rf"[A-Za-z0-9]\w{{0,{_LONGEST_DEVICE - 1}}}", name, re.ASCII)
    if block == GATEWAY_BLOCK or (is_allowed and name != GATEWAY and not re.search(r"_B\d+$", name)):
        return name
    stem = re.sub(r"\W", "_", name, flags=re.ASCII).lstrip("_") or "T"
    return stem[: _LONGEST_DEVICE - len(suffix)] + suffix


def data_object(point: Point) -> str:
    """Its logical node and name. Generic objects are numbered from 1."""
    return _STANDARD_OBJECTS.get(point.name) or f"GGIO1.{_GENERIC_OBJECTS[point.type]}{point.offset + 1}"


class PointListRow(Struct, omit_defaults=True, kw_only=True):
    """One line of a point list."""

    transformer: str
    point: str
    address: int | str  # as sent on the wire
    register: int | None = None  # Modbus: counted from 1, as most RTUs and mbpoll do
    type: str
    scale: float | None = None  # DNP3: what one count is worth
    unit: str
    meaning: str


def for_modbus(row: PointListRow, settings: ScadaSettings, block: int, point: Point) -> None:
    row.register, row.type = point.address(block) + 1, "float32" if point.type == "measurement" else "int16"


def for_iec104(row: PointListRow, settings: ScadaSettings, block: int, point: Point) -> None:
    row.address, row.type = object_address(block, point), "M_SP" if point.type == "flag" else "M_ME_float"


def for_dnp3(row: PointListRow, settings: ScadaSettings, block: int, point: Point) -> None:
    row.type, row.scale = ("binary", None) if point.type == "flag" else ("analog", 1 / dnp3_scale(point))


def for_iec61850(row: PointListRow, settings: ScadaSettings, block: int, point: Point) -> None:
    ied = (settings.iec61850 or Iec61850ServerSettings()).ied
    row.address = f"{ied}{logical_device(block, row.transformer)}/{data_object(point)}"
    row.type = COMMON_CLASSES[point.type]


def point_list(settings: ScadaSettings, protocol: str) -> Iterator[PointListRow]:
    fill_in = pkgutil.resolve_name(PROTOCOLS[protocol].addresses)
    for block, name in block_owners(settings.blocks).items():
        for point in points_of(block, modbus=protocol == "modbus"):
            address = point.address(block)
            row = PointListRow(
                transformer=name, point=point.name, address=address, type="", unit=point.unit, meaning=point.meaning
            )
            fill_in(row, settings, block, point)
            yield row


def columns(rows: Collection[PointListRow]) -> list[str]:
    """Return those that the protocol fills in."""
    return [name for name in PointListRow.__struct_fields__ if any(getattr(row, name) is not None for row in rows)]
