"""The live view of `watch` and `demo`: events scroll past, above a table of the present, worst first."""

import time
from collections.abc import Iterator
from typing import Self

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from edgephm.fleet.state import Fleet
from edgephm.outputs.text import printable
from edgephm.reading import KEY_GASES, LABELS
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.event import Alarm, Event
from edgephm.records.summary import Summary
from edgephm.times import as_datetime, as_seconds, spoken

_STYLES = {
    "advisory": "cyan",
    "warning": "yellow",
    "critical": "bold red",
    "unknown": "bold magenta",
    "normal": "green",
}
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
    summaries = fleet.worst_first(as_datetime(now))
    gases = (Column(LABELS[gas], justify="right", no_wrap=True) for gas in KEY_GASES)
    table = Table("Gateway", "Unit", Column("State", ratio=1), *gases, Column("Age", justify="right"), box=None)
    for summary in summaries:
        if room <= 0:
            break
        lines, latest = _state(summary), summary.latest or fleet.readings.get((summary.gateway, summary.transformer))
        table.add_row(_text(summary.gateway), _text(summary.transformer), Group(*lines), *_reading_cells(latest, now))
        room -= len(lines)
    yield table
    if fleet.broker_outage:
        yield _text(f"NOT LIVE: {fleet.broker_outage.cause}", "bold white on red")
    else:
        left, online = len(summaries) - table.row_count, sum(not fleet.why_offline(each) for each in fleet.gateways)
        hidden = f"; {left} less urgent rows do not fit" if left else ""
        yield _text(f"{online} of {len(fleet.gateways)} gateways online{hidden}")


def _state(summary: Summary) -> list[Text]:
    """The state and its reason, then the alarms."""
    state = summary.state.upper() if summary.state != "normal" else "normal"
    reason = f" {summary.reason}" if summary.state != "normal" else ""
    lines = [_text(state, _STYLES[summary.state]) + _text(reason)]
    if summary.alarms:
        lines.append(Text(", ").join(map(_alarm_line, summary.alarms)))
    for line in lines:
        line.no_wrap, line.overflow = True, "ellipsis"
    return lines


def _alarm_line(alarm: Alarm) -> Text:
    if not alarm.active or not alarm.severity:
        return _text(f"{alarm.alarm} ({alarm.state.replace('_', ' ')})", "dim")
    words = " ".join(filter(None, (alarm.alarm, alarm.fault)))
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
        _text(f"{event.description}  " if event.description else ""),
        _text(" ".join(filter(None, (event.alarm, event.event, event.severity.upper(), event.fault))), style),
    )


def _text(words: str, style: str = "") -> Text:
    return Text(printable(words), style)
