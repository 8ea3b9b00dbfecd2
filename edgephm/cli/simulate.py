"""`edgephm simulate`."""

import contextlib
import json
import math
import signal
import sys
import threading
import time
from collections.abc import Mapping
from datetime import UTC
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.cli.file_options import with_file_options
from edgephm.cli.options import Format
from edgephm.cli.printing import print_records, tell
from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.outputs.text import printable
from edgephm.reading import FURTHER, GASES
from edgephm.times import parse_iso, spoken

if TYPE_CHECKING:
    from edgephm_sim.scenario import Scenario
    from edgephm_sim.series import Series

    from edgephm.config.inputs import ModbusSettings

_PLAYING = "Playing it as a monitor"
_SLOWEST = 0.001
_LATEST_START = "2200-01-01"
_FLAGS = Path("the flags")  # stands for the file in messages about settings


def _list_scenarios(asked: bool) -> None:
    if asked:
        from edgephm_sim.scenario import built_in_names, load_scenario

        rows = ({"scenario": name, "description": load_scenario(name).description} for name in built_in_names())
        print_records(rows, Format.TABLE, ("scenario", "description"))
        raise typer.Exit


def _playing(help_text: str, metavar: str) -> object:
    return typer.Option(help=help_text, metavar=metavar, rich_help_panel=_PLAYING)


@with_file_options
def simulate(
    name: Annotated[str, typer.Argument(metavar="SCENARIO", help="A built-in name, or the path of a TOML file.")],
    _list: Annotated[
        bool, typer.Option("--list", callback=_list_scenarios, is_eager=True, help="Name the built-in scenarios.")
    ] = False,
    trace: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the CSV here rather than to standard output.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Draw other noise.")] = None,
    over: Annotated[
        Path | None, typer.Option(metavar="LOG", help="Add the scenario's fault gas to this real log.")
    ] = None,
    start: Annotated[
        str | None, typer.Option(metavar="TIME", help="When the scenario begins, in a trace or in the real log.")
    ] = None,
    modbus: Annotated[
        str | None, _playing("Serve at rtu:///tmp/monitor (a new pseudo-terminal), tcp://HOST:PORT or the like.", "URL")
    ] = None,
    profile: Annotated[str, _playing("The register map, by name or path.", "NAME")] = "vaisala-opt100",
    unit: Annotated[int | None, _playing("The unit number; by default, the profile's.", "N")] = None,
    mqtt: Annotated[str | None, _playing("Publish to this broker.", "HOST:PORT")] = None,
    topic: Annotated[str, _playing("The topic to publish on.", "NAME")] = "dga/T1",
    speed: Annotated[str, _playing("Times real time, or max: as fast as the readings are taken.", "N|max")] = "1",
    *,
    file_options: FileOptions,
) -> None:
    """Write a scenario as a trace, or play it as a monitor on a serial line, TCP or MQTT."""
    from edgephm_sim.scenario import load_scenario

    from edgephm.config.inputs import ModbusSettings
    from edgephm.config.section import validated
    from edgephm.sources.modbus.profile import load_profile

    if sum(output is not None for output in (trace, modbus, mqtt)) > 1:
        raise InputError("give only one of --trace, --modbus and --mqtt")
    if trace and over and trace.exists() and over.exists() and trace.samefile(over):
        raise InputError("--trace would replace the real log; give it another name")
    pace = _speed(speed)
    scenario = load_scenario(name)
    if seed is not None:
        scenario = scenario.model_copy(update={"seed": seed})
    if modbus is not None:
        monitor = validated(ModbusSettings, {"url": modbus, "profile": profile, "unit": unit}, _FLAGS)
        scenario = scenario.measuring(load_profile(monitor.profile).values)
        _serve(_series(scenario, over, start, file_options), pace, scenario, monitor)
    elif mqtt is not None:
        _publish(_series(scenario, over, start, file_options), pace, mqtt, topic)
    else:
        _write(_series(scenario, over, start, file_options), trace)


def _speed(text: str) -> float:
    with contextlib.suppress(ValueError):
        if (speed := math.inf if text == "max" else float(text)) >= _SLOWEST:
            return speed
    raise InputError(f"--speed {printable(text)}: should be max, or a number such as 3600 (an hour a second)")


def _series(scenario: "Scenario", over: Path | None, start: str | None, file_options: FileOptions) -> "Series":
    from edgephm_sim.scenario import TRACE_START
    from edgephm_sim.series import Series

    begins = None if start is None else parse_iso(start, file_options.zone or UTC)
    if begins is not None and not 0 <= begins <= parse_iso(_LATEST_START):
        raise InputError(f"--start should lie between 1970 and {_LATEST_START}")
    if not over:
        return scenario.series().starting(TRACE_START if begins is None else begins)
    from edgephm.sources.files import read_log

    own, *others = read_log(over, file_options).readings.values()
    if others:
        raise InputError(f"{over} has {len(others) + 1} transformers; pick one with --transformer")
    return scenario.laid_over(Series.of(own), own[0].time if begins is None else begins)


def _write(series: "Series", path: Path | None) -> None:
    from edgephm_sim.series import trace_lines

    if not path:
        sys.stdout.writelines(trace_lines(series))
        return
    try:
        with path.open("w", encoding="utf-8") as file:
            file.writelines(trace_lines(series))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None


def _serve(series: "Series", speed: float, scenario: "Scenario", settings: "ModbusSettings") -> None:
    from edgephm_sim.modbus import SimulatedLine
    from edgephm_sim.playing import PolledMonitor, play, polling_for

    from edgephm.sources.modbus.profile import load_profile

    profile, plant = load_profile(settings.profile), scenario.plant
    monitor = PolledMonitor(profile.rated(plant.rating) if plant else profile, settings.unit)
    table = "inputs.meter.modbus" if profile.values.keys().isdisjoint(GASES) else "modbus"
    with _until_stopped(), SimulatedLine(settings.url, [monitor], scenario.line, scenario.seed) as line:
        keys = {"url": line.url, "profile": settings.profile, "unit": monitor.unit}
        _introduce(series, speed, table, keys | polling_for(monitor.profile, series.interval / speed))
        if plant and "load" in profile.values:
            tell("[transformers.T1]", f"kv = {plant.kv:g}", f"mva = {plant.mva:g}", "")
        play(series, speed, monitor.report_until_collected if speed == math.inf else monitor.report)
        tell("The scenario is over. Its last reading is served until Ctrl-C.")
        threading.Event().wait()


def _publish(series: "Series", speed: float, address: str, topic: str) -> None:
    from edgephm_sim.playing import PublishingMonitor, never_ahead, play

    from edgephm.config.inputs import SubscriptionSettings
    from edgephm.config.network import BrokerSettings, split_address
    from edgephm.config.section import validated
    from edgephm.sources.units import usual_units

    try:
        host, port = split_address(address)
    except ValueError:
        raise InputError(f"--mqtt {printable(address)}: should be HOST:PORT, such as 127.0.0.1:1883") from None
    broker = validated(BrokerSettings, {"host": host, "port": port, "protocol": "3.1.1"}, _FLAGS)
    validated(SubscriptionSettings, {"topic": topic}, _FLAGS)
    with _until_stopped(), PublishingMonitor(broker, topic) as publisher:
        units = {f"units.{name}": usual_units(name)[0] for name in series.quantities if name in FURTHER}
        _introduce(series, speed, "mqtt", {"topic": topic} | units)
        play(never_ahead(series, speed, time.time()), speed, publisher.report)
        tell("The scenario is over.")


def _until_stopped() -> contextlib.suppress:
    """Make Ctrl-C and SIGTERM an ordinary end, so that the link to a pseudo-terminal is removed."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    return contextlib.suppress(KeyboardInterrupt)


def _introduce(series: "Series", speed: float, table: str, keys: Mapping[str, object]) -> None:
    pace = "as fast as they are taken" if speed == math.inf else f"in {spoken(series.span / speed)}"
    settings = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in keys.items())
    tell(f"Playing {spoken(series.span)} of simulated readings {pace}. For the daemon's configuration:", "")
    tell(f"[transformers.T1.{table}]", *settings, "")
