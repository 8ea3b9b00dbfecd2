"""The views, with no server or browser."""

import re
from datetime import UTC

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from edgephm.config.settings import Settings
from edgephm.daemon.trackers import tracker_for
from edgephm.health.summary import summarise
from edgephm.outputs.web.formats import amount, with_code
from edgephm.outputs.web.pages import MAX_ENTRIES, Pages
from edgephm.outputs.web.report import ReportContents, report
from edgephm.outputs.web.trends import outline_and_detail
from edgephm.outputs.web.view import EpisodeBand, episodes, view_of
from edgephm.reading import MAX_PPM, QUANTITIES, Invalid
from edgephm.records.event import Action
from edgephm.times import DAY, HOUR, as_datetime, iso
from tests.diagnosis.diagnosing import diagnoser, reading
from tests.outputs import records
from tests.outputs.web import station as simulated
from tests.outputs.web.station import MARKUP, NOW
from tests.support.gassing import HEALTHY
from tests.support.gateway import reading_of
from tests.support.store import stored

PAGES = Pages(UTC)

values = st.sampled_from([0.0, -0.5, 1e-9, MAX_PPM, Invalid(MARKUP, MARKUP)]) | st.floats(0, 500)
readings = st.builds(
    lambda gases, time, origin, doubtful: msgspec.structs.replace(reading(gases, time, origin), doubtful_time=doubtful),
    st.dictionaries(st.sampled_from(QUANTITIES), values) | st.fixed_dictionaries(dict.fromkeys(QUANTITIES, values)),
    st.sampled_from([0.0, NOW]) | st.floats(NOW - 400 * DAY, NOW),
    st.sampled_from(["monitor", "lab"]),
    st.booleans(),
)


@settings(max_examples=30)
@given(st.lists(readings, min_size=1, max_size=5), st.sampled_from(["mineral", "silicone"]))
def test_any_history_is_shown_with_finite_numbers_and_text_stays_text(history, fluid):
    history.sort(key=lambda each: each.time)
    summary = summarise(tracker_for(Settings(), "T1", diagnoser(fluid=fluid)), history[-1], NOW, MARKUP)
    alarms = [records.alarm(message=MARKUP, advice=MARKUP)]
    summary = msgspec.structs.replace(summary, transformer=MARKUP, description=MARKUP, alarms=alarms).judged()
    with stored(history, MARKUP) as store:
        html = report(
            PAGES, ReportContents(MARKUP, [summary] * 2, lambda _: store.history, [MARKUP], alarms), records.DATE
        )
    assert "<img" not in html
    assert not re.search(r"\b(nan|inf|None)\b", html)


def test_a_download_cannot_run_in_a_spreadsheet():
    with stored([reading({"h2": Invalid("=1+1", "not a number"), "ch4": 3.0}, NOW)], "=cmd") as store:
        text = b"".join(PAGES.transformer(records.summary("=cmd"), store.history, {"format": "csv"}).body).decode()
    assert text.splitlines()[1].startswith("'=cmd,2026-03-01T08:00:00Z,monitor,invalid (not a number): =1+1,3.0,")


def test_another_server_adds_its_own_navigation_links_and_forms(station, tmp_path):
    (tmp_path / "frame.html").write_text('{% extends "base.html" %}{% block navigation %}{{ user }}{% endblock %}')
    (tmp_path / "actions.html").write_text("<form>{{ user }} answers {{ summary.transformer }}</form>")
    pages = Pages(UTC, lambda summary: f"/units/{summary.transformer}/", [tmp_path])
    summary = station.status("faulty").summary
    assert b'href="/units/faulty/"' in pages.overview("Fleet", [summary], user="ana", now=summary.time).body
    assert b"ana answers faulty" in pages.transformer(summary, station.core.store.history, {}, user="ana").body


def test_a_long_logbook_is_served_up_to_the_end_of_the_period():
    with stored(simulated.readings("T1", 1)) as store:
        for day in range(1000):
            event = records.event(f"e{day}", time=as_datetime(NOW - day * DAY), message=f"Day {day}.")
            store.add_event(store.entries[0], event, None)
        store.commit()
        for query, newest in (({}, 0), ({"to": iso(NOW - 500 * DAY)}, 500)):
            page = PAGES.transformer(records.summary(), store.history, query, gateway=records.gateway()).body.decode()
            assert re.findall(r"Day (\d+)\.", page) == [str(newest + day) for day in range(MAX_ENTRIES - 1)]


def test_a_failing_links_events_cost_a_page_nothing_and_hide_no_episode_or_deed():
    def steps_to_tell(store):
        steps = []
        store.history._connection.set_progress_handler(lambda: steps.append(1), 100)
        return view_of(records.summary(), store.history, MAX_ENTRIES), len(steps)

    def fail(store, hours):
        for hour in hours:
            event = records.event(f"e{hour}", time=as_datetime(NOW - hour * HOUR), alarm="link")
            store.add_event(store.entries[0], event, None)
        store.commit()

    with stored(simulated.readings("T1", 1)) as store:
        long_ago = as_datetime(NOW - 900 * DAY)
        store.add_event(store.entries[0], records.event(time=long_ago), None)
        store.add_action(store.entries[0], Action(action="note", transformer="T1", by="ana", time=long_ago, note="Hm"))
        fail(store, range(500))
        _, before = steps_to_tell(store)
        fail(store, range(500, 5000))
        view, after = steps_to_tell(store)
    assert after <= 1.1 * before
    assert (view.is_whole, {entry.alarm for entry in view.entries}) == (False, {"link"})
    assert ([action.text for action in view.latest_actions], len(view.chart_context.episodes)) == (["Hm"], 1)


def test_a_history_too_sparse_for_a_month_opens_whole(own_station):
    station = own_station({"T1": {}, "T2": {}})
    for name, every, span in (("T1", 20 * DAY, "all"), ("T2", DAY, "month")):
        station.load(simulated.readings(name, 200, every=every), name)
        assert view_of(station.status(name).summary, station.core.store.history).chart_context.span == span


def test_the_gateways_own_trouble_and_resting_alarms_are_on_the_overview():
    alarms = [
        records.alarm("system", message="History was lost."),
        records.alarm("test", active=False, state="returned"),
    ]
    gateway = records.gateway(healthy=False, alarms=alarms, problems=["History was lost."])
    html = " ".join(PAGES.overview("north", [], gateway=gateway, now=gateway.time).body.decode().split())
    for words in ("has stopped working", "History was lost.", "Cleared, but not yet acknowledged: test."):
        assert words in html


def test_an_episode_runs_from_its_onset_to_its_end_and_changes_colour_with_its_severity():
    def event(day, change, severity="warning", **fields):
        return records.event(time=as_datetime(day * DAY), event=change, severity=severity, **fields)

    events = [event(3, "raised", evidence={"onset": iso(DAY)}, historic=True), event(4, "escalated", "critical")]
    events += [event(6, "cleared"), event(7, "acknowledged"), event(8, "raised")]
    bands = [(1, 4, "warning"), (4, 6, "critical"), (8, 9, "warning")]
    assert episodes(events, EpisodeBand(8 * DAY, 9 * DAY, "warning")) == [
        EpisodeBand(since * DAY, until * DAY, severity) for since, until, severity in bands
    ]


def bands(station, name):
    station.present()
    found = view_of(station.status(name).summary, station.core.store.history).chart_context.episodes
    return [(round((each.since - NOW) / DAY), round((each.until - NOW) / DAY)) for each in found]


def test_a_fault_at_the_end_of_an_old_log_does_not_run_on_to_today(own_station):
    station = own_station({"well": {}, "ill": {}})
    for name, lately, today in (("well", simulated.readings("well", 40), 0), ("ill", simulated.hot_spot("ill"), 1)):
        station.load(lately, name)
        old = [msgspec.structs.replace(each, time=each.time - 400 * DAY) for each in simulated.hot_spot(name)]
        station.load(old, name)
        (since, until), *later = bands(station, name)
        assert -415 <= since < until <= -400
        assert later == [(-14, 0)] * today


def test_a_voided_sample_takes_its_band_with_it_until_it_is_restored(own_station):
    station = own_station({"T1": {}})
    arcing = HEALTHY | {"h2": 300, "c2h4": 80, "c2h2": 90}
    days = {800: HEALTHY, 600: HEALTHY, 400: HEALTHY, 100: arcing}
    station.load([reading_of("T1", NOW - ago * DAY, gases, "lab") for ago, gases in days.items()])
    assert bands(station, "T1") == [(-400, 0)]
    station.act("void", at=NOW - 100 * DAY, reason="wrong bottle", insist=True)
    assert bands(station, "T1") == []
    station.act("undo-void", at=NOW - 100 * DAY)
    assert bands(station, "T1")[0] == (-400, 0)


def test_a_fast_sensors_report_has_every_reading_in_one_range_and_stored_values_where_it_matters():
    history, call = simulated.readings("T1", 3, every=10), NOW - 2 * DAY
    with stored(history) as store:
        _, pieces = outline_and_detail(store.history, "T1", history[0].time, NOW, 20_000, [call])
        series = [piece.monitor["h2"] for piece in pieces]
    assert sum(sum(each.ranges.counts) if each.ranges else len(each.values) for each in series) == len(history)
    assert sum(len(each.values) for each in series) < 5000
    exact = {each.waits[0]: each.values[0] for each in series if not each.ranges}
    assert exact == {each.time: each.values[0] for each in history if each.time in (call - HOUR, NOW - HOUR)}


def test_amounts_are_plain_numbers():
    shown = [amount(value) for value in (0, -0.0001, 0.054, 9.96, 12.34, 99.96, 1234.5)]
    assert shown == ["0", "0", "0.054", "10", "12.3", "100", "1,234"]


def test_a_command_in_advice_is_set_as_code_and_stays_text():
    assert with_code("Run `edgephm <b>` & see.") == "Run <code>edgephm &lt;b&gt;</code> &amp; see."
