"""A transformer's leading gas, its rate, and the small trend of it that the overview shows."""

import math
from typing import Final

import numpy as np

from edgephm.outputs.web.past import Past
from edgephm.reading import INDEX, KEY_GASES
from edgephm.records.summary import Summary
from edgephm.times import DAY

_WIDTH, _HEIGHT = 100, 24
_POINTS: Final = 30
_LOOKS_BACK: Final = {"monitor": 30 * DAY, "lab": math.inf}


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


def sparkline(summary: Summary, past: Past) -> str:
    """An SVG path of the leading gas, from zero: a monitor's last month, or all the samples."""
    if not (gas := leading_gas(summary)):
        return ""
    latest = summary.values[gas]
    until = latest.time.timestamp()
    trend = past.trend(summary.transformer, until - _LOOKS_BACK[latest.origin], until + 1, _POINTS)
    points = getattr(trend, latest.origin)["values"][:, INDEX[gas]]
    if not len(points := points[points["count"] > 0]):
        return ""
    across = _WIDTH * (1 - (points["last"][-1] - points["last"]) / max(np.ptp(points["last"]), 1))
    down = _HEIGHT * (1 - points["mean"] / max(points["mean"].max(), latest.typical or 1))
    return f"M{' '.join(map('{:.0f},{:.1f}'.format, across, down))}h0"
