"""One instrument's assessors. Each is made when the first of its quantities comes, and costs nothing until then."""

import math
from functools import reduce
from operator import itemgetter, or_
from typing import Any, Final, TypeVar, cast

from msgspec import structs

from edgephm.health.assess.assessor import Assessor, AssessorConfig, Period, Rows, SavedAssessor
from edgephm.health.assess.heat import HeatAssessor
from edgephm.health.assess.load_question import LoadAssessor
from edgephm.health.assess.oil import OilAssessor, paper_by
from edgephm.health.assess.water import WaterAssessor
from edgephm.health.lifecycle import Finding
from edgephm.health.timeline import Clocks
from edgephm.reading import ORIGINS
from edgephm.records.assessment import Assessment, LoadAnswer, OilTest
from edgephm.records.event import Kind

_A = TypeVar("_A", bound=Assessor[Any, Any, Any])
_AssessorType = type[Assessor[Any, Any, Any]]

ASSESSORS: Final[tuple[_AssessorType, ...]] = (WaterAssessor, HeatAssessor, OilAssessor, LoadAssessor)
# By the alarms that they raise. Whether gas follows the load only adds to the detector's own.
ASSESSED: Final = {cls.kind: cls for cls in ASSESSORS if cls is not LoadAssessor}
_BY_ORIGIN: Final = {origin: [cls for cls in ASSESSORS if origin in cls.origins] for origin in ORIGINS}
_NOTHING: Final = Assessment()
_ANY_QUANTITY: Final = reduce(or_, (cls.needs for cls in ASSESSORS))


class Assessors:
    def __init__(self, config: AssessorConfig, saved: dict[Kind, SavedAssessor]) -> None:
        self.config, self._types = config, _BY_ORIGIN[config.origin]
        self._made = {cls: cls(config, saved[cls.kind]) for cls in self._types if cls.kind in saved}

    @property
    def have_forgotten(self) -> bool:
        return any(assessor.has_forgotten for assessor in self._made.values())

    def __bool__(self) -> bool:
        return bool(self._made)

    def get(self, cls: type[_A]) -> _A | None:
        return cast("_A | None", self._made.get(cls))

    def ensure(self, cls: type[_A]) -> _A:
        self._made[cls] = assessor = self.get(cls) or cls(self.config)
        return assessor

    def take(self, rows: Rows, quantities: int) -> list[Finding]:
        """Return what rows that have these quantities have to tell, in their order."""
        found: list[tuple[int, Finding]] = []
        for cls in self._types if self._made or quantities & _ANY_QUANTITY else ():
            if quantities & (cls.reads if cls in self._made else cls.needs):
                found += (self._made.get(cls) or self.ensure(cls)).take(rows)
        return [finding for _, finding in sorted(found, key=itemgetter(0))] if found else []

    def finding(self, kind: Kind, time: float, clocks: Clocks) -> Finding | None:
        """Return the present word on an alarm, at the time of its figures; or at `time`, if it has none."""
        finding = (self.get(ASSESSED[kind]) or ASSESSED[kind](self.config)).finding()
        if finding and finding.time > -math.inf:
            time = finding.time - clocks.lead_at(finding.time)
        return finding and structs.replace(finding, time=time)

    def doubts(self, time: float) -> list[Finding]:
        return [doubt for assessor in self._made.values() if (doubt := assessor.doubt(time))]

    def stands(self, kind: Kind) -> tuple[int, float, float]:
        assessor = self.get(ASSESSED[kind])
        return assessor.stands() if assessor else (0, -math.inf, 0.0)

    def adopt(self, cause: Finding) -> None:
        """Stand behind an alarm that was saved before it had an assessor."""
        if not self.get(ASSESSED[cause.kind]):
            condition = self.ensure(ASSESSED[cause.kind]).conditions[0]
            condition.severity, condition.called_at = cause.rank, cause.time

    def take_over(self, kind: Kind, other: "Assessors") -> None:
        for cls in self._types:
            if cls.kind == kind and (cls in self._made or cls in other._made):
                self.ensure(cls).take_over(other.get(cls) or cls(self.config))

    def remember(self, other: "Assessors", corrected: Period) -> None:
        for cls, theirs in other._made.items():
            self.ensure(cls).remember(theirs, corrected)

    def save(self) -> dict[Kind, SavedAssessor]:
        return {cls.kind: self._made[cls].save() for cls in self._types if cls in self._made}

    def load_answer(self, lead: float, now: float) -> LoadAnswer | None:
        question = self.get(LoadAssessor)
        return question.answer(lead, now) if question else None


def assess(monitor: Assessors, lab: Assessors, clocks: Clocks, now: float) -> Assessment:
    """Take each part from whichever has the later word. `clocks` are those of the monitor and its meters."""
    if not (monitor or lab):
        return _NOTHING
    heat, waters, tests = monitor.get(HeatAssessor), [], dict[str, OilTest]()
    for assessors, lead_at in ((lab, Clocks().lead_at), (monitor, clocks.lead_at)):
        if water := assessors.get(WaterAssessor):
            waters.append(water.moisture(lead_at(water.latest.time), heat.state.estimate.ambient if heat else math.nan))
        if oil := assessors.get(OilAssessor):
            found = oil.tests(lead_at(now))
            tests |= {name: new for name, new in found.items() if new.time >= tests.get(name, new).time}
    moistures = [moisture for moisture in waters if moisture]
    bubbling = min((each.bubbling_temp for each in moistures if each.bubbling_temp), default=math.inf)
    return Assessment(
        thermal=heat.thermal(clocks.lead_at(heat.state.estimate.time), bubbling) if heat else None,
        moisture=max(reversed(moistures), key=lambda moisture: moisture.time, default=None),
        paper=paper_by(tests["furfural"], lab.config.asset.insulation.dp_formulas) if "furfural" in tests else None,
        oil_tests=tests,
        follows_load=monitor.load_answer(clocks.lead, now),
    )
