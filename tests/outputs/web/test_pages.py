import math
import re

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from edgephm.outputs.web import pages
from edgephm.outputs.web.view import SPANS, detail_of, summarise
from edgephm.reading import MAX_PPM, QUANTITIES, Invalid
from edgephm.times import DAY
from tests.diagnosis.diagnosing import diagnoser, reading
from tests.outputs import records
from tests.outputs.web.station import MARKUP, NOW
from tests.support.store import stored

values = st.sampled_from([0.0, -0.5, 1e-9, MAX_PPM, Invalid(MARKUP, MARKUP)]) | st.floats(0, 500)
readings = st.builds(
    lambda gases, time, origin, doubtful: msgspec.structs.replace(reading(gases, time, origin), doubtful_time=doubtful),
    st.dictionaries(st.sampled_from(QUANTITIES), values) | st.fixed_dictionaries(dict.fromkeys(QUANTITIES, values)),
    st.sampled_from([0.0, NOW]) | st.floats(NOW - 400 * DAY, NOW),
    st.sampled_from(["monitor", "lab"]),
    st.booleans(),
)


@settings(max_examples=30)
@given(st.lists(readings, min_size=1, max_size=5), st.sampled_from(["mineral", "silicone"]), st.booleans())
def test_any_history_is_drawn_with_finite_numbers_and_text_stays_text(history, fluid, stale):
    history.sort(key=lambda each: each.time)
    judge = diagnoser(fluid=fluid)
    alarms = [records.alarm("stale", message=MARKUP, advice=MARKUP)] if stale else []
    status = records.transformer(MARKUP, *alarms, latest=judge.diagnose(history[-1]), source=MARKUP)
    summary = summarise(status, judge)
    with stored(history, MARKUP) as store:
        detail = detail_of(summary, judge, store.history, [records.event(message=MARKUP)], NOW, list(SPANS))
    html = pages.report_page(MARKUP, [summary, summary], [detail], records.DATE, [MARKUP])
    assert "<img" not in html
    assert not re.search(r"\b(nan|inf|None)\b", html)
    assert all(math.isfinite(chart.top) for trends in detail.trends.values() for chart in trends.charts)


def test_the_gateways_own_trouble_and_resting_alarms_are_on_the_overview(station):
    alarms = [
        records.alarm("system", message="History was lost."),
        records.alarm("test", active=False, state="returned"),
    ]
    status = msgspec.structs.replace(station.status, healthy=False, alarms=alarms)
    html = " ".join(pages.overview_page(status, station.diagnosers).split())
    for words in ("has stopped working", "History was lost.", "Cleared, but not yet acknowledged: test."):
        assert words in html
