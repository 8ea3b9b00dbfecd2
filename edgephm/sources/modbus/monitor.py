"""A configured monitor: its settings and its profile, put together and checked."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Self

from edgephm.config.inputs import ModbusSettings, split_input, table_of
from edgephm.config.modbus import Endpoint, parse_url
from edgephm.config.settings import Settings
from edgephm.errors import InputError
from edgephm.reading import GASES
from edgephm.sources.contract import rating_of
from edgephm.sources.modbus.profile import Profile, profile_for


@dataclass(frozen=True)
class ModbusMonitor:
    name: str  # of its input
    endpoint: Endpoint
    unit: int
    poll: float
    profile: Profile

    @property
    def line(self) -> str:
        """The serial settings as manuals write them: `19200 8E1`."""
        profile = self.profile
        return f"{profile.baud} {profile.data_bits}{profile.parity[0].upper()}{profile.stop_bits}"

    def varied(self, **keys: object) -> Self:
        """Return this monitor with some keys of its profile changed."""
        return replace(self, profile=self.profile.model_copy(update=keys))

    def __str__(self) -> str:
        return f"unit {self.unit} on {self.endpoint}"


def resolve(monitors: Mapping[str, ModbusSettings], whole: Settings | None = None) -> list[ModbusMonitor]:
    """A load in amperes or MVA can be read only with the ratings in the `whole` configuration."""
    resolved = []
    for name, settings in monitors.items():
        try:
            monitor = _resolve(name, settings)
            resolved.append(
                replace(monitor, profile=monitor.profile.rated(rating_of(whole, name))) if whole else monitor
            )
        except InputError as error:
            raise InputError(f"{table_of(name, 'modbus')}: {error}") from None
    return resolved


def _resolve(name: str, settings: ModbusSettings) -> ModbusMonitor:
    endpoint, profile = parse_url(settings.url), profile_for(settings)
    if not (profile.values.keys() & GASES or split_input(name)[1]):
        raise InputError("its profile's values has no gas; an instrument for other quantities goes in `inputs`")
    if profile.unit is None:
        raise InputError("unit is missing, and the profile has no default")
    if profile.unit == 0 and endpoint.framing != "tcp":
        raise InputError("on a serial line unit 0 is a broadcast, which no monitor answers; give the monitor's address")
    if profile.data_bits == 7 and endpoint.scheme == "rtu":
        raise InputError("RTU needs data_bits = 8; 7 is for ascii://")
    if settings.quirks and endpoint.framing != "tcp":
        raise InputError("quirks are of Modbus TCP's header, so they need a tcp:// url")
    if settings.rs485 and not endpoint.is_serial:
        raise InputError("rs485 is for a serial port of this machine")
    return ModbusMonitor(name, endpoint, profile.unit, settings.poll, profile)


def by_bus(monitors: Iterable[ModbusMonitor]) -> list[list[ModbusMonitor]]:
    """Group the monitors that share a serial port, under whatever name, or a host and port."""
    buses: dict[tuple[str, int | None], list[ModbusMonitor]] = {}
    for monitor in monitors:
        _, place, port = monitor.endpoint
        buses.setdefault((os.path.realpath(place) if port is None else place, port), []).append(monitor)
    return list(buses.values())
