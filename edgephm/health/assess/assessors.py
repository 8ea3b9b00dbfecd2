"""One instrument's assessors. Each is made when the first of its quantities comes, and costs nothing until then."""

import math
from operator import itemgetter
from typing import Any, Final, TypeVar

from msgspec import structs

from edgephm.health.assess.assessor import Assessor, Period, Rows, SavedAssessor, Subject
from edgephm.health.assess.heat import Heat
from edgephm.health.assess.load_question import LoadQuestion
from edgephm.health.assess.oil import Oil, paper_by
from edgephm.health.assess.water import Water
from edgephm.health.lifecycle import Finding
from edgephm.health.timeline import Clocks
from edgephm.reading import Origin
from edgephm.records.assessment import Assessment, LoadAnswer, OilTest
from edgephm.records.event import Kind

_A = TypeVar("_A", bound=Assessor[Any, Any, Any])
_Sort = type[Assessor[Any, Any, Any]]

# A sample's temperature is not the top oil's, and samples are too few to follow a load.
_SORTS: Final[dict[Origin, tuple[_Sort, ...]]] = {"monitor": (Water, Heat, Oil, LoadQuestion), "lab": (Water, Oil)}
ASSESSED: Final[dict[Kind, _Sort]] = {sort.kind: sort for sort in (Water, Heat, Oil)}  # the alarms that they raise
_ANY_QUANTITY: Final = Water.wakes | Heat.wakes | Oil.wakes


class Assessors:
    def __init__(self, subject: Subject, saved: dict[Kind, SavedAssessor]) -> None:
        self.subject, self._sorts = subject, _SORTS[subject.origin]
        self._awake = {sort: sort(subject, saved[sort.kind]) for sort in self._sorts if sort.kind in saved}

    @property
    def have_forgotten(self) -> bool:
        return any(assessor.has_forgotten for assessor in self._awake.values())

    def get(self, sort: type[_A]) -> _A | None:
        assessor = self._awake.get(sort)
        return assessor if isinstance(assessor, sort) else None

    def woken(self, sort: type[_A]) -> _A:
        self._awake[sort] = assessor = self.get(sort) or sort(self.subject)
        return assessor

    def take(self, rows: Rows, quantities: int) -> list[Finding]:
        """Return what rows that have these quantities have to tell, in their order."""
        found: list[tuple[int, Finding]] = []
        for sort in self._sorts if self._awake or quantities & _ANY_QUANTITY else ():
            if quantities & (sort.reads if sort in self._awake else sort.wakes):
                found += (self._awake.get(sort) or self.woken(sort)).take(rows)
        return [finding for _, finding in sorted(found, key=itemgetter(0))] if found else []

    def finding(self, kind: Kind, time: float, clocks: Clocks) -> Finding | None:
        """Return the present word on an alarm, at the time of its figures; or at `time`, if it has none."""
        finding = (self.get(ASSESSED[kind]) or ASSESSED[kind](self.subject)).finding()
        if finding and finding.time > -math.inf:
            time = finding.time - clocks.lead_at(finding.time)
        return finding and structs.replace(finding, time=time)

    def doubts(self, time: float) -> list[Finding]:
        return [doubt for assessor in self._awake.values() if (doubt := assessor.doubt(time))]

    def stands(self, kind: Kind) -> tuple[int, float, float]:
        assessor = self.get(ASSESSED[kind])
        return assessor.stands() if assessor else (0, -math.inf, 0.0)

    def adopt(self, cause: Finding) -> None:
        """Stand behind an alarm that was saved before it had an assessor."""
        if not self.get(ASSESSED[cause.kind]):
            condition = self.woken(ASSESSED[cause.kind]).conditions[0]
            condition.severity, condition.called_at = cause.rank, cause.time

    def take_over(self, kind: Kind, other: "Assessors") -> None:
        for sort in self._sorts:
            if sort.kind == kind and (sort in self._awake or sort in other._awake):
                self.woken(sort).take_over(other.get(sort) or sort(self.subject))

    def remember(self, other: "Assessors", corrected: Period) -> None:
        for sort, theirs in other._awake.items():
            self.woken(sort).remember(theirs, corrected)

    def save(self) -> dict[Kind, SavedAssessor]:
        return {sort.kind: self._awake[sort].save() for sort in self._sorts if sort in self._awake}

    def load_answer(self, lead: float, now: float) -> LoadAnswer | None:
        question = self.get(LoadQuestion)
        return question.answer(lead, now) if question else None


def assess(monitor: Assessors, lab: Assessors, clocks: Clocks, now: float) -> Assessment:
    """Take each part from whichever has the later word. `clocks` are those of the monitor and its meters."""
    heat, waters, tests = monitor.get(Heat), [], dict[str, OilTest]()
    for assessors, lead_at in ((lab, Clocks().lead_at), (monitor, clocks.lead_at)):
        if water := assessors.get(Water):
            waters.append(water.moisture(lead_at(water.latest.time), heat.state.estimate.ambient if heat else math.nan))
        if oil := assessors.get(Oil):
            found = oil.tests(lead_at(now))
            tests |= {name: new for name, new in found.items() if new.time >= tests.get(name, new).time}
    moistures = [moisture for moisture in waters if moisture]
    bubbling = min((each.bubbling_temp for each in moistures if each.bubbling_temp), default=math.inf)
    return Assessment(
        thermal=heat.thermal(clocks.lead_at(heat.state.estimate.time), bubbling) if heat else None,
        moisture=max(reversed(moistures), key=lambda moisture: moisture.time, default=None),
        paper=paper_by(tests["furfural"], lab.subject.asset.insulation.dp_formulas) if "furfural" in tests else None,
        oil_tests=tests,
        follows_load=monitor.load_answer(clocks.lead, now),
    )
