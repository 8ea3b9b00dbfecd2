"""The `moisture` alarm. Oil fails by how near it is to saturation, and hot oil holds far more water than cold."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Annotated, Final, Self

from edgephm.config.alarms import WaterLimits
from edgephm.config.asset import Fluid
from edgephm.config.thermal import InsulationSettings
from edgephm.health.assess.assessor import Assessor, AssessorConfig, Period, Rows, bits, known, severity_of
from edgephm.health.assess.gauge import (
    DOUBT,
    Gauge,
    LastJudged,
    Pair,
    grade_above,
    is_current,
    is_gone,
    is_in_doubt,
    is_repeating,
    judge,
    stands_alone,
    take_temperature,
    take_value,
)
from edgephm.health.detect import codes
from edgephm.health.detect.layout import Array, Flag, Float, Record, Time, allocate, fill, inner
from edgephm.health.detect.state import NEVER, AlarmCondition
from edgephm.health.lifecycle import Finding
from edgephm.health.wording import ppm, sentences
from edgephm.jit import kernel
from edgephm.reading import OIL_TEMP, WATER, WATER_RS
from edgephm.records.assessment import Moisture
from edgephm.records.event import ADVISORY, NONE, WARNING
from edgephm.times import DAY, as_datetime

PPM_LIMITS: Final[dict[Fluid, tuple[float, float]]] = {  # advisory, warning
    "mineral": (20, 30),
    "soybean-ester": (200, 300),
    "sunflower-ester": (200, 300),
    "synthetic-ester": (400, 600),
    "silicone": (70, 100),
}
SATURATION: Final[dict[Fluid, tuple[float, float]]] = {  # a and b
    "mineral": (7.0895, 1567),
    "soybean-ester": (5.3318, 684),
    "sunflower-ester": (5.3318, 684),
    "synthetic-ester": (5.6614, 695.74),
}
_KELVIN: Final = 273.15
_EQUILIBRIUM: Final = 7 * DAY  # over which oil and paper are taken to be in balance,
_WARM: Final = 40.0  # °C, if the oil is this warm
_MOST_IN_PAPER: Final = 10.0  # percent; the formula for bubbles fails beyond
_COOL: Final = 20.0  # °C; heat excuses no more water than the oil could hold at this
_INCREDIBLE: Final = 10_000  # ppm, more than any of these fluids dissolves
_HYSTERESIS: Final = 0.85  # a monitor's accuracy
_ADVICE: Final = {
    ADVISORY: "Check the breather, and have the next sample tested for water and breakdown voltage.",
    WARNING: "Avoid overload. Check the breather and seals, and test water and breakdown voltage within a week.",
}


class WaterThresholds(Record):
    lab: Flag
    a: Time
    b: Time
    ppm: Pair
    ppm_is_stated: Flag  # by the owner, so it holds at any temperature
    rs: Pair
    in_paper: Pair


class WaterMeasurement(Record):
    time: Time = NEVER
    water: Float = math.nan
    oil_temp: Float = math.nan
    rs: Float = math.nan
    by_probe: Flag
    in_paper: Float = math.nan


class WaterStanding(Record):
    wet: AlarmCondition
    sample: WaterMeasurement  # the latest, which may outlast its reading


class WaterState(Record):
    gauges: Annotated[Array[Gauge], 3]
    doubted: Flag
    watch: LastJudged
    latest: WaterMeasurement
    water_with_temp: Float  # the last that had one
    averaged_at: Time = NEVER
    averaged_for: Float
    mean_rs: Float
    mean_temp: Float


_PPM, _PROBE, _OIL = range(3)  # the gauges


def saturation(a: float, b: float, celsius: float) -> float:
    """Return the most ppm of water that the oil can hold."""
    return math.pow(10.0, a - b / (celsius + _KELVIN))


def rs_if_cooled(b: float, rs: float, celsius: float, cooled_to: float) -> float:
    """Return the percent of saturation, were the same water to stay in the oil."""
    return rs * math.pow(10.0, b / (cooled_to + _KELVIN) - b / (celsius + _KELVIN))


def water_in_paper(rs: float, celsius: float) -> float:
    """Return the percent by weight that is in balance with the oil, by Fessler's isotherm."""
    kelvin = celsius + _KELVIN
    atmospheres = rs / 100 * math.exp(9.3876 - 3826.36 / (kelvin - 45.47)) / 0.101325
    return 2.173e-5 * math.pow(atmospheres, 0.6685) * math.exp(4725.6 / kelvin)


def bubbling_temperature(in_paper: float, torr: float, gas_content: float) -> float:
    """By Oommen's formula."""
    dry_of_gas = 6996.7 / (22.454 + 1.4495 * math.log(in_paper) - math.log(torr)) - 273
    return dry_of_gas - math.exp(0.473 * in_paper) * math.pow(gas_content / 30, 1.585)


_saturation, _rs_if_cooled, _water_in_paper = inner(saturation), inner(rs_if_cooled), inner(water_in_paper)


@kernel()
def follow_water(
    standings: Array[WaterStanding], states: Array[WaterState], limits: Array[WaterThresholds], rows: Rows, start: int
) -> tuple[int, int]:
    standing, state = standings[0], states[0]
    for index in range(start, len(rows)):
        row, news = rows[index], 0
        if _measure_sample(state, limits[0], row) if limits[0].lab else _measure(state, limits[0], row):
            news = _judge(standing, state, limits[0], row)
        if is_in_doubt(state.gauges[_PROBE]) != state.doubted:
            news, state.doubted = news | DOUBT, not state.doubted
        if news:
            return index + 1, news
    return len(rows), 0


@inner
def _measure_sample(state: WaterState, limits: WaterThresholds, row: Rows) -> bool:
    """A sample has only its own temperature. Files have 0 for what was not measured."""
    time, water = row[codes.TIME], abs(row[codes.FIRST_VALUE + WATER])
    rs, oil = row[codes.FIRST_VALUE + WATER_RS], row[codes.FIRST_VALUE + OIL_TEMP]
    if not (water > 0 or rs > 0) or time < state.latest.time:
        return False
    if oil != 0 and not math.isnan(oil):
        state.gauges[_OIL].value = oil
    _note(state.latest, limits, time, water or math.nan, rs or math.nan, oil or math.nan)
    return True


@inner
def _measure(state: WaterState, limits: WaterThresholds, row: Rows) -> bool:
    time, invalid = row[codes.TIME], int(row[codes.INVALID_BITS])
    water, probe, oil = state.gauges[_PPM], state.gauges[_PROBE], state.gauges[_OIL]
    take_temperature(oil, time, row[codes.FIRST_VALUE + OIL_TEMP], invalid >> OIL_TEMP & 1)
    has_water = take_value(water, time, abs(row[codes.FIRST_VALUE + WATER]), invalid >> WATER & 1, math.inf, False)
    has_probe = take_value(probe, time, row[codes.FIRST_VALUE + WATER_RS], invalid >> WATER_RS & 1, math.inf, False)
    has_oil = is_current(oil, time) and not oil.trouble
    if not has_probe and (not has_water or is_current(probe, time)):
        return False
    if is_repeating(probe if has_probe else water):
        return False
    if has_oil:
        state.water_with_temp = water.value
    awaits_oil = not (has_probe or has_oil or limits.ppm_is_stated or math.isnan(limits.a) or is_gone(oil, time))
    if awaits_oil and water.value < 2 * state.water_with_temp:
        return False  # a level in ppm would take dry, hot oil for wet
    level, rs = water.value if is_current(water, time) else math.nan, probe.value if has_probe else math.nan
    _note(state.latest, limits, max(time, state.latest.time), level, rs, oil.value if has_oil else math.nan)
    _average(state)
    return True


@inner
def _note(
    latest: WaterMeasurement, limits: WaterThresholds, time: float, water: float, rs: float, oil_temp: float
) -> None:
    latest.time, latest.water, latest.oil_temp, latest.by_probe = time, water, oil_temp, not math.isnan(rs)
    latest.rs = rs if latest.by_probe else 100 * water / _saturation(limits.a, limits.b, oil_temp)
    latest.in_paper = math.nan


@inner
def _average(state: WaterState) -> None:
    latest = state.latest
    if math.isnan(latest.rs + latest.oil_temp):
        return
    elapsed, state.averaged_at = latest.time - state.averaged_at, latest.time
    if elapsed > _EQUILIBRIUM:
        state.averaged_for, state.mean_rs, state.mean_temp = 0.0, latest.rs, latest.oil_temp
    elif elapsed > 0:
        state.averaged_for = min(state.averaged_for + min(elapsed, DAY), _EQUILIBRIUM)
        share = min(elapsed, DAY) / state.averaged_for
        state.mean_rs += share * (min(latest.rs, 2 * state.mean_rs + 1) - state.mean_rs)  # no spike soaks the paper
        state.mean_temp += share * (latest.oil_temp - state.mean_temp)
    if state.averaged_for >= _EQUILIBRIUM and state.mean_temp >= _WARM:
        latest.in_paper = _water_in_paper(state.mean_rs, state.mean_temp)


@inner
def _judge(standing: WaterStanding, state: WaterState, limits: WaterThresholds, row: Rows) -> int:
    latest, condition = state.latest, standing.wet
    alone = stands_alone(state.watch, latest.time, limits.lab)
    grade, holds = _grade(latest, limits, 1.0), _grade(latest, limits, _HYSTERESIS)
    may_clear = not row[codes.CLEARS_NOTHING]
    if math.isnan(latest.rs):  # it may be as wet as ever, at the temperature that it last had
        rs = 100 * latest.water / _saturation(limits.a, limits.b, state.gauges[_OIL].value)
        may_clear &= grade_above(rs, limits.rs) < condition.severity
    if limits.lab:
        standing.sample = latest
    news = judge(condition, state.watch, latest.time, grade, holds, alone, may_clear)
    if news:
        condition.told = latest.water if math.isnan(latest.rs) else latest.rs
    return news


@inner
def _grade(latest: WaterMeasurement, limits: WaterThresholds, margin: float) -> int:
    if limits.ppm_is_stated or math.isnan(latest.rs):
        by_ppm = grade_above(latest.water / margin, limits.ppm)
    else:
        by_ppm = ADVISORY if _rs_if_cooled(limits.b, latest.rs, latest.oil_temp, _COOL) > 100 * margin else NONE
    return max(
        by_ppm, grade_above(latest.rs / margin, limits.rs), grade_above(latest.in_paper / margin, limits.in_paper)
    )


@lru_cache(maxsize=32)
def _thresholds(
    lab: bool,
    fluid: Fluid,
    insulation: InsulationSettings,
    water: WaterLimits | None,
    rs: WaterLimits,
    in_paper: WaterLimits,
) -> Array[WaterThresholds]:
    stated = insulation.saturation
    a, b = (stated.a, stated.b) if stated else SATURATION.get(fluid, (math.nan, math.nan))
    limits = allocate(WaterThresholds)
    by_ppm = {"ppm": water.pair if water else PPM_LIMITS[fluid], "ppm_is_stated": bool(water)}
    fill(limits, by_ppm | {"lab": lab, "a": a, "b": b, "rs": rs.pair, "in_paper": in_paper.pair})
    return limits


class WaterAssessor(Assessor[WaterStanding, WaterState, WaterThresholds]):
    kind = "moisture"
    records = WaterStanding, WaterState
    needs = reads = bits("water", "water_rs", "oil_temp")
    gauges = "probe"

    @staticmethod
    def limits_for(config: AssessorConfig) -> Array[WaterThresholds]:
        asset, settings = config.asset, config.settings
        stated = settings.water, settings.water_rs, settings.water_in_paper
        return _thresholds(config.origin == "lab", asset.fluid, asset.insulation, *stated)

    def advance(self, rows: Rows, start: int) -> tuple[int, int]:
        return follow_water(self._standings, self._states, self._limits, rows, start)

    @property
    def conditions(self) -> Sequence[AlarmCondition]:
        return (self.standing.wet,)

    @property
    def latest(self) -> WaterMeasurement:
        return self.standing.sample if self.limits.lab else self.state.latest

    def doubted(self) -> int:
        return bits("water_rs") if self.state.doubted else 0

    def treat(self) -> None:
        """Degassing dries the oil, and the next sample may be a year away."""
        if self.limits.lab:
            self.standing.wet.severity = NONE

    def take_over(self, other: Self) -> None:
        """A later sample is evidence, by whichever route it came."""
        if self.standing.sample.time <= max(other.standing.sample.time, other.standing.wet.called_at):
            self.standing.wet = other.standing.wet

    def remember(self, other: Self, corrected: Period) -> None:
        sample = other.standing.sample
        if sample.time > self.standing.sample.time and not corrected[0] <= sample.time <= corrected[1]:
            self.standing.sample = sample

    def finding(self) -> Finding | None:
        latest, limits, grade, origin = self.latest, self.limits, self.standing.wet.severity, self.config.origin
        if not grade:
            ending = sentences("Water is back under its limit.", None if math.isnan(latest.rs) else self._present())
            return Finding(latest.time, "moisture", origin, None, ending)
        if latest.time == NEVER:
            return None
        present, in_paper = self._present(), None
        if latest.water > _INCREDIBLE:
            present += " No oil dissolves so much: it is free water, or a slip in the figure."
        elif latest.rs < 100 < rs_if_cooled(limits.b, latest.rs, latest.oil_temp, _COOL):
            present += f" Some would be free water if the oil cooled to {_COOL:g} °C."
        if not math.isnan(latest.in_paper):
            in_paper = (
                f"The paper holds about {latest.in_paper:.1f}% of water{_passed(latest.in_paper, limits.in_paper, '%')}"
                f", and could bubble at a hot spot of {self._bubbling_temp():.0f} °C."
            )
        parts = (in_paper, present) if latest.in_paper > limits.in_paper[0] else (present, in_paper)
        message = sentences(*parts, "Wet oil insulates less well.")
        return Finding(latest.time, "moisture", origin, severity_of(grade), message, _ADVICE[grade])

    def _present(self) -> str:
        latest, limits = self.latest, self.limits
        counts = limits.ppm_is_stated or math.isnan(latest.rs)
        at = "" if math.isnan(latest.oil_temp) else f" at {latest.oil_temp:.0f} °C"
        rs = f"The oil is {latest.rs:.0f}% saturated with water{at}{_passed(latest.rs, limits.rs, '%')}."
        level = f"Water is {ppm(latest.water)} ppm{_passed(latest.water, limits.ppm) if counts else ''}."
        return sentences(None if math.isnan(latest.rs) else rs, None if math.isnan(latest.water) else level)

    def evidence(self) -> dict[str, object]:
        figures = {name: known(getattr(self.latest, name)) for name in ("water", "oil_temp", "rs", "in_paper")}
        limits = {name: list(getattr(self.limits, name)) for name in ("ppm", "rs", "in_paper")}
        return {name: value for name, value in figures.items() if value is not None} | {"limits": limits}

    def _bubbling_temp(self) -> float:
        insulation = self.config.asset.insulation
        in_paper = min(self.latest.in_paper, _MOST_IN_PAPER)
        return bubbling_temperature(in_paper, insulation.pressure, insulation.gas_content) if in_paper > 0 else math.nan

    def moisture(self, lead: float, ambient: float) -> Moisture | None:
        """`lead` is how far judged times are ahead of the gateway's clock."""
        latest, limits = self.latest, self.limits
        if latest.time == NEVER:
            return None
        cooled_to = min(self.config.asset.insulation.cooled_to, latest.oil_temp, ambient)  # passes over NaN
        if_cooled = known(rs_if_cooled(limits.b, latest.rs, latest.oil_temp, cooled_to))
        return Moisture(
            time=as_datetime(latest.time - lead),
            rs=known(latest.rs),
            rests_on=None if math.isnan(latest.rs) else "probe" if latest.by_probe else "water and oil temperature",
            water=known(latest.water),
            oil_temp=known(latest.oil_temp),
            rs_if_cooled=if_cooled,
            cooled_to=None if if_cooled is None else round(cooled_to, 1),
            water_in_paper=known(latest.in_paper),
            bubbling_temp=known(self._bubbling_temp(), 0),
        )


def _passed(value: float, limits: Pair, unit: str = "") -> str:
    passed = [limit for limit in limits if value > limit]
    return f" (limit {passed[-1]:g}{unit})" if passed else ""
