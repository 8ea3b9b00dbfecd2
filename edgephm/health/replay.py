"""A log through a Tracker, flat out, with the ticks that the daemon would have sent during its gaps."""

from collections.abc import Iterable, Iterator
from typing import Final

from edgephm.health.inputs import Tick
from edgephm.health.timeline import STALE_INTERVALS
from edgephm.health.tracker import Tracker
from edgephm.reading import Reading
from edgephm.records.event import Event

_LARGEST_BATCH: Final = 4096


def replay(tracker: Tracker, readings: Iterable[Reading]) -> Iterator[Event]:
    """Yield the events that these readings, oldest first, would have caused."""
    batch: list[Reading] = []
    last_time = tracker.last_time
    shortest = 0.0  # the expected interval cannot have fallen below this during the batch
    for reading in readings:
        if len(batch) >= _LARGEST_BATCH:
            yield from tracker.step(batch)
            batch, shortest = [], 0.0
        is_timed = reading.origin == "monitor" and reading.has_gas
        if reading.origin == "monitor" and last_time is not None:
            gap = reading.time - last_time
            if gap > STALE_INTERVALS * shortest:
                yield from tracker.step(batch)
                batch = []
                shortest = tracker.expected_interval or 0.0
                silence = STALE_INTERVALS * shortest
                if gap > silence > 0 and not reading.doubtful_time:
                    yield from tracker.step(Tick(last_time + silence, silence))
            if is_timed and 0 < gap < shortest:
                shortest = gap
        if is_timed and (last_time is None or reading.time > last_time or reading.doubtful_time):
            last_time = reading.time
        batch.append(reading)
    yield from tracker.step(batch)
