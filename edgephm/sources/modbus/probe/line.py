"""Finds out why a monitor does not answer, and what else to tell the person who is commissioning it."""

import errno
import grp
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from itertools import islice, product
from pathlib import Path
from typing import get_args

from edgephm.config.modbus import MAX_WAIT, Parity
from edgephm.sources.modbus.failures import BadHeaderError, ExceptionReplyError, LateReplyError, PortError, RequestError
from edgephm.sources.modbus.monitor import ModbusMonitor
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.probe.register_map import map_mistakes
from edgephm.sources.modbus.probe.trial import TrialPoll, try_reading
from edgephm.sources.modbus.serial_port import is_pseudo_terminal, other_users

_PAUSE = 1.0  # the longest that any known monitor needs
_SEARCH_TIMEOUT = 0.5
_MOST_TRIES = 24
_USUAL_UNITS = (1, 240, 247)
_USUAL_BAUDS = (19200, 9600, 38400, 115200)
_OTHER_SCHEME = {"rtu": "ascii", "ascii": "rtu", "tcp": "rtu+tcp", "rtu+tcp": "tcp"}
_ADAPTERS = Path("/dev/serial/by-id")


def line_mistake(port: Port, trial: TrialPoll, failure: RequestError, taken_units: Collection[int]) -> str:
    """`taken_units` are known to be other transformers' monitors, so their answer would prove nothing."""
    monitor = trial.monitor
    answered_some = any(exchange.seconds is not None for exchange in trial.exchanges)
    if others := other_users(monitor):
        return f"A serial line has one master{others}. If that is the daemon, stop it: systemctl stop edgephm."
    if isinstance(failure, BadHeaderError):
        if failure.quirks and not try_reading(port, monitor.varied(quirks=failure.quirks)).failure:
            return f"The device answers, with a faulty header. Set quirks = {json.dumps(failure.quirks)}."
        return "The device's replies cannot be matched to requests. Ask its maker, or use its serial port."
    if isinstance(failure, PortError) and not trial.exchanges[-1].sent:
        return _port_mistake(monitor, failure)
    if isinstance(failure, LateReplyError):
        return f"The monitor is slower than the timeout. Set timeout = {min(4 * monitor.profile.timeout, MAX_WAIT):g}."
    if isinstance(failure, ExceptionReplyError) and not failure.is_from_gateway:
        return "The monitor hears the request but cannot serve it now. Look at its own status, and try again."
    patient = monitor.varied(request_pause=max(monitor.profile.request_pause, _PAUSE), connect_pause=_PAUSE)
    port.close()
    if not try_reading(port, patient).failure:
        return _pause_mistake(port, monitor)
    if answered_some and not isinstance(failure, ExceptionReplyError):
        return (
            "The monitor answers, but not every request gets through. Check the termination, the shield, and that no "
            "other master or unit with this address is on the line. If the same request always fails, check its "
            "addresses, or lower max_registers."
        )
    return _setting_mistake(port, trial, taken_units)


def _port_mistake(monitor: ModbusMonitor, failure: PortError) -> str:
    if not monitor.endpoint.is_serial:
        return "Check the host and port in url, that Modbus TCP is enabled there, and that it has a free connection."
    if failure.errno == errno.ENOENT:
        adapters = ", ".join(sorted(map(str, _ADAPTERS.glob("*")))) or "none"
        return f"Check the path in url, and that the adapter is plugged in. USB adapters found: {adapters}."
    if failure.errno == errno.EACCES:
        return f"Add the user to the group {_group_of(monitor.endpoint.place)} (usermod -aG), and log in again."
    if failure.errno in (errno.EAGAIN, errno.EBUSY):
        return "A serial line has one master. If it is the daemon, stop it while you probe: systemctl stop edgephm."
    return "Check the path in url, and the line settings."


def _group_of(path: str) -> str:
    try:
        return grp.getgrgid(Path(path).stat().st_gid).gr_name
    except (OSError, KeyError):
        return "that owns the port"


def _pause_mistake(port: Port, monitor: ModbusMonitor) -> str:
    port.close()
    if try_reading(port, monitor).failure:
        return f"It answers when given time. Set request_pause = {_PAUSE:g} and connect_pause = {_PAUSE:g}."
    return "It answered on a second try, so the line is unreliable. Check the termination, and for a second master."


def _setting_mistake(port: Port, trial: TrialPoll, taken_units: Collection[int]) -> str:
    monitor, request = trial.monitor, trial.exchanges[0].span
    hasty = monitor.varied(timeout=min(monitor.profile.timeout, _SEARCH_TIMEOUT))
    for changes, variant in islice(_variants(hasty, taken_units), _MOST_TRIES):
        port.close()
        if not try_reading(port, variant, [request]).failure:
            check = " Make sure that this unit is this transformer's monitor." if variant.unit != monitor.unit else ""
            return f"A monitor answers with {' and '.join(changes)}.{check}"
    if any(exchange.echoed for exchange in trial.exchanges):
        return "The adapter hears its own echo, so it works; the monitor is silent. Check its power, wiring and unit."
    is_built_in = monitor.endpoint.is_serial and not re.search("USB|ACM|pts", os.path.realpath(monitor.endpoint.place))
    may_need_rts = is_built_in and not monitor.profile.rs485
    direction = ' A built-in RS-485 port may need rs485 = "rts-high".' if may_need_rts else ""
    wiring = (
        "A and B (makers disagree on which is which)" if monitor.endpoint.is_serial else "the gateway's serial side"
    )
    checks = f"the monitor's power, unit, line settings and timeout, and {wiring}"
    return f"No usual setting gets an answer. Check {checks}.{direction}"


def _variants(monitor: ModbusMonitor, taken_units: Collection[int]) -> Iterator[tuple[list[str], ModbusMonitor]]:
    """Yield the monitor with other settings, the fewest changes first, and those changes as lines of TOML."""
    endpoint, profile = monitor.endpoint, monitor.profile
    has_parity = endpoint.is_serial and not is_pseudo_terminal(endpoint.place)
    endpoints = [endpoint, endpoint._replace(scheme=_OTHER_SCHEME[endpoint.scheme])]
    units = [monitor.unit, *(unit for unit in _USUAL_UNITS if unit not in taken_units)]
    bauds = [profile.baud, *(_USUAL_BAUDS if endpoint.is_serial else ())]
    parities = [profile.parity, *(get_args(Parity) if has_parity else ())]
    variants = [
        replace(monitor.varied(parity=parity, baud=baud), unit=unit, endpoint=other)
        for other, unit, baud, parity in product(endpoints, units, bauds, parities)
    ]
    by_changes = {tuple(line for line in _keys(each) if line not in _keys(monitor)): each for each in variants}
    return ((list(changes), by_changes[changes]) for changes in sorted(by_changes, key=len) if changes)


def _keys(monitor: ModbusMonitor) -> list[str]:
    profile = monitor.profile
    return [
        f'url = "{monitor.endpoint}"',
        f"unit = {monitor.unit}",
        f"baud = {profile.baud}",
        f'parity = "{profile.parity}"',
    ]


def explain(port: Port, trial: TrialPoll, bus: Iterable[ModbusMonitor]) -> Iterator[str]:
    """Yield remarks on a trial. If it went wrong this makes further reads, with other settings."""
    if any(exchange.echoed and exchange.seconds is not None for exchange in trial.exchanges):
        yield "The adapter echoes each request. edgephm skips the echo, so there is nothing to set."
    if noise := sum(exchange.noise for exchange in trial.exchanges):
        yield f"{noise} stray bytes came with the replies. edgephm skips them, but check the line's bias resistors."
    if trial.failure:
        yield line_mistake(port, trial, trial.failure, {monitor.unit for monitor in bus})
    else:
        yield from map_mistakes(port, trial)
