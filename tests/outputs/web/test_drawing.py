import math
import re
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.config.asset import Asset
from edgephm.diagnosis.duval import MAIN_TRIANGLES
from edgephm.diagnosis.limits import limits_for
from edgephm.outputs.web.axes import time_ticks
from edgephm.outputs.web.figures import pentagon_figure, triangle_figure
from edgephm.outputs.web.pages import amount
from edgephm.outputs.web.trends import COLUMNS, SIZE, draw_trends
from edgephm.outputs.web.verdict import verdict_on
from edgephm.reading import C2H2, KEY_GASES, OIL_TEMP, Reading
from edgephm.records.status import OVERDUE
from edgephm.times import DAY, HOUR, YEAR
from tests.diagnosis.diagnosing import diagnose
from tests.outputs import records
from tests.outputs.web.station import CLEAN, NOW
from tests.support.store import stored


def steady(times):
    no = np.zeros(len(times), bool)
    return SimpleNamespace(times=times, values=np.tile(CLEAN, (len(times), 1)), lab=no, doubtful_time=no.copy())


def charts(series, span=math.inf):
    rows = zip(series.times, series.values.tolist(), series.lab, series.doubtful_time, strict=True)
    readings = (Reading("T1", time, row, "lab" if lab else "monitor", None, doubt) for time, row, lab, doubt in rows)
    with stored(readings) as store:
        trend = store.history.trend("T1", NOW - span, NOW, COLUMNS)
    trends = draw_trends(trend, span, NOW, limits_for(Asset()), None, [], silent=False)
    return {chart.quantity: chart for chart in trends.charts}


def heights(chart, path):
    return [chart.top - int(y) / SIZE * (chart.top - chart.bottom) for y in re.findall(r",(-?\d+)", path)]


def holds(outline, point):
    x, y = point
    sides = pairwise((*outline, outline[0]))
    return sum((y0 < y) != (y1 < y) and x < x0 + (y - y0) * (x1 - x0) / (y1 - y0) for (x0, y0), (x1, y1) in sides) % 2


@pytest.mark.parametrize("fluid", MAIN_TRIANGLES)
def test_a_point_is_drawn_inside_the_zone_that_the_classifier_names(fluid):
    for ppm in (10 ** np.random.default_rng(3).uniform(0, 3, (300, 5))).tolist():
        methods = diagnose(dict(zip(KEY_GASES, ppm, strict=True)), fluid=fluid).methods
        figures = {"triangle3": triangle_figure(fluid, [], ppm, ppm)}
        if fluid == "mineral":
            figures = {"triangle1": figures["triangle3"], "pentagon1": pentagon_figure([], ppm, ppm)}
        for method, figure in figures.items():
            assert [zone.name for zone in figure.zones if holds(zone.outline, figure.latest)] == [methods[method]]


def test_one_hours_spike_and_dip_are_visible_in_ten_years():
    series = steady(np.arange(NOW - 10 * YEAR, NOW, HOUR))
    series.values[40_001, C2H2], series.values[50_001, 0] = 37, 1
    drawn = charts(series)
    assert max(heights(drawn["c2h2"], drawn["c2h2"].band)) == pytest.approx(37, abs=0.1)
    assert min(heights(drawn["h2"], drawn["h2"].band)) == pytest.approx(1, abs=0.1)
    assert len(drawn["h2"].band + drawn["h2"].line) < 12_000


def test_an_old_spike_runs_off_the_top_with_its_value_but_a_new_one_sets_the_scale():
    series = steady(np.arange(NOW - YEAR, NOW, HOUR))
    series.values[1000, 0] = series.values[-1, 1] = 2000
    drawn = charts(series)
    assert (drawn["h2"].peak[1], max(heights(drawn["h2"], drawn["h2"].band))) == (2000, drawn["h2"].top)
    assert drawn["h2"].top < 100 < 2000 < drawn["ch4"].top


@pytest.mark.parametrize("hours", [100, 5000])
def test_the_line_breaks_at_a_gap_but_not_where_the_interval_changes(hours):
    before = NOW - HOUR * np.arange(3 * hours, 2 * hours, -1)
    assert charts(steady([*before, *before + 2 * hours * HOUR]))["h2"].line.count("M") == 2
    assert charts(steady([*before, *np.arange(before[-1] + 2 * HOUR, NOW, 2 * HOUR)]))["h2"].line.count("M") == 1


def test_blank_doubtful_and_laboratory_readings_stay_off_the_monitors_line():
    series = steady(NOW - DAY * np.arange(5, 0, -1))
    series.values[1, :7] = 0
    series.values[2:4, 0] = 30
    series.doubtful_time[2] = series.lab[3] = True
    chart = charts(series)["h2"]
    assert heights(chart, chart.line) == pytest.approx([12, 12], abs=0.1)
    assert chart.lab.count("M") == 1


def test_cold_oil_is_below_zero_but_an_undetected_gas_is_not():
    series = steady([NOW - HOUR, NOW])
    series.values[:, OIL_TEMP], series.values[:, C2H2] = -12, -0.5
    drawn = charts(series)
    assert (drawn["oil_temp"].bottom, drawn["c2h2"].bottom) == (-12, 0)


@given(st.floats(HOUR, 60 * YEAR))
def test_any_span_has_a_few_ticks(span):
    ticks = time_ticks(NOW - span, NOW)
    assert 2 <= len(ticks) <= 7
    assert all(NOW - span <= time <= NOW for time in ticks)


def test_amounts_are_plain_numbers():
    shown = [amount(value) for value in (0, -0.0001, 0.054, 9.96, 12.34, 99.96, 1234.5)]
    assert shown == ["0", "0", "0.054", "10", "12.3", "100", "1,234"]


@pytest.mark.parametrize(
    ("alarms", "tone", "headline"),
    [
        ([("gassing", "critical"), ("link", "warning")], "critical", "New fault gas"),
        ([("level", "advisory"), ("stale", "warning")], "unknown", "High standing gas"),
        ([("level", "advisory"), ("sensor", "warning")], "warning", "The monitor is in doubt"),
        ([("level", "critical"), ("gassing", "warning")], "critical", "High standing gas"),
        ([("level", "warning"), ("gassing", "warning")], "warning", "New fault gas"),
        ([("stale", "warning")], "unknown", "Condition unknown: last read 5 min ago"),
        ([("link", "advisory")], "advisory", "No link to the monitor"),
        ([], "normal", "No active alarm"),
    ],
)
def test_the_verdict_is_the_worst_that_is_known_or_unknown(alarms, tone, headline):
    verdict = verdict_on(records.transformer("T1", *(records.alarm(*alarm) for alarm in alarms)))
    assert (verdict.tone, verdict.headline) == (tone, headline)


@pytest.mark.parametrize(("why", "words"), [(OVERDUE, "last read 9 days ago"), ("it reads air", "it reads air")])
def test_a_reading_that_vouches_for_nothing_is_not_health(why, words):
    verdict = verdict_on(records.transformer("T1", age=9 * DAY, unknown=why))
    assert (verdict.tone, verdict.headline) == ("unknown", f"Condition unknown: {words}")
