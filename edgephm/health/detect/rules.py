"""Every figure that the detector goes by: the rules for rises and for levels, and the tuned constants."""

import math
from functools import lru_cache
from typing import Annotated, Final, Literal, NamedTuple

import numpy as np

from edgephm.config.alarms import AlarmSettings
from edgephm.config.asset import Asset, Nameplate
from edgephm.diagnosis.levels import CLEARLY_TYPICAL, gas_levels
from edgephm.diagnosis.limits import CHANGE, HIGH, LIMITED_GASES, LONG_RATE, TYPICAL, limit_table
from edgephm.health.detect.layout import Array, Code, Flag, Float, Record, Time, allocate, fill
from edgephm.health.detect.state import PerGas, PerKeyGas
from edgephm.reading import C2H2, C2H4, C2H6, CH4, CO, CO2, H2, INDEX, LAB_ACCURACY, N_GASES, N_KEY_GASES, Instrument
from edgephm.records.event import ADVISORY, CRITICAL, NONE, WARNING
from edgephm.times import DAY, YEAR

NO: Final = math.inf  # the gas plays no part
ANY: Final = math.inf


class RiseRule(NamedTuple):
    """Met when the key gases have risen by so much, within so long. Gases that each fall short add up as squares."""

    name: str
    within: float
    ppm: tuple[float, ...] | Literal["Table 3", "Table 4"]
    share: float  # of its level, that a gas must gain besides
    confirmed: int  # the severity once a second reading bears it out
    one_reading: int
    one_sample: int  # with none, the rule is too fine for samples
    longest_gap: float = ANY  # across a longer one, nobody can say that the gas came within that time
    with_one_of: tuple[float, ...] = (0.0,) * N_KEY_GASES
    samples_only: bool = False


# fmt: off
RISE_RULES: Final = (
    #        name            within     H2    CH4  C2H6  C2H4  C2H2  share confirmed one reading, one sample
    RiseRule("arc",          DAY,      (NO,   NO,  NO,   NO,   10),  0.2,  CRITICAL, CRITICAL, CRITICAL,
             with_one_of=(10, NO, NO, 20, NO)),
    RiseRule("flashover",    DAY,      (NO,   NO,  NO,   NO,   3),   0.1,  CRITICAL, WARNING,  WARNING, 16 * DAY),
    RiseRule("hot metal",    DAY,      (NO,   NO,  NO,   20,   NO),  0.1,  CRITICAL, WARNING,  WARNING, 16 * DAY,
             with_one_of=(40, 20, NO, NO, NO)),
    RiseRule("large",        16 * DAY, (1000, NO,  NO,   200,  10),  0.05, CRITICAL, NONE,     WARNING),
    RiseRule("fast",         8 * DAY,  (5.5,  10,  15,   1.7,  1.2), 0.06, WARNING,  NONE,     NONE,    16 * DAY,
             with_one_of=(3, NO, NO, 1, 0.6)),
    RiseRule("steady",       16 * DAY, (20,   40,  40,   4,    1.5), 0.06, WARNING,  NONE,     NONE,    30 * DAY),
    RiseRule("far",          YEAR,     (125,  NO,  NO,   16,   1.5), 0.1,  WARNING,  NONE,     ADVISORY),
    RiseRule("sample jump",  YEAR,     (125,  NO,  NO,   50,   3),   0.1,  WARNING,  NONE,     WARNING,
             samples_only=True),
    RiseRule("slow",         YEAR,     "Table 3",                    0.04, ADVISORY, NONE,     ADVISORY),
    RiseRule("sample trend", 2 * YEAR, "Table 4",                    0.0,  ADVISORY, NONE,     ADVISORY,
             samples_only=True),
)
MIN_RISE: Final =                      (5.5,  3,   3,    2,    1.2,  20, 200)  # that is worth a mention; then CO, CO2
EXTREME: Final =                       (1800, NO,  NO,   500,  35)             # a level that is critical
BACKSTOP: Final = {WARNING:            (500,  500, NO,   100,  10),            # above what people were last told
                   CRITICAL:           (NO,   NO,  NO,   500,  35)}
# fmt: on


class Tuning(Record):
    """The constants that were chosen by trial. `python -m benchmarks.ablation` shows what each is for."""

    # Five gases are tested over many spans thousands of times a year, so a rise must be far out to count.
    noises: Float = 6.0
    drifts: Float = 5.0
    lab_accuracy: Float = LAB_ACCURACY
    first_noise: Float = 0.02  # of the first value, until readings say better
    most_noise: Float = 0.1  # of its level, beside two minimum rises: no monitor teaches the detector to ignore more
    noise_unsure_for: Float = 6  # readings; a few can look quiet by chance
    noise_memory: Float = 100  # readings, which give it to about a tenth
    outlier: Float = 3.0  # noises; a larger curvature is an event, and teaches no more than this
    drift_memory: Float = 30 * DAY  # several weekly cycles, and less than a season
    usual_fall: Float = 0.06  # of its level, beside a minimum rise; a greater fall is a step or a dip, and no drift
    most_drift: Float = 0.5  # of its level,
    most_drift_rises: Float = 4.0  # beside so many minimum rises: however wild its past, a greater rise counts
    first_drift: Float = 2.5  # noises, assumed until the daily cycle is known,
    drift_learned_in: Float = 5 * DAY  # which takes a few of them

    repeat_stands: Float = 2.0  # cycles, after which a value that is only repeated is all there will be
    plentiful: Float = 4.0  # minimum rises; a gas that is this high cannot vanish, and can show a drop
    frozen_after: Float = 2 * DAY  # at the least: a coarse sensor stands still for most of a daily cycle
    all_frozen_stills: Float = 4.0  # several gases, each in tenths of a ppm, are never all still for long
    lively: Float = 20  # changes, after which it is known how long a gas stands still
    frozen_stills: Float = 24.0  # times the longest that a gas usually stands still
    blind_warning: Float = DAY  # a shorter period is a service visit, or a monitor's own calibration
    calm_to_clear: Float = DAY  # a whole load cycle
    calm_to_trust: Float = DAY / 2  # of sound values, before a `sensor` alarm is lowered
    hysteresis: Float = 0.85  # a monitor's accuracy, so that a level at its limit raises once

    dropped_to: Float = 0.6  # of CO and CO2, at the most, after degassing; no season takes as much
    drop_takes: Float = 5 * DAY  # to treat the oil of a large transformer
    fade_takes: Float = 45 * DAY  # for a monitor that slowly loses the oil; less than a season
    came_back: Float = 1.25  # times their lowest, which shows that the monitor does see oil
    collapsed_to: Float = 0.2  # below this, a monitor that has lost the oil looks the same
    collapse_warning: Float = 30 * DAY  # paper gives gas back sooner than this
    return_slack: Float = 2.0  # fault gases come back up to this much sooner than CO and CO2
    rebound_share: Float = 0.75  # of what a declared degassing removed: the paper holds less than the oil did
    rebound_lasts: Float = 90 * DAY  # until paper and oil are in balance again
    dip_lasts: Float = 3 * DAY  # a long weekend
    dip_noises: Float = 3.0  # a lesser fall is no dip
    level_lasts: Float = 10 * DAY  # a fall from a level that was briefer is the end of an excursion, and no dip
    most_gain: Float = 0.5  # by seasons or calibration
    season_shows: Float = 10 * DAY  # seasons move gases unequally; a quicker gain must be shared by all
    warm_up: Float = 2 * DAY  # for a membrane or a headspace to reach the oil's level
    unwitnessed_warm_up: Float = 6.0  # minimum rises, where no CO or CO2 can show one

    faster: Float = 1.4  # times the known pace: a working week's pace is as much above its mean
    advance_share: Float = 0.04  # of its level: noise grows with that, and is learned only once the rise is over
    side_gas_share: Float = 0.15  # of its peak, by which a gas that does not lead may drift
    emergency_within: Float = 30 * DAY  # a fault that takes longer to advance is no reason to switch out
    lull: Float = 7 * DAY  # longer than a weekend or a holiday
    least_patience: Float = 30 * DAY  # a fault that needs load may wait weeks for it,
    most_patience: Float = 90 * DAY  # but an alarm that never ends is ignored
    fallen_to: Float = 0.25  # of the rise; a fault's gas does not leave the oil so far by itself
    first_look: Float = 7 * DAY  # until then, high gas may as well be new as old
    co_surge: Float = 0.3  # of its level, within a month, which no season gives
    rename_growth: Float = 1.4  # more new gas than this may have another name


class Rule(Record):
    """A RiseRule, as one transformer's settings and one column of the IEEE tables make it."""

    within: Float
    longest_gap: Float
    share: Float
    confirmed: Code
    one_reading: Code
    one_sample: Code
    samples_only: Flag
    ppm: PerKeyGas
    with_one_of: PerKeyGas


class LevelLimits(Record):
    advisory: PerGas
    warning: PerGas
    critical: PerGas
    first_look: PerGas  # a warning, while it is too early to tell whether the gas is old or new
    sample: PerGas  # an advisory for a sample: where `diagnose` may name a fault


class Column(Record):
    """The limits that depend on O2/N2 and age."""

    typical: PerGas
    high: PerGas
    co_change: Float
    levels: LevelLimits
    rules: Annotated[Array[Rule], len(RISE_RULES)]


class Thresholds(Record):
    tuning: Tuning
    built: Time
    sealed: Flag
    caution: Float  # what the settings make of errors
    min_rise: PerGas
    accuracy: PerGas  # the monitor's, where it states one
    backstop_warning: PerKeyGas
    backstop_critical: PerKeyGas
    columns: Annotated[Array[Column], len(limit_table(Asset()))]


_SHARED_OIL: Final = 10.0  # times the acetylene: a tap changer makes it whenever it switches
_FAR_ABOVE: Final = 2.0  # times Table 2
_FIRST_LOOK_MILD_GASES: Final = 1000.0  # of CH4 or C2H6; IEEE C57.104 gives it as an example of an extreme result
_ASSET_FIELDS: Final = Asset.model_fields.keys() - Nameplate.model_fields.keys() - {"thermal", "insulation"}


def thresholds_for(settings: AlarmSettings, asset: Asset, instrument: Instrument) -> Array[Thresholds]:
    """Most of a fleet's transformers have the same, and share them."""
    of_asset = asset.model_dump_json(include=_ASSET_FIELDS)
    return _thresholds(settings.model_dump_json(exclude={"interval"}), of_asset, tuple(instrument.accuracy.items()))


@lru_cache(maxsize=32)
def _thresholds(
    of_alarms: str, of_asset: str, accuracy: tuple[tuple[str, tuple[float, float]], ...]
) -> Array[Thresholds]:
    settings, asset = AlarmSettings.model_validate_json(of_alarms), Asset.model_validate_json(of_asset)
    instrument = Instrument(accuracy=dict(accuracy))
    table = limit_table(asset)
    leeway = np.ones(N_KEY_GASES)
    leeway[C2H2] = _SHARED_OIL if asset.tap_changer_shares_oil else 1.0
    thresholds = allocate(Thresholds)
    fields = {
        "built": asset.built or math.nan,
        "sealed": bool(asset.sealed),
        "caution": settings.sensitivity**-0.5,
        "min_rise": np.multiply(MIN_RISE, [*leeway, 1, 1]) / settings.sensitivity,
        "accuracy": [instrument.accuracy.get(gas, (0.0, 0.0))[0] for gas in LIMITED_GASES],
        "backstop_warning": BACKSTOP[WARNING] * leeway,
        "backstop_critical": BACKSTOP[CRITICAL] * leeway,
        "columns": {
            "typical": table[:, TYPICAL],
            "high": table[:, HIGH],
            "co_change": table[:, CHANGE, CO],
            "levels": _level_limits(settings, asset, instrument, leeway),
            "rules": [_rule(rule, table, leeway, settings.sensitivity) for rule in RISE_RULES],
        },
    }
    fill(thresholds, fields)
    return thresholds


def _rule(rule: RiseRule, table: np.ndarray, leeway: np.ndarray, sensitivity: float) -> dict[str, object]:
    ppm, min_rise = np.array(rule.ppm), np.array(MIN_RISE[:N_KEY_GASES])
    if rule.ppm == "Table 3":  # whose "any increase" of C2H2 no instrument can honour; C2H4 means hot metal
        ppm = np.maximum(table[:, CHANGE, :N_KEY_GASES] * (1, 1, 1, 0.25, 1), min_rise)
    elif rule.ppm == "Table 4":
        ppm = np.maximum(table[:, LONG_RATE, :N_KEY_GASES] * rule.within / YEAR, min_rise * (2, 2, 2, 2, 0.8))
    # No setting hides the rules that are critical across any gap.
    scale = 1.0 if rule.confirmed == CRITICAL and rule.longest_gap == ANY else 1 / sensitivity
    scaled = {"ppm": ppm * leeway * scale, "share": rule.share * scale}
    return rule._asdict() | scaled | {"with_one_of": np.multiply(rule.with_one_of, scale)}


def _level_limits(
    settings: AlarmSettings, asset: Asset, instrument: Instrument, leeway: np.ndarray
) -> dict[str, np.ndarray]:
    high, gate = limit_table(asset)[:, HIGH], gas_levels(asset, instrument)
    advisory, warning, critical, first_look, sample = np.full((5, len(high), N_GASES), NO)
    advisory[:] = high
    if not asset.tap_changer_shares_oil:
        warning[:, C2H2] = high[:, C2H2]
    warning[:, [CO, CO2]] = _FAR_ABOVE * high[:, [CO, CO2]]
    critical[:, :N_KEY_GASES] = np.maximum(EXTREME * leeway, _FAR_ABOVE * high[:, :N_KEY_GASES])
    for gas, ppm in settings.extreme.items():
        critical[:, INDEX[gas]] = ppm
    first_look[:, [H2, C2H4]] = _FAR_ABOVE * high[:, [H2, C2H4]]
    first_look[:, [CH4, C2H6]] = np.maximum(_FIRST_LOOK_MILD_GASES, _FAR_ABOVE * high[:, [CH4, C2H6]])
    sample[:, :N_KEY_GASES] = gate[:, CLEARLY_TYPICAL, :N_KEY_GASES]
    return {"advisory": advisory, "warning": warning, "critical": critical, "first_look": first_look, "sample": sample}
