"""Times are Unix seconds inside edgephm, and ISO 8601 UTC outside."""

import re
from datetime import UTC, datetime, tzinfo

from edgephm.errors import InputError

MINUTE = 60.0
HOUR = 3600.0
DAY = 86400.0
YEAR = 365.25 * DAY

# No gateway ran edgephm before 2026, so an earlier time on one comes from a clock that was never set.
EARLIEST_TRUE_TIME = datetime(2026, 1, 1, tzinfo=UTC).timestamp()

_UNITS = {"s": 1.0, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY, "y": YEAR}


def as_datetime(time: float) -> datetime:
    return datetime.fromtimestamp(time, UTC)


def iso(time: float) -> str:
    return as_datetime(time).isoformat().replace("+00:00", "Z")


def as_seconds(moment: datetime, zone: tzinfo = UTC) -> float:
    """Return Unix seconds; a moment with no zone of its own is in `zone`."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()


def parse_iso(text: str, zone: tzinfo = UTC) -> float:
    try:
        return as_datetime(as_seconds(datetime.fromisoformat(text.strip()), zone)).timestamp()  # so it has a UTC date
    except (ValueError, OverflowError):
        raise InputError(f"{text[:40]!r} is not an ISO 8601 time such as 2026-03-01T08:00:00Z") from None


def parse_duration(text: str) -> float:
    """Return the seconds in `90s`, `30m`, `8h`, `7d`, `2w` or `1y`."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdwy])", text.strip())
    if not match:
        raise InputError(f"{text[:40]!r} is not a duration such as 30m, 8h or 7d")
    return float(match[1]) * _UNITS[match[2]]


def spoken(seconds: float) -> str:
    """Return a duration as a person would say it: `45 s`, `3 h`, `12 days`."""
    for unit, name in ((YEAR, "years"), (DAY, "days"), (HOUR, "h"), (MINUTE, "min")):
        if seconds >= 2 * unit:
            return f"{seconds / unit:.0f} {name}"
    return f"{seconds:.0f} s"
