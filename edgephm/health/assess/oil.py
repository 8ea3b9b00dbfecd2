"""The `oil` alarm, on a laboratory's tests of the oil; and the state of the paper, by the furfural in it."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Annotated, Final, Self

from edgephm.config.alarms import POOR_WHEN_LOW, OilLimits
from edgephm.config.thermal import DpFormula
from edgephm.health.assess.assessor import Assessor, AssessorConfig, Period, Rows, bits, severity_of
from edgephm.health.assess.gauge import LastJudged, Pair, grade_above, judge, stands_alone
from edgephm.health.detect import codes
from edgephm.health.detect.layout import Array, Flag, Float, Record, Time, allocate, fill
from edgephm.health.detect.state import NEVER, AlarmCondition
from edgephm.health.lifecycle import Finding
from edgephm.health.wording import listed, sentences
from edgephm.jit import kernel
from edgephm.reading import INDEX, OIL_TESTS, QUANTITY
from edgephm.records.assessment import OilTest, Paper
from edgephm.records.event import ADVISORY, WARNING
from edgephm.times import DAY, as_datetime, spoken

_NO: Final = math.nan
# Advisory and warning, for mineral oil. Those of breakdown voltage and acidity are bands of Ofgem's Common Network
# Asset Indices Methodology 2.1: where it scores 4, and 8 or more. That of interfacial tension is edgephm's own.
LIMITS: Final = {"bdv": (40, 30), "acidity": (0.15, 0.3), "ift": (22, _NO)}
HIGH_VOLTAGE_LIMITS: Final = LIMITS | {"bdv": (50, 40), "acidity": (0.1, 0.2)}
HIGH_VOLTAGE_ABOVE: Final = 72.5  # kV
_FOR_ANY_FLUID: Final = ("bdv",)  # a sound ester is more acid than any old mineral oil, and has less tension
_HYSTERESIS: Final = 0.15  # of the value, for an instrument that is online

DP_FORMULAS: Final[dict[DpFormula, Callable[[float], float]]] = {  # of ppm of 2-furfural
    "chendong": lambda furfural: (1.51 - math.log10(furfural)) / 0.0035,
    "stebbins": lambda furfural: (4.51 - math.log10(880 * furfural)) / 0.0035,
    "de-pablo": lambda furfural: 7100 / (8.88 + furfural),
    "pahlavanpour": lambda furfural: 800 / (0.186 * furfural + 1),
}
_LEAST_FURFURAL: Final = 0.01  # ppm that a laboratory finds, at which paper is as new
_DP_OF_DUST: Final = 100

_MEANINGS: Final = {
    "bdv": "The oil may be wet or dirty.",
    "acidity": "The oil is oxidised, which ages the paper.",
    "ift": "The oil is oxidised, which ages the paper.",
    "tan_delta": "The oil is aged or contaminated.",
    "furfural": "The paper has aged.",
}
_ADVICE: Final = {
    ADVISORY: "Repeat the test with the next sample, and plan to treat the oil if it gets worse.",
    WARNING: "Confirm with a new sample within a week, tested for water too. If it holds, have the oil treated.",
}
_COLUMNS: Final = tuple(INDEX[name] for name in OIL_TESTS)
_N_TESTS: Final = len(OIL_TESTS)


class OilResult(Record):
    time: Time = NEVER
    value: Float
    poor: AlarmCondition


class OilStanding(Record):
    """By the order of OIL_TESTS. The results may outlast their readings."""

    results: Annotated[Array[OilResult], _N_TESTS]


class OilState(Record):
    watches: Annotated[Array[LastJudged], _N_TESTS]


class Limit(Record):
    sign: Float  # by which a poor value is a high one
    signed: Pair


class OilThresholds(Record):
    lab: Flag
    tests: Annotated[Array[Limit], _N_TESTS]


@kernel()
def follow_oil(
    standings: Array[OilStanding], states: Array[OilState], limits: Array[OilThresholds], rows: Rows, start: int
) -> tuple[int, int]:
    for index in range(start, len(rows)):
        time, may_clear, news = rows[index, codes.TIME], not rows[index, codes.CLEARS_NOTHING], 0
        for test in range(_N_TESTS):
            result, watch, limit = standings[0].results[test], states[0].watches[test], limits[0].tests[test]
            value = rows[index, codes.FIRST_VALUE + _COLUMNS[test]]
            if math.isnan(value) or time < result.time:
                continue
            result.time, result.value = time, abs(value)  # one under a detection limit may be as high as that
            signed = limit.sign * result.value if value >= 0 else 0.0
            grade = grade_above(signed, limit.signed)
            holds = grade_above(signed + _HYSTERESIS * result.value, limit.signed)
            alone = stands_alone(watch, time, limits[0].lab)
            news |= judge(result.poor, watch, time, grade, holds, alone, may_clear)
        if news:
            return index + 1, news
    return len(rows), 0


def paper_by(furfural: OilTest, formulas: Iterable[DpFormula]) -> Paper:
    estimates = [max(round(DP_FORMULAS[name](max(furfural.value, _LEAST_FURFURAL))), _DP_OF_DUST) for name in formulas]
    return Paper(time=furfural.time, furfural=furfural.value, dp_low=min(estimates), dp_high=max(estimates))


@lru_cache(maxsize=32)
def _thresholds(lab: bool, is_high_voltage: bool, is_mineral: bool, settings: OilLimits) -> Array[OilThresholds]:
    usual, tests = HIGH_VOLTAGE_LIMITS if is_high_voltage else LIMITS, []
    for name in OIL_TESTS:
        pair = usual.get(name, (_NO, _NO)) if is_mineral or name in _FOR_ANY_FLUID else (_NO, _NO)
        if stated := getattr(settings, name, None):
            pair = stated.advisory or _NO, stated.warning or _NO
        sign = -1 if name in POOR_WHEN_LOW else 1
        tests.append({"sign": sign, "signed": [math.inf if math.isnan(limit) else sign * limit for limit in pair]})
    limits = allocate(OilThresholds)
    fill(limits, {"lab": lab, "tests": tests})
    return limits


class OilAssessor(Assessor[OilStanding, OilState, OilThresholds]):
    kind = "oil"
    records = OilStanding, OilState
    needs = reads = bits(*OIL_TESTS)

    @staticmethod
    def limits_for(config: AssessorConfig) -> Array[OilThresholds]:
        asset = config.asset
        is_high_voltage = (asset.kv or 0) > HIGH_VOLTAGE_ABOVE
        return _thresholds(config.origin == "lab", is_high_voltage, asset.fluid == "mineral", config.settings.oil)

    def advance(self, rows: Rows, start: int) -> tuple[int, int]:
        return follow_oil(self._standings, self._states, self._limits, rows, start)

    @property
    def conditions(self) -> Sequence[AlarmCondition]:
        return [result.poor for result in self.standing.results]

    def take_over(self, other: Self) -> None:
        """A later result is evidence, by whichever route it came."""
        for test, theirs in enumerate(other.standing.results):
            if theirs.time >= self.standing.results[test].time:
                self.standing.results[test] = theirs

    def remember(self, other: Self, corrected: Period) -> None:
        for test, theirs in enumerate(other.standing.results):
            if theirs.time > self.standing.results[test].time and not corrected[0] <= theirs.time <= corrected[1]:
                self.standing.results[test] = theirs

    def tests(self, lead: float = 0.0) -> dict[str, OilTest]:
        """`lead` is how far judged times are ahead of the gateway's clock."""
        tests = {}
        for name, result, limit in zip(OIL_TESTS, self.standing.results, self.limits.tests, strict=True):
            if result.time > NEVER:
                passed = [abs(each) for each in limit.signed if limit.sign * result.value > each]
                tests[name] = OilTest(
                    time=as_datetime(result.time - lead),
                    value=float(f"{result.value:.6g}"),
                    severity=severity_of(result.poor.severity),
                    limit=float(f"{passed[-1]:.6g}") if passed and result.poor.severity else None,
                )
        return tests

    def finding(self) -> Finding | None:
        grade, origin = self.stands()[0], self.config.origin
        time = max(result.time for result in self.standing.results)
        if not grade:
            return Finding(time, "oil", origin, None, "The oil's latest tests are within their limits.")
        poor = [(name, test) for name, test in self.tests().items() if test.severity]
        if not poor:
            return None
        poor.sort(key=lambda each: each[1].severity != "warning")
        time = max(test.time.timestamp() for _, test in poor)
        text = listed(_in_words(name, test, time) for name, test in poor)
        message = sentences(f"{text[0].upper()}{text[1:]}.", *dict.fromkeys(_MEANINGS[name] for name, _ in poor))
        return Finding(time, "oil", origin, severity_of(grade), message, _ADVICE[grade])

    def evidence(self) -> dict[str, object]:
        tests = self.tests()
        limits = {name: test.limit for name, test in tests.items() if test.limit}
        return {"tests": {name: test.value for name, test in tests.items()}, "limits": limits}


def _in_words(name: str, test: OilTest, latest: float) -> str:
    quantity, earlier = QUANTITY[name], latest - test.time.timestamp()
    limit = f" (limit {test.limit:g})" if test.limit else ""
    if earlier >= DAY:
        return f"{quantity.words} was {test.value:g} {quantity.unit}{limit} {spoken(earlier)} before"
    return f"{quantity.words} is {test.value:g} {quantity.unit}{limit}"
