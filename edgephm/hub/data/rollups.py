"""A monitor's readings summarised a day at a time, so that a long period is read in few rows.

As in a gateway's store, they are only a short cut: a day that has changed is read from its readings.
"""

import math
import zlib
from collections.abc import Iterator
from typing import Final

import numpy as np
from django.db import transaction

from edgephm.hub import models
from edgephm.hub.data import readings, sql
from edgephm.reading import QUANTITIES, Origin
from edgephm.store.trend import BLOCK, POINT, WIDTHS, PointBlock, by, joined, points_of
from edgephm.times import DAY

_COLUMNS: Final = f"doubtful_time, {', '.join(QUANTITIES)}"
_TIMED_POINT: Final = np.dtype([("time", "<f8"), ("point", POINT)])
_WORTH_IT: Final = 3  # readings in each step of a rollup that is finer than a day
_READINGS_AT_ONCE: Final = 10_000  # or a whole day, if that has more
_DAYS_AT_ONCE: Final = 400
_ROLLUPS: Final = """
    SELECT day, points FROM hub_rollup AS own WHERE history_id = %s AND width = %s AND day >= %s AND day < %s
    AND NOT EXISTS (SELECT 1 FROM hub_changedday WHERE history_id = own.history_id AND day = own.day)
    ORDER BY day LIMIT %s
"""
_FAR: Final = 1e12  # seconds beyond any date


def read(history: int, origin: Origin, start: float, end: float, widest: float) -> Iterator[PointBlock]:
    """Give a trend an instrument's points, up to but not at `end`."""
    if origin == "lab":
        yield from _samples(history, start, end)
        return
    width = max((width for width in WIDTHS if width <= widest), default=None)
    last_day = math.floor(min(end, _FAR) / DAY)
    while width and (
        rollups := sql.fetch(
            _ROLLUPS, history, int(width), math.ceil(max(start, -_FAR) / DAY), last_day, int(BLOCK * width / DAY)
        )
    ):
        days = np.array([day for day, _ in rollups])
        for run in np.split(np.arange(len(days)), np.flatnonzero(np.diff(days) > 1) + 1):
            yield from _monitored(history, start, float(days[run[0]] * DAY))
            stored = np.frombuffer(b"".join(zlib.decompress(rollups[index][1]) for index in run), _TIMED_POINT)
            yield PointBlock(stored["time"], stored["point"])
            start = float((days[run[-1]] + 1) * DAY)
    yield from _monitored(history, start, end)


def _monitored(history: int, start: float, end: float) -> Iterator[PointBlock]:
    return map(_block, readings.slices(history, f"time, {_COLUMNS}", start, end, "NOT lab") if start < end else ())


def _samples(history: int, start: float, end: float) -> Iterator[PointBlock]:
    judged = "coalesce(moved_to, time)"
    query = (
        f"SELECT {judged}, {_COLUMNS} FROM hub_reading WHERE history_id = %s AND lab AND NOT voided"
        f" AND {judged} >= %s AND {judged} < %s ORDER BY 1, place"
    )
    if rows := sql.fetch(query, history, start, end):
        yield _block(rows)


def _block(rows: list[sql.Row]) -> PointBlock:
    table = np.array(rows, float)
    return PointBlock(table[:, 0], points_of(table[:, 0], table[:, 2:], table[:, 1] > 0))


def roll_up_some(now: float) -> bool:
    """Do a short stretch of what is due, and return whether anything was. Yesterday and today may yet change."""
    today = int(now // DAY)
    due = models.ChangedDay.objects.exclude(day__in=(today - 1, today))
    if not (changed := due.order_by("history_id", "day").values_list("history_id", "day").first()):
        return False
    history, first = changed
    with transaction.atomic():
        free = models.Gateway.objects.select_for_update(skip_locked=True, of=["self"])
        if not free.filter(history=history).values_list("id"):
            return True
        before = min(first + _DAYS_AT_ONCE, today - 1) if first < today else first + _DAYS_AT_ONCE
        last = max(due.filter(history_id=history, day__lt=before).values_list("day", flat=True), default=first)
        _roll_up(history, first, last)
    return True


def _roll_up(history: int, first: int, last: int) -> None:
    blocks, count = [], 0
    for block in _monitored(history, first * DAY, (last + 1) * DAY):
        blocks.append(block.by(WIDTHS[0]))
        count += len(block.times)
        if count >= _READINGS_AT_ONCE and block.times[-1] // DAY > first:
            last = int(block.times[-1] // DAY) - 1
            break
    finest = by(WIDTHS[0], blocks) if blocks else joined([])
    days = finest.by(DAY)
    rollups = []
    for width in WIDTHS:
        level = finest.by(width)
        stored = np.empty(len(level.times), _TIMED_POINT)
        stored["time"], stored["point"] = level
        least = _WORTH_IT * DAY / width if width < DAY else 1
        for start in days.times[(days.points["readings"] >= least) & (days.times < (last + 1) * DAY)].tolist():
            begin, end = level.times.searchsorted([start, start + DAY])
            points = zlib.compress(stored[begin:end].tobytes(), level=1)
            rollups.append(models.Rollup(history_id=history, width=int(width), day=int(start // DAY), points=points))
    period = {"history_id": history, "day__range": (first, last)}
    models.ChangedDay.objects.filter(**period).delete()
    models.Rollup.objects.filter(**period).delete()
    models.Rollup.objects.bulk_create(rollups)
