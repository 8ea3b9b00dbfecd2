"""All that is known of one monitor's readings: fixed in size, and saved byte for byte.

A change to any saved record needs a new `tracker.STATE_VERSION`. Times are on the steady timeline of `cadence`.
"""

import math
from typing import Annotated, Final

from edgephm.health.layout import Array, Code, Count, Flag, Float, Index, Record, Time, allocate
from edgephm.reading import C2H2, CO2
from edgephm.times import DAY, HOUR, MINUTE

KEY: Final = C2H2 + 1  # the gases that faults make
TRACKED: Final = CO2 + 1  # those, CO and CO2
WATER_CHANNEL: Final = TRACKED
KNOTS: Final = 40
TREATMENT_LASTS: Final = 20 * DAY  # drops this close together are one degassing

# The spans over which rises are measured. The first is the last two readings, however far apart.
SPANS: Final = (
    0.0, MINUTE, 15 * MINUTE, 3 * HOUR, 12 * HOUR, DAY, 2 * DAY, 4 * DAY, 8 * DAY, 16 * DAY,
    30 * DAY, 55 * DAY, 90 * DAY, 180 * DAY, 365 * DAY,
)  # fmt: skip
JUMP: Final = 0
FAST: Final = SPANS.index(16 * DAY) + 1  # how many spans learn what is usual; the rest never do
MONTH: Final = SPANS.index(30 * DAY)

# What is wrong with a channel.
SOUND, INVALID, ZERO, MISSING, FROZEN = range(5)
# Why an episode is worse, though its severity may be the same.
NO_WORSE, DOUBLED, FIRST_ACETYLENE, FIRST_ETHYLENE, JUMPED_AGAIN = range(5)
# Why an episode ended.
STOPPED, FELL_BACK, NOT_CONFIRMED = range(3)
# What else a rise could be.
NO_DOUBT, MAY_BE_STEP, MAY_BE_REBOUND, MAY_BE_WARM_UP = range(4)
# Bits of `Scratch.news`: the alarms of which the latest reading has something to say.
GASSING, RENAME, LEVEL, PAPER, MOISTURE, SENSOR = (1 << bit for bit in range(6))

PerKeyGas = Annotated[Array[Float], KEY]
PerGas = Annotated[Array[Float], TRACKED]


class Channel(Record):
    """One gas, or water, as the monitor reports it."""

    seen_at: Time  # its latest usable value
    count: Count  # of usable values
    latest: Float  # 0 if not detected
    previous: Float
    level: Float  # the median of the last three
    detection_limit: Float  # where the monitor has given one
    noise: Float  # the standard deviation of one value
    repeats: Count  # of the latest value
    usual_repeats: Float
    changes: Count
    unusable: Count  # readings in a row
    trouble: Code
    standing: Code  # the severity of its level
    calm: Code  # readings in a row that call for less than `standing`


class Knot(Record):
    """The mean of some consecutive readings; NaN for a gas that none of them had."""

    time: Time
    weight: Float
    level: PerGas


class History(Record):
    """Oldest first. The older a knot, the more readings it stands for."""

    count: Index
    knots: Annotated[Array[Knot], KNOTS]


class Wander(Record):
    """How far each gas usually moves over one span."""

    learned_for: Float
    variance: PerKeyGas


class Rise(Record):
    """The change over one span."""

    place: Code  # in SPANS
    since: Time
    span: Float
    score: Float  # of all key gases together, against noise and wander: 1 is significant
    creep: Float  # of the leading key gas, against fixed limits: 1 is significant
    doubt: Code
    measured: Flag
    start: PerGas  # NaN for a gas that was not measured
    total: PerGas
    new: PerGas  # what no rebound, warm-up or change of the monitor's gain explains
    mix: PerKeyGas  # the best guess at what a fault has made; 0 where that is lost in the noise


class Episode(Record):
    """A spell of gassing."""

    announced_at: Time
    severity: Code
    fault: Code  # 1 + its place in FAULTS, or 0
    unconfirmed: Flag  # it rests on the latest reading alone
    acetylene: Flag
    ethylene: Flag
    fallen: Code  # readings in a row back at the baseline
    shifted: Code  # readings in a row whose mix is unlike the one that was named
    pace: Float  # of the gassing that people were last told of
    quiet_for: Float
    quiet_to_clear: Float  # longer for a slow fault, whose progress takes longer to show
    milder_for: Float
    baseline: PerKeyGas
    peak: PerKeyGas
    named: PerKeyGas  # the mix that it was last named by
    named_strength: Float
    rise: Rise  # the one that describes it best


class Step(Record):
    """The latest jump that went no further, and so may be the monitor's own."""

    time: Time
    start: PerKeyGas
    height: PerKeyGas


class Rebound(Record):
    time: Time  # of the degassing
    ceiling: PerGas  # the levels before it


class Memory(Record):
    time: Time  # of the latest reading with a usable gas
    started_at: Time  # when the monitor began to warm up
    accepted_at: Time  # gas made before this has been dealt with
    clock_stepped_at: Time
    watched_for: Float
    column: Index  # of the IEEE tables
    o2: Float
    n2: Float
    sensor: Code  # the severity of the monitor's own trouble
    sensor_calm: Code
    channels: Annotated[Array[Channel], TRACKED + 1]
    history: History
    wander: Annotated[Array[Wander], FAST]
    step: Step
    rebound: Rebound
    episode: Episode
    before_leap: Episode  # what to go back to if a sudden rise is not confirmed


class Totals(Record):
    """Running sums over the history, from which the mean of any stretch takes one subtraction."""

    weight: Time
    moment: Time
    weights: Annotated[Array[Time], TRACKED]
    sums: Annotated[Array[Time], TRACKED]


class Scratch(Record):
    """What is worked out from one reading. It is not saved."""

    elapsed: Time  # since the reading before
    column: Index  # of the IEEE tables
    news: Count
    worse: Code
    ending: Code
    clearer: Flag  # the episode has much more gas to be named by than when it last was
    usable: Annotated[Array[Flag], TRACKED + 1]
    middle: PerGas  # the reading before, with any lone spike taken out
    curvature: PerGas  # of the last three values; NaN where that says nothing of the noise
    now: PerGas
    totals: Annotated[Array[Totals], KNOTS + 1]
    rises: Annotated[Array[Rise], len(SPANS)]
    leap: Rise  # of the latest reading alone


def blank_memory() -> Array[Memory]:
    memories = allocate(Memory)
    memory = memories[0]
    memory.time = memory.accepted_at = memory.clock_stepped_at = memory.step.time = memory.rebound.time = -math.inf
    return memories
