"""The one kernel that takes readings in."""

import math

import numpy as np
from numpy.typing import NDArray

from edgephm.diagnosis.limits import limit_column
from edgephm.health.gassing import judge_gassing
from edgephm.health.history import add_up, remember
from edgephm.health.inner import inlined, inner
from edgephm.health.layout import Array
from edgephm.health.levels import judge_levels
from edgephm.health.memory import NO_WORSE, SOUND, TRACKED, Memory, Scratch
from edgephm.health.rebound import notice_degassing
from edgephm.health.rises import measure_latest, measure_spans
from edgephm.health.screening import judge_sensor, learn_noise, screen
from edgephm.health.significance import learn_wander
from edgephm.health.sudden import notice_step
from edgephm.health.thresholds import Thresholds
from edgephm.jit import kernel
from edgephm.reading import N2, O2, QUANTITIES
from edgephm.times import DAY

# A row is a reading's values, and then these. A doubtful stamp is NaN.
STEADY_TIME, STAMP, INVALID_BITS = range(len(QUANTITIES), len(QUANTITIES) + 3)

_limit_column = inner(limit_column)


@kernel()
def advance(
    memories: Array[Memory],
    thresholds: Array[Thresholds],
    scratches: Array[Scratch],
    rows: NDArray[np.float64],
    start: int,
) -> tuple[int, int]:
    """Take rows in until one has news of an alarm, and return the index of the next, and that news."""
    scratch = scratches[0]
    for index in range(start, len(rows)):
        scratch.news, scratch.worse = 0, NO_WORSE
        _take(memories[0], thresholds[0], scratch, rows[index])
        if scratch.news:
            return index + 1, scratch.news
    return len(rows), 0


@inlined
def _take(memory: Memory, thresholds: Thresholds, scratch: Scratch, row: Array[float]) -> None:
    time, started = row[STEADY_TIME], memory.time > -math.inf
    if math.isnan(row[STAMP]):
        memory.clock_stepped_at = time
    if row[N2] > 0 and not math.isnan(row[O2]):
        memory.o2, memory.n2 = row[O2], row[N2]
    memory.column = scratch.column = _limit_column(
        memory.o2, memory.n2, row[STAMP], thresholds.sealed, thresholds.built
    )

    any_gas = screen(memory, thresholds, scratch, time, row, int(row[INVALID_BITS]))
    judge_sensor(memory, scratch, time)
    if any_gas:
        scratch.elapsed = time - memory.time if started else 0.0
        if started:  # a reading enters the history once the next has shown that it is no lone spike
            remember(memory.history, memory.time, scratch.middle)
        else:
            memory.started_at = time
        memory.time = time
        memory.watched_for += min(scratch.elapsed, DAY)
    _measure(memory, thresholds, scratch)
    if any_gas:
        judge_gassing(memory, thresholds, scratch)
        _learn(memory, thresholds, scratch)
    judge_levels(memory, thresholds, scratch)


@inlined
def _measure(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    add_up(memory.history, scratch.totals)
    notice_degassing(memory, thresholds, scratch)
    measure_latest(memory, thresholds, scratch)
    notice_step(memory, thresholds, scratch)
    measure_spans(memory, thresholds, scratch)


@inlined
def _learn(memory: Memory, thresholds: Thresholds, scratch: Scratch) -> None:
    for gas in range(TRACKED):
        if scratch.usable[gas] and memory.channels[gas].trouble != SOUND:
            scratch.curvature[gas] = math.nan
    learn_noise(memory, thresholds, scratch)
    learn_wander(memory, thresholds, scratch)
