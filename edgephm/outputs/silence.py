"""When a transformer's latest reading may no longer be true. The page and SCADA must agree on it."""

from typing import Final

from edgephm.records.status import TransformerStatus
from edgephm.times import DAY

SILENCES: Final = ("link", "stale")
_LONG_AGO: Final = 3 * DAY


def is_silent(status: TransformerStatus) -> bool:
    return _unheard(status) or any(alarm.active and alarm.alarm in SILENCES for alarm in status.alarms)


def _unheard(status: TransformerStatus) -> bool:
    """After a long outage the `stale` alarm counts from the restart, but the old reading vouches for nothing."""
    if status.latest is None:
        return True
    return status.latest.origin == "monitor" and (status.age or 0) > _LONG_AGO and not status.counters.get("readings")
