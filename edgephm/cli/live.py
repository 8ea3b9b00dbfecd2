"""The live view of `watch` and `demo`: events scroll past, above a table of the present, worst first."""

import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from edgephm.cli.printing import printable
from edgephm.outputs.watch.fleet import Fleet
from edgephm.reading import KEY_GASES, LABELS
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import GATEWAY, RANK, Alarm, Event
from edgephm.times import as_seconds, spoken

_STYLES = {"advisory": "cyan", "warning": "yellow", "critical": "bold red"}
_OFFLINE = "bold magenta"
_LINES_BESIDE_ROWS = 6


class LiveView:
    """A context manager. Off a terminal it prints the events only."""

    def __init__(self, caption: str = "") -> None:
        self.caption = caption
        self._console = Console(highlight=False)
        self._live = Live(console=self._console, auto_refresh=False)

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def show(self, event: Event) -> None:
        words = _text(event.message) + _text(f" {event.advice}" if event.annunciates else "", "italic")
        if self._console.is_terminal:
            self._console.print(_headline(event), Padding.indent(words, 2))
        else:
            self._console.print(_headline(event), words, sep="  ", soft_wrap=True)

    def draw(self, fleet: Fleet) -> None:
        if self._console.is_terminal:
            room = max(1, self._console.height - _LINES_BESIDE_ROWS)
            self._live.update(Group("", *overview(fleet, time.time(), room), _text(self.caption, "dim")), refresh=True)


def overview(fleet: Fleet, now: float, room: int) -> Iterator[RenderableType]:
    """The table, in about `room` lines, and a line that sums the fleet up."""
    alarms: dict[tuple[str, str], list[Alarm]] = defaultdict(list)
    for (gateway, transformer, _), alarm in fleet.alarms.items():
        alarms[gateway, transformer].append(alarm)
    offline = {gateway: cause for gateway in fleet.gateways if (cause := fleet.why_offline(gateway))}
    rows = {*alarms, *fleet.readings, *((gateway, GATEWAY) for gateway in offline)}
    rows |= {(gateway, name) for gateway, seen in fleet.gateways.items() if seen for name in seen.transformers}

    def urgency(row: tuple[str, str]) -> tuple[int, tuple[str, str]]:
        ranks = [RANK[alarm.severity] for alarm in alarms[row] if alarm.active]
        return -max([*ranks, RANK["warning"] if row[0] in offline else 0]), row

    gases = (Column(LABELS[gas], justify="right", no_wrap=True) for gas in KEY_GASES)
    table = Table("Gateway", "Unit", Column("State", ratio=1), *gases, Column("Age", justify="right"), box=None)
    for row in sorted(rows, key=urgency):
        if room <= 0:
            break
        state = _state(alarms[row], offline.get(row[0]), row in fleet.readings and not fleet.broker_outage)
        table.add_row(*map(_text, row), Text("\n").join(state), *_reading_cells(fleet.readings.get(row), now))
        room -= len(state)
    yield table
    if fleet.broker_outage:
        yield _text(f"NOT LIVE: {fleet.broker_outage.cause}", "bold white on red")
    else:
        hidden = f"; {len(rows) - table.row_count} less urgent rows do not fit" if len(rows) > table.row_count else ""
        yield _text(f"{len(fleet.gateways) - len(offline)} of {len(fleet.gateways)} gateways online{hidden}")


def _state(alarms: list[Alarm], offline: str | None, has_data: bool) -> list[Text]:
    lines = [
        _alarm_line(alarm) for alarm in sorted(alarms, key=lambda alarm: (not alarm.active, -RANK[alarm.severity]))
    ]
    if offline:
        lines.append(_text(f"OFFLINE: {offline}", _OFFLINE))
    # Not green: only the gateway knows whether the reading still vouches for the transformer.
    return lines or [_text("no alarm") if has_data else _text("no data", "dim")]


def _alarm_line(alarm: Alarm) -> Text:
    if not alarm.active or not alarm.severity:
        return _text(f"{alarm.alarm} ({alarm.state.replace('_', ' ')})", "dim")
    words = " ".join(filter(None, (alarm.severity.upper(), alarm.alarm, alarm.fault)))
    answered = "" if alarm.state == "unacknowledged" else f" ({alarm.state.replace('_', ' ')})"
    return _text(words + answered, _STYLES[alarm.severity])


def _reading_cells(reading: Diagnosis | None, now: float) -> list[str]:
    if not reading:
        return []
    age = now - as_seconds(reading.time) if reading.time else -1
    return [*(_ppm(reading, gas) for gas in KEY_GASES), spoken(age) if age >= 0 else "-"]


def _ppm(reading: Diagnosis, gas: str) -> str:
    if reading.below and gas in reading.below:
        return f"<{reading.below[gas]:g}"
    if (value := reading.gases.get(gas)) is None:
        return "bad" if gas in reading.gases else "-"
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}"


def _headline(event: Event) -> Text:
    style = _STYLES[event.severity] if event.event in ("raised", "escalated", "updated") else "green"
    return Text.assemble(
        _text(f"{event.time:%Y-%m-%d %H:%M:%S %Z}  ", "dim"),
        _text(f"{event.gateway}/{event.transformer}  ", "bold"),
        _text(" ".join(filter(None, (event.alarm, event.event, event.severity.upper(), event.fault))), style),
    )


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
