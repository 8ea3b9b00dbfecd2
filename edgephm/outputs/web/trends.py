"""A period's readings as pages use them: for the charts, as a sparkline, and as CSV.

The charts get the stored values where they are few, or else ranges.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, pairwise
from typing import Final

import numpy as np
from msgspec import Struct

from edgephm.outputs.web.histories import Histories
from edgephm.outputs.web.replies import BadQueryError
from edgephm.reading import GASES, INDEX, KEY_GASES, QUANTITIES, QUANTITY, Origin, Reading
from edgephm.records.summary import Summary
from edgephm.store.trend import Floats, Points, Trend, in_total
from edgephm.times import DAY, HOUR, YEAR, spoken

COLUMNS: Final = 380  # of a chart; series.js has the same
_DIGITS: Final = 7  # more than any instrument gives; the rest is the noise of binary floats
_READINGS_AT_ONCE: Final = 10_000
_RECENT: Final = (HOUR, 6 * HOUR, DAY, 7 * DAY, 30 * DAY, YEAR)
_AROUND_A_CALL: Final = (-DAY, -HOUR, HOUR, DAY)
_CALLS_IN_DETAIL: Final = 6

_WIDTH, _HEIGHT = 100, 24
_POINTS: Final = 30
_LOOKS_BACK: Final = {"monitor": 30 * DAY, "lab": math.inf}

MAX_ROWS: Final = 1_000_000  # about what a spreadsheet holds
_ROWS_AT_ONCE: Final = 500


class Ranges(Struct):
    """What each point of a series stands for. Its times are seconds after its first reading."""

    counts: list[int]
    lengths: list[int]
    peaks: list[int]  # the time of the greatest
    least: list[float]
    greatest: list[float]


class ChartSeries(Struct, omit_defaults=True):
    """One quantity from one instrument."""

    waits: list[int]  # seconds since the point before, or since 1970: these compress far better than times
    values: list[float]  # as in a reading, or the means of ranges
    signed: bool = False  # a negative value is no detection limit
    ranges: Ranges | None = None


class ChartData(Struct):
    monitor: dict[str, ChartSeries]
    lab: dict[str, ChartSeries]
    facts: dict[str, str] = {}  # about the period's data, in words


def chart_data(histories: Histories, name: str, since: float, until: float, about: int = COLUMNS) -> ChartData:
    return _chart_data_of(histories.trend(name, since, until, about), histories.readings(name, since, until))


def outline_and_detail(
    histories: Histories, name: str, since: float, until: float, most: int, calls: Sequence[float]
) -> tuple[ChartData, Iterator[ChartData]]:
    """For a report: the whole period as a chart first shows it, and again in consecutive pieces to zoom into.

    The pieces have every reading if there are no more than `most`. Otherwise they have ranges, which are finer
    towards the end and around the latest calls.
    """
    trend = histories.trend(name, since, until, COLUMNS)
    outline = _chart_data_of(trend, histories.readings(name, since, until))
    if _is_exact(trend):
        return outline, iter(())
    if count_of(trend) <= most:
        readings = histories.readings(name, since, until)
        return outline, (_stored(some) for some in iter(lambda: list(islice(readings, _READINGS_AT_ONCE)), []))
    cuts = {until - length for length in _RECENT}
    cuts |= {call + offset for call in calls[-_CALLS_IN_DETAIL:] for offset in _AROUND_A_CALL}
    ends = [since, *sorted(cut for cut in cuts if since < cut < until), math.nextafter(until, math.inf)]
    about = max(most // (5 * len(ends)), COLUMNS)  # a range takes the room of five readings
    return outline, (
        chart_data(histories, name, start, math.nextafter(end, -math.inf), about) for start, end in pairwise(ends)
    )


def count_of(trend: Trend) -> int:
    return int(sum(points["readings"].sum() for points in trend))


def _is_exact(trend: Trend) -> bool:
    return count_of(trend) == sum(map(len, trend))


def _chart_data_of(trend: Trend, readings: Iterable[Reading]) -> ChartData:
    """The readings are read only if they are few. They have the detection limits, which a trend has as zeros."""
    found = _stored(list(readings)) if _is_exact(trend) else ChartData(_ranged(trend.monitor), _ranged(trend.lab))
    found.facts = _facts(trend)
    return found


def _stored(readings: Sequence[Reading]) -> ChartData:
    def of(origin: Origin) -> dict[str, ChartSeries]:
        own = [
            reading
            for reading in readings
            if reading.origin == origin and not (reading.doubtful_time or reading.is_blank)
        ]
        times = np.array([reading.time for reading in own])
        values = np.array([reading.values for reading in own]).reshape(-1, len(QUANTITY))
        measured = ~np.isnan(values)
        return {
            name: ChartSeries(_waits(times[rows]), _rounded(column[rows]), not quantity.is_concentration)
            for (name, quantity), column, rows in zip(QUANTITY.items(), values.T, measured.T, strict=True)
            if rows.any()
        }

    return ChartData(of("monitor"), of("lab"))


def _ranged(points: Points) -> dict[str, ChartSeries]:
    found = {}
    for (name, quantity), column in zip(QUANTITY.items(), points["values"].T, strict=True):
        if len(own := column[column["count"] > 0]):
            lengths, peaks = (_whole(np.floor(own[time]) - np.floor(own["first"])) for time in ("last", "greatest_at"))
            ranges = Ranges(_whole(own["count"]), lengths, peaks, _rounded(own["least"]), _rounded(own["greatest"]))
            means = np.where(own["count"] > 1, _rounded(own["mean"], digits=4), own["mean"])
            found[name] = ChartSeries(_waits(own["first"]), _rounded(means), not quantity.is_concentration, ranges)
    return found


def _waits(times: Floats) -> list[int]:
    return _whole(np.diff(np.floor(times), prepend=0))


def _whole(numbers: Floats) -> list[int]:
    return list(numbers.astype(np.int64).tolist())


def _rounded(values: Floats, digits: int = _DIGITS) -> list[float]:
    scale = 10.0 ** np.clip(digits - 1 - np.floor(np.log10(np.maximum(abs(values), 1e-9))), 0, 15)
    return list((np.rint(values * scale) / scale).tolist())


def _facts(trend: Trend) -> dict[str, str]:
    monitor, lab = map(in_total, trend)
    paced = monitor if monitor["readings"] else lab
    facts = {"Readings": f"{count_of(trend):,}"}
    if lab["readings"]:
        facts["From a laboratory"] = f"{lab['readings']:,.0f}"
    for wait, words in (("usual_wait", "Usual interval"), ("longest_wait", "Longest gap")):
        if not math.isnan(paced[wait]):
            facts[words] = spoken(paced[wait])
    for flaw, words in (("blank", "All zero, not drawn"), ("doubtful_time", "Doubtful time, not drawn")):
        if count := monitor[flaw] + lab[flaw]:
            facts[words] = f"{count:,.0f}"
    return facts


def leading_gas(summary: Summary) -> str | None:
    """The gas that is being made, or else the one that is highest against its limit."""
    if summary.gassing and summary.gassing.gas in summary.values:
        return summary.gassing.gas
    values = summary.values
    gases = ("co", "co2") if summary.lead and summary.lead.alarm == "paper" else KEY_GASES
    measured = [gas for gas in gases if gas in values]
    return max(measured, key=lambda gas: values[gas].value / (values[gas].high or math.inf), default=None)


def rate_of(summary: Summary, gas: str) -> float | None:
    """In ppm a day. That of the gas which leads an episode is the one that the reason gives."""
    if summary.is_silent:
        return None
    return summary.gassing.per_day if summary.gassing and summary.gassing.gas == gas else summary.values[gas].per_day


def sparkline(summary: Summary, histories: Histories) -> str:
    """An SVG path of the leading gas, from zero: a monitor's last month, or all the samples."""
    if not (gas := leading_gas(summary)):
        return ""
    latest = summary.values[gas]
    until = latest.time.timestamp()
    trend = histories.trend(summary.transformer, until - _LOOKS_BACK[latest.origin], until + 1, _POINTS)
    points = getattr(trend, latest.origin)["values"][:, INDEX[gas]]
    if not len(points := points[points["count"] > 0]):
        return ""
    across = _WIDTH * (1 - (points["last"][-1] - points["last"]) / max(np.ptp(points["last"]), 1))
    down = _HEIGHT * (1 - points["mean"] / max(points["mean"].max(), latest.typical or 1))
    return f"M{' '.join(map('{:.0f},{:.1f}'.format, across, down))}h0"


def csv_download(histories: Histories, name: str, since: float, until: float) -> Iterator[bytes]:
    """The readings as `edgephm export` writes them, with the gases and whatever else was measured."""
    from edgephm.outputs.reading_rows import csv_lines  # which brings in the readers of files

    trend = histories.trend(name, since, until, about=1)
    if (count := count_of(trend)) > MAX_ROWS:
        raise BadQueryError(
            f"This period has {count:,} readings, more than a spreadsheet holds. Choose a shorter one, or use "
            "`edgephm export`."
        )
    counts = np.concatenate(trend)["values"]["count"].sum(axis=0)
    measured = [each for each, count in zip(QUANTITIES, counts, strict=True) if count or each in GASES]
    columns = ["transformer", "time", "origin", *measured, "doubtful_time"]

    def pieces() -> Iterator[bytes]:
        yield "\N{BYTE ORDER MARK}".encode()  # without it, Excel misreads all but ASCII
        lines = csv_lines(histories.readings(name, since, until), columns)
        while some := "".join(islice(lines, _ROWS_AT_ONCE)):
            yield some.encode()

    return pieces()
