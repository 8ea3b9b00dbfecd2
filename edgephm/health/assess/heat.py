"""The `thermal` alarm and the thermal state, in words and records."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Final, Self

from edgephm.health.assess import life
from edgephm.health.assess.assessor import Assessor, AssessorConfig, Period, Rows, bits, known, severity_of
from edgephm.health.assess.cooling import LEARNS_FOR, CoolingModel, CoolingState
from edgephm.health.assess.guide import Guide, StartingPoint, guide_for, most_load, rate_of_ageing
from edgephm.health.assess.temperatures import (
    BY_AIR,
    BY_OIL,
    BY_WINDING,
    FOR_COOLING,
    GAUGED,
    OIL,
    HeatStanding,
    HeatState,
    follow_heat,
)
from edgephm.health.detect.layout import Array, allocate, view
from edgephm.health.detect.state import NEVER, AlarmCondition
from edgephm.health.lifecycle import Finding
from edgephm.health.wording import listed, sentences
from edgephm.reading import QUANTITIES
from edgephm.records import assessment
from edgephm.records.assessment import Capability, HeatBasis, PaperLife, Thermal
from edgephm.records.event import ADVISORY, CRITICAL, WARNING
from edgephm.times import DAY, HOUR, as_datetime

_BASES: Final[dict[int, HeatBasis]] = {
    BY_WINDING: "winding temperature",
    BY_OIL: "top oil and load",
    BY_AIR: "load and ambient",
}
_ADVICE: Final = {
    ADVISORY: "Check the load against the rating, the thermometers, and that the `thermal` settings are complete.",
    WARNING: "Check that all fans and pumps are running, and reduce the load.",
    CRITICAL: "Call the responsible engineer and reduce the load now. Check that all fans and pumps are running.",
}
_COOLED_ADVICE: Final = "Find out why it ran hot, and avoid a repeat."
_COOLING_ADVICE: Final = "Check the fans, pumps, radiator valves and oil level within a day, and avoid overload."
_ENDING: Final = "Temperatures are back to normal."
_UNSURE: Final = "The gauges cannot show that it has cooled."
_GAUGE_NAMES: Final = tuple(QUANTITIES[index] for index in GAUGED)
_WORTH_RECALLING: Final = 5.0  # K
_guide_for = lru_cache(maxsize=32)(guide_for)


class HeatAssessor(Assessor[HeatStanding, HeatState, Guide]):
    kind = "thermal"
    origins = ("monitor",)  # a sample's temperature is not the top oil's
    records = HeatStanding, HeatState
    needs = reads = bits("oil_temp", "load", "ambient_temp", "winding_temp")
    gauges = "thermometers"
    columns = 3

    @staticmethod
    def limits_for(config: AssessorConfig) -> Array[Guide]:
        unit_unknown = sum(1 << place for place, name in enumerate(_GAUGE_NAMES) if name in config.assumed_units)
        return _guide_for(config.asset.thermal, unit_unknown)

    def advance(self, rows: Rows, start: int) -> tuple[int, int]:
        return follow_heat(self._standings, self._states, self._limits, rows, start)

    @property
    def conditions(self) -> Sequence[AlarmCondition]:
        return self.standing.temperature, self.standing.cooling

    def doubted(self) -> int:
        return self.state.doubted

    def close_day(self) -> None:
        standing = self.standing
        self.table = self._ledger()
        standing.day, standing.used, standing.covered = int(standing.aged_at // DAY), 0.0, 0.0

    def _ledger(self) -> life.Ledger:
        standing = self.standing
        return (
            life.entered(self.table, standing.day, standing.used, standing.covered) if standing.covered else self.table
        )

    def accept_cooling(self, time: float) -> None:
        """Take the cooling as it is from a time on for normal."""
        self.standing.past, self.state.cooling = view(allocate(CoolingModel)), view(allocate(CoolingState))
        self.standing.past.since, self.standing.cooling = time, view(allocate(AlarmCondition))

    def take_over(self, other: Self) -> None:
        own, theirs = self.standing, other.standing
        own.temperature, own.highest_oil, own.rests_on = theirs.temperature, theirs.highest_oil, theirs.rests_on
        if own.past.since == theirs.past.since:  # or else a person has spoken since
            own.cooling = theirs.cooling
            own.past = theirs.past if theirs.cooling.severity else own.past

    def remember(self, other: Self, corrected: Period) -> None:
        own, theirs = self.standing, other.standing
        self.table = life.merged(self._ledger(), other._ledger(), corrected)
        own.since, own.used, own.covered = min(own.since, theirs.since), 0.0, 0.0
        if theirs.aged_at > own.aged_at and not corrected[0] <= theirs.aged_at <= corrected[1]:
            own.aged_at, own.day = theirs.aged_at, theirs.day
        if own.past.since == theirs.past.since and theirs.past.days > own.past.days and not own.cooling.severity:
            own.past = theirs.past

    def finding(self) -> Finding | None:
        estimate, origin = self.state.estimate, self.config.origin
        hot, weak = self.standing.temperature.severity, self.standing.cooling.severity
        if not (hot or weak):
            return Finding(estimate.time, "thermal", origin, None, _ENDING)
        passed = self._limits_passed()
        if (hot and not self._present(passed)) or (weak and self.state.cooling.time == NEVER):
            return None
        advice = _ADVICE[min(hot, CRITICAL)] if hot and (passed or self.state.unsure) else _COOLED_ADVICE
        carries = self._capability(math.inf) if self.limits.described and (passed or weak) else None
        return Finding(
            estimate.time if hot else self.state.cooling.time,
            "thermal",
            origin,
            severity_of(max(hot, weak)),
            sentences(self._about_temperature(passed) if hot else None, self._about_cooling() if weak else None),
            sentences(
                advice if hot else None,
                _COOLING_ADVICE if weak else None,
                f"It can carry {carries.day:.0%} of its rating for a day." if carries else None,
                self._about_units((estimate.rests_on if hot else 0) | (FOR_COOLING if weak else 0)),
            ),
        )

    def _about_units(self, gauges: int) -> str | None:
        unknown = gauges & self.limits.unit_unknown
        if not (names := [f"`{name}`" for place, name in enumerate(_GAUGE_NAMES) if unknown >> place & 1]):
            return None
        return f"State the unit of {listed(names)} in the input's `units`: until then, it raises only advisories."

    def _limits_passed(self) -> dict[str, float]:
        """By the name of each temperature."""
        estimate, guide = self.state.estimate, self.limits
        checks = {
            "hot_spot": (estimate.hot_spot, guide.hot_spot_limits),
            "top_oil": (estimate.top_oil, guide.top_oil_limits),
            "by_air": (estimate.by_air, guide.hot_spot_limits),
        }
        return {
            name: max(limit for limit in limits if value > limit)
            for name, (value, limits) in checks.items()
            if value > limits[0]
        }

    def _present(self, passed: dict[str, float]) -> str:
        estimate, limits = self.state.estimate, {name: f" (limit {limit:g})" for name, limit in passed.items()}
        figures = (
            (estimate.hot_spot, f"hot spot {estimate.hot_spot:.0f} °C{limits.get('hot_spot', '')}"),
            (estimate.top_oil, f"top oil {estimate.top_oil:.0f} °C{limits.get('top_oil', '')}"),
        )
        load = "" if math.isnan(estimate.load) else f", at {estimate.load:.0%} of rated load"
        if text := ", ".join(words for value, words in figures if not math.isnan(value)):
            return f"{text[0].upper()}{text[1:]}{load}."
        if math.isnan(estimate.by_air):
            return ""
        return (
            f"No temperature is measured. In air at {self.state.ambient:.0f} °C the hot spot would be "
            f"{estimate.by_air:.0f} °C{limits.get('by_air', '')}{load}."
        )

    def _about_temperature(self, passed: dict[str, float]) -> str:
        estimate, standing = self.state.estimate, self.standing
        highest = (
            ("hot spot", standing.temperature.told, estimate.hot_spot),
            ("top oil", standing.highest_oil, estimate.top_oil),
        )
        recalled = (
            f"The {name} has been as high as {peak:.0f} °C."
            for name, peak, now in highest
            if peak > 0 and not now > peak - _WORTH_RECALLING
        )
        figures = self._present(passed), next(recalled, None)
        basis = None
        if estimate.rests_on:
            examples = " and the guide's example constants" if self._is_assumed else ""
            basis = f"The hot spot is from the {_BASES[estimate.rests_on]}{',' if examples else ''}{examples}."
        objection = (
            f"By load and ambient it would be {estimate.by_air:.0f} °C: is the thermometer in the top oil? "
            "If so, set `oil_temp_is_top`."
        )
        objects = estimate.rests_on and "by_air" in passed and passed["by_air"] != passed.get("hot_spot")
        return sentences(
            *(figures if passed else reversed(figures)),  # the first sentence is the ranking's reason
            _UNSURE if self.state.unsure and not passed else None,
            f"The paper is ageing {self._ageing_rate():,.0f} times as fast as normal."
            if "hot_spot" in passed
            else None,
            basis,
            objection if objects else None,
        )

    def _about_cooling(self) -> str:
        excess, greatest = self.state.cooling.excess, self.standing.cooling.told
        return sentences(
            f"Top oil has run {abs(excess):.0f} K {'above' if excess >= 0 else 'below'} normal for its load and "
            "ambient over the last day.",
            f"It has been {greatest:.0f} K above." if excess < greatest / 2 else "Cooling may have failed.",
        )

    def evidence(self) -> dict[str, object]:
        estimate, cooling = self.state.estimate, self.state.cooling
        figures = {name: known(getattr(estimate, name), 2) for name in ("hot_spot", "top_oil", "load", "ambient")}
        if self.standing.cooling.severity:
            figures |= {"excess": known(cooling.excess), "predicted_rise": known(cooling.predicted)}
        limits = {"hot_spot": list(self.limits.hot_spot_limits), "top_oil": list(self.limits.top_oil_limits)}
        basis = {"rests_on": _BASES[estimate.rests_on], "assumed": self._is_assumed} if estimate.rests_on else {}
        return {name: value for name, value in figures.items() if value is not None} | basis | {"limits": limits}

    @property
    def _is_assumed(self) -> bool:
        guide, rests_on = self.limits, self.state.estimate.rests_on
        if rests_on == BY_OIL:
            return not guide.own_gradient or bool(guide.oil_is_elsewhere)
        return rests_on == BY_AIR and not guide.own_rises

    def _ageing_rate(self) -> float:
        return rate_of_ageing(self._limits, self.state.estimate.hot_spot)

    def _capability(self, bubbling: float) -> Capability | None:
        """Wet paper lowers the limits of an emergency to where it would bubble."""
        state, estimate, guide = self.state, self.state.estimate, self.limits
        if not estimate.modelled_on:
            return None
        starts = allocate(StartingPoint)
        start, cooling = view(starts), state.cooling
        doubt = estimate.by_air - estimate.modelled  # the thermometer may be this far under the top oil
        start.rises, start.top_oil = state.rises, estimate.top_oil + (doubt if doubt > 0 else 0.0)
        start.hotter = max(estimate.hot_spot - estimate.modelled, 0.0)
        is_weak = self.standing.cooling.severity and cooling.predicted > 0
        start.weakness = max(1 + cooling.excess / cooling.predicted, 1.0) if is_weak else 1.0
        has_ambient, warmest = not math.isnan(estimate.ambient), max(state.warmest, state.warmest_before)
        (normal_oil, emergency_oil), (normal, long, short) = guide.top_oil_limits, guide.hot_spot_limits

        def most(lasting: float, ambient: float, top_oil: float, hot_spot: float) -> float:
            start.warming = max(ambient - state.ambient, 0.0) if has_ambient else 0.0
            load = most_load(self._limits, starts, lasting, top_oil, min(hot_spot, max(bubbling, normal)))
            return math.floor(load * 100 + 1e-6) / 100

        # What is too hot already must cool at once, however long the load is to last.
        half_hour = most(HOUR / 2, estimate.ambient, emergency_oil, short)
        two_hours = min(most(2 * HOUR, estimate.ambient, emergency_oil, long), half_hour)
        return Capability(
            half_hour=half_hour,
            two_hours=two_hours,
            day=min(most(DAY, warmest, normal_oil, normal), two_hours),
            ambient=round(warmest, 1) if has_ambient else None,
            assumed=not guide.own_rises,
        )

    def thermal(self, lead: float, bubbling: float) -> Thermal | None:
        """`lead` is how far judged times are ahead of the gateway's clock. An oil temperature alone is no news."""
        standing, estimate, cooling = self.standing, self.state.estimate, self.state.cooling
        has_more = any(gauge.time > NEVER for place, gauge in enumerate(self.state.gauges) if place != OIL)
        if estimate.time == NEVER or not (has_more or standing.temperature.severity or len(self.table)):
            return None
        compared = None
        if standing.past.days >= LEARNS_FOR and cooling.time > NEVER:
            compared = assessment.Cooling(
                time=as_datetime(cooling.time - lead),
                excess=round(cooling.excess, 1),
                predicted_rise=round(cooling.predicted, 1),
                learned_days=standing.past.days,
            )
        return Thermal(
            time=as_datetime(estimate.time - lead),
            hot_spot=known(estimate.hot_spot),
            rests_on=_BASES.get(estimate.rests_on),
            assumed=self._is_assumed,
            top_oil=known(estimate.top_oil),
            load=known(estimate.load, 3),
            ambient=known(estimate.ambient),
            ageing_rate=float(f"{self._ageing_rate():.3g}") if estimate.rests_on else None,
            life=self._life(lead),
            can_carry=self._capability(bubbling),
            cooling=compared,
        )

    def _life(self, lead: float) -> PaperLife | None:
        standing = self.standing
        if standing.aged_at == NEVER:
            return None
        _, used, covered = self.table.sum(axis=0, dtype=float).tolist()
        time, covered = max(standing.aged_at, self.state.estimate.time), covered + standing.covered
        return PaperLife(
            since=as_datetime(standing.since),
            time=as_datetime(time - lead),
            used_hours=round(used + standing.used, 3),
            covered_hours=round(covered, 2),
            gap_hours=round(max((time - standing.since) / HOUR - covered, 0.0), 2),
        )
