"""Polls each Modbus input once, and prints all that was sent and received."""

from collections.abc import Collection

import msgspec

from edgephm.cli.options import Format
from edgephm.cli.printing import print_records
from edgephm.cli.probe.report import SHOWN_BYTES, in_words, say
from edgephm.config.inputs import split_input
from edgephm.config.settings import Settings
from edgephm.daemon.requests import ask
from edgephm.errors import InputError
from edgephm.records.status import GatewayStatus
from edgephm.sources.modbus.client import Exchange
from edgephm.sources.modbus.monitor import ModbusMonitor, by_bus, resolve
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.probe.line import explain
from edgephm.sources.modbus.probe.trial import TrialPoll, try_reading
from edgephm.times import spoken


def probe_modbus(settings: Settings, names: Collection[str], wait: float) -> dict[str, bool]:
    passed: dict[str, bool] = {}
    for bus in by_bus(resolve(settings.inputs_by("modbus"), settings)):
        with Port() as port:
            passed |= {monitor.name: _polled(settings, port, monitor, bus) for monitor in bus if monitor.name in names}
    return passed


def _polled(settings: Settings, port: Port, monitor: ModbusMonitor, bus: list[ModbusMonitor]) -> bool:
    details = (monitor.profile.description, str(monitor), monitor.line if monitor.endpoint.is_serial else "")
    say(f"\n{monitor.name}: {', '.join(filter(None, details))}")
    trial = try_reading(port, monitor)
    for exchange in trial.exchanges:
        _print_exchange(monitor, exchange)
    if trial.failure:
        say(str(trial.failure), "  failed: ")
        _print_daemon_view(settings, split_input(monitor.name)[0])
    else:
        _print_entries(trial)
    for remark in explain(port, trial, bus):
        say(remark, "  hint: ")
    return trial.passed


def _print_exchange(monitor: ModbusMonitor, exchange: Exchange) -> None:
    if not exchange.sent:
        return
    timing = [] if exchange.seconds is None else [f"{exchange.seconds * 1000:.1f} ms"]
    outcome = ", ".join(timing + ([str(exchange.failure)] if exchange.failure else []))
    say(f"{monitor.profile.describe(exchange.span)}: {outcome}", "  ")
    for lead, frame in (("    > ", exchange.sent), ("    < ", exchange.received[:SHOWN_BYTES])):
        if frame:
            say(repr(frame)[2:-1] if monitor.endpoint.framing == "ascii" else frame.hex(" ").upper(), lead)


def _print_entries(trial: TrialPoll) -> None:
    rows = [
        entry._asdict() | {"value": in_words(entry.name, entry.value) + (", not trusted" if entry.overruled else "")}
        for entry in trial.entries()
    ]
    print()
    print_records(rows, Format.TABLE, ("name", "function", "address", "registers", "value"))


def _print_daemon_view(settings: Settings, name: str) -> None:
    """A running daemon holds the serial port, and can say how the monitor is doing."""
    try:
        gateway = msgspec.json.decode(ask(settings.state_dir, {"request": "status"}), type=GatewayStatus)
    except InputError:
        return
    for status in gateway.transformers:
        if status.name == name:
            polls, failed = (status.counters.get(counter, 0) for counter in ("polls", "failed_polls"))
            age = "it has no reading yet" if status.age is None else f"its last reading is {spoken(status.age)} old"
            say(f"The daemon is running and polls this monitor: {failed} of {polls} polls failed, and {age}.", "  ")
