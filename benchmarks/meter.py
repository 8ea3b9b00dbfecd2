"""What a meter that is polled every five seconds costs, through the daemon's core and a real store."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from edgephm_sim.scenario import Scenario

from benchmarks.row import Row
from edgephm.sources.contract import Measured
from edgephm.times import DAY
from tests.support.gateway import Gateway, reading_of

POLL = 5
_INPUTS = {"T1": {"inputs": {"meter": {"mqtt": {"topic": "meter"}}}}}


def a_day(thinned: bool) -> tuple[int, float]:
    """Return the readings that are stored, and the processor's seconds for each poll."""
    monitor = {"cycle": POLL, "measures": ["load", "ambient_temp", "oil_temp"]}
    plant = {"overload": [{"at": "15h", "lasts": "1h", "load": 1.3}]}
    polls = list(Scenario.model_validate({"duration": DAY, "plant": plant, "monitor": monitor}).series())
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Gateway(Path(folder), transformers=_INPUTS)) as site,
    ):
        began = time.process_time()
        for _, found in polls:
            site.true_time += POLL
            if thinned:
                site.core.hear(Measured("T1/meter", dict(found), "polled"))
            else:
                site.core.take(reading_of("T1", site.true_time, found), "polled", "meter")
            site.core.commit()
        return site.core.store.history.count("T1"), (time.process_time() - began) / len(polls)


def rows() -> Iterator[Row]:
    (stored, seconds), (every, their_seconds) = a_day(thinned=True), a_day(thinned=False)
    yield Row(
        f"A meter polled every {POLL} s, with one overload", "readings a day", stored, "every poll", every, goal=40
    )
    yield Row("Its cost", "µs a poll", 1e6 * seconds, "every poll", 1e6 * their_seconds, goal=2)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
