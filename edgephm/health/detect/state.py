"""What the detector keeps of one instrument's readings, and what each stage works out from the latest."""

import math
from typing import Annotated, Final

from edgephm.health.detect.layout import Array, Code, Flag, Float, Int, Record, Time
from edgephm.reading import GASES, N_GASES, N_KEY_GASES
from edgephm.records.event import WARNING
from edgephm.times import DAY, HOUR, MINUTE, YEAR

WATER_CHANNEL: Final = N_GASES
CHANNELS: Final = (*GASES[:N_GASES], "water")
N_CHANNELS: Final = len(CHANNELS)
N_BUCKETS: Final = 36
NEVER: Final = -math.inf

# The spans over which rises are measured. The first two are the last reading and the last two, however far apart.
SPANS: Final = (
    0.0, 0.0, MINUTE, 15 * MINUTE, 3 * HOUR, 12 * HOUR, DAY, 2 * DAY, 4 * DAY, 8 * DAY, 16 * DAY,
    30 * DAY, 55 * DAY, 90 * DAY, 180 * DAY, YEAR, 2 * YEAR,
)  # fmt: skip
ONE_READING, TWO_READINGS = 0, 1
N_SPANS: Final = len(SPANS)
N_DRIFTS: Final = SPANS.index(16 * DAY) + 1  # the longer spans learn nothing
PACE_MEMORY: Final = 16 * DAY  # over which the pace of a fault is taken

PerKeyGas = Annotated[Array[Float], N_KEY_GASES]
PerGas = Annotated[Array[Float], N_GASES]


class Channel(Record):
    """One gas, or water, as the instrument reports it."""

    heard_at: Time = NEVER  # its latest value, good or bad
    time: Time = NEVER  # of its latest measurement
    gap: Float  # since the one before
    cycle: Float  # the usual time between measurements that differ
    count: Int
    measured_at: Time
    reported: Time = math.nan  # the latest value exactly, to tell a repetition by
    latest: Float = math.nan  # 0 if not detected
    previous: Float = math.nan
    middle: Float = math.nan  # the previous value, with any lone spike taken out
    sampled: Flag  # it is a laboratory's, or comes as seldom as one
    alone: Flag  # nothing is about to confirm the latest value
    detection_limit: Float  # as stated
    zero_below: Float  # many write 0 instead: the least value that it has lately fallen to 0 from
    dipped_at: Time = NEVER  # when it last lost much of a lasting level at once
    dipped_from: Float
    noise: Float  # the standard deviation of one value
    changed_at: Time = NEVER
    changes: Int
    usually_still: Float  # for this long
    trouble: Code
    troubled_since: Time


class Bucket(Record):
    """The mean of some consecutive readings."""

    time: Time
    weight: Float
    level: Float


class GasHistory(Record):
    """Of one gas, oldest first and without the latest reading. The older a bucket, the more readings it holds."""

    count: Int
    buckets: Annotated[Array[Bucket], N_BUCKETS]
    watched_for: Float
    drift: Annotated[Array[Float], N_DRIFTS]  # the variance of harmless movement over each span


class Drop(Record):
    """The latest time that the oil lost much of its gas, or seemed to."""

    time: Time = NEVER
    declared: Flag  # by a person, as degassing
    deep: Flag  # so little was left that the monitor may have lost the oil
    in_doubt: Flag  # and none has come back since
    before: PerGas
    lowest: PerGas


class DetectorState(Record):
    """What has been learned. It is a cache: if it is lost, or its layout changes, the history rebuilds it."""

    heard_at: Time = NEVER  # the latest reading, whatever it had
    time: Time = NEVER  # of the latest measurement of a key gas
    doubted_at: Time = NEVER  # the latest reading whose time was in doubt
    sampled: Flag  # the latest measurement was a sample
    column: Int  # of the IEEE tables
    o2: Float
    n2: Float
    channels: Annotated[Array[Channel], N_CHANNELS]
    histories: Annotated[Array[GasHistory], N_GASES]
    drop: Drop


class Episode(Record):
    """A period of gassing."""

    state: Code
    severity: Code
    rule: Code  # behind the latest call
    lead: Code  # the gas that met that rule
    fault: Code  # its place in `naming.NAMES`
    acetylene: Flag  # people have been told of it
    called_at: Time = NEVER
    onset: Time
    baseline: PerGas
    told: PerKeyGas = math.nan  # type: ignore[assignment]  # the levels at the latest call, or when first seen
    named_at_size: Float
    peak: PerKeyGas
    advanced_at: Time
    quiet_for: Float  # the part of the time since then that sound readings cover
    creeps: Flag  # its latest advance took longer than any emergency
    fallen_for: Float
    pace: PerKeyGas = math.inf  # type: ignore[assignment]  # the most ppm a second that people know of
    pace_from: Time  # the start of the gassing that it is the mean of
    pace_settles: Time
    known_at: Annotated[Array[Time], N_KEY_GASES]  # that pace holds from this time,
    known: PerKeyGas  # and this level
    ended_at: Time = NEVER  # of the episode before
    accepted: PerKeyGas  # the levels at which that one ended


class AlarmCondition(Record):
    """A standing cause for alarm: one quantity's level, or the instrument's own trouble."""

    severity: Code
    calm_for: Float
    called_at: Time = NEVER
    told: Float


class Standing(Record):
    """What people have been told. It is durable, and saved by the names of its fields."""

    watched_since: Time = math.inf
    started_at: Time = math.inf  # when the monitor began to warm up
    episode: Episode
    confirmed: Episode  # what to go back to, while the episode rests on one reading
    levels: Annotated[Array[AlarmCondition], N_GASES]
    sensor: AlarmCondition
    troubles: Int  # a bit for each sort that `sensor` has told of


class Rise(Record):
    """What `measure` finds for one gas over one span."""

    measured: Flag
    earliest: Time  # of the readings behind `start`
    since: Time
    elapsed: Float
    start: Float
    confirmed: Float  # the rise that more than one reading vouches for
    latest: Float  # that of the latest reading alone
    error: Float  # more than noise and drift would add to `confirmed` in years
    latest_error: Float


class Allowance(Record):
    """What `explain` allows of one rise."""

    ppm: Float
    reason: Code


class SpanRises(Record):
    notable: Flag  # some key gas has risen enough to be worth explaining and grading
    rises: Annotated[Array[Rise], N_GASES]
    allowances: Annotated[Array[Allowance], N_GASES]


class Cause(Record):
    """A rule that is met."""

    severity: Code
    rule: Code
    span: Int
    gas: Int


class Grade(Record):
    """What `grade` finds."""

    confirmed: Cause  # the worst, over the shortest span that shows it
    latest: Cause  # likewise, if the latest reading is believed
    acetylene: Cause  # a rule for a warning that acetylene meets by itself
    soonest: Annotated[Array[Float], WARNING + 1]  # the shortest time over which each severity is confirmed


class Totals(Record):
    """Running sums over a history, from which the mean of any stretch takes one subtraction."""

    weight: Time
    moment: Time
    level: Time


class Scratch(Record):
    """What is worked out from one reading. It is not saved."""

    lab: Flag  # the readings are a laboratory's
    time: Time
    any_alone: Flag  # some key gas has no second reading coming
    allowed: PerKeyGas  # of the span that is being graded
    bridges_gaps: Flag  # in that grading, a rise across a gap may count as sudden
    reason: Cause  # for the call that is being weighed
    confirmed_severity: Code  # the episode's, without what rested on one reading
    watched: Float  # the time for which this reading is evidence
    undated: Flag  # a sample whose time is in doubt may be years old, so it can raise an alarm and clear none
    fresh: Annotated[Array[Flag], N_CHANNELS]  # it has a new measurement
    totals: Annotated[Array[Totals], N_BUCKETS + 1]
    spans: Annotated[Array[SpanRises], N_SPANS]
    grade: Grade
    beyond_known: Grade  # of the gas that has come faster than people know
    announced: Episode  # as it was before this reading
    quantities: Int  # a bit for each that the rows have had, since the kernel was called
    news: Int
    calls: Int  # those bits of `news` that are to annunciate, though the severity may be the same
    why: Code  # for the episode
    cause: Cause  # of its call
