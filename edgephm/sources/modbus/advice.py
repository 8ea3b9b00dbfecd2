"""Settings that are valid, but that their owner would probably regret."""

import re
from collections.abc import Iterator, Mapping
from itertools import combinations

from edgephm.config.modbus import ModbusSettings
from edgephm.config.source import table_of
from edgephm.sources.modbus.monitor import Monitor, by_bus, resolve
from edgephm.times import spoken


def warnings(monitors: Mapping[str, ModbusSettings]) -> list[str]:
    """Return the warnings for `check`. An unusable monitor raises InputError."""
    resolved = resolve(monitors)
    found = [(monitor, warning) for monitor in resolved for warning in _about_monitor(monitor)]
    for bus in by_bus(resolved):
        first_warnings: dict[str, tuple[Monitor, str]] = {}
        for earlier, monitor in combinations(bus, 2):
            if warning := _about_neighbours(monitor, earlier):
                first_warnings.setdefault(monitor.name, (monitor, warning))
        found += first_warnings.values()
    return [f"{table_of(monitor.name, 'modbus')}: {warning}" for monitor, warning in found]


def _about_monitor(monitor: Monitor) -> Iterator[str]:
    if re.fullmatch(r"/dev/tty(USB|ACM)\d+", path := monitor.endpoint.place):
        yield f"{path} can become another adapter's name after a reboot or replug; use its link in /dev/serial/by-id"
    if monitor.poll > monitor.profile.cycle:
        yield f"poll is longer than the monitor's cycle of {spoken(monitor.profile.cycle)}, so readings will be missed"


def _about_neighbours(monitor: Monitor, other: Monitor) -> str | None:
    if monitor.unit == other.unit and monitor.profile.values == other.profile.values:
        return f"it reads the same registers of the same unit as {other.name}"
    if monitor.endpoint.is_serial and monitor.line != other.line:
        return (
            f"it is set to {monitor.line}, and {other.name} on the same port to {other.line}; "
            "the port is switched for each poll, but a line is more reliable with one setting"
        )
    return None
