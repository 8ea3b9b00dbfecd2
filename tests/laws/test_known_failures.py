"""Ways in which alarms once went quiet, or were wrong. The readings are simulated."""

import contextlib
import math
import random
import sqlite3
from itertools import pairwise

import pytest
from msgspec import structs

from edgephm.daemon import problems
from edgephm.errors import InputError
from edgephm.health.replay import replay
from edgephm.reading import Reading, values_of
from edgephm.store.database import DATABASE, replace_damaged
from edgephm.times import DAY, HOUR, MINUTE, iso
from tests.diagnosis.diagnosing import diagnoser
from tests.health.rig import (
    HEALTHY,
    START,
    alarm,
    burst,
    course,
    day_of,
    loud,
    of,
    ramp,
    reading,
    series,
    tracker,
)
from tests.laws.living import ARCING, FIVE, HOT, live, on_day, sample
from tests.support.command import edgephm, records
from tests.support.gateway import SUBSCRIBED

OLD_ARC = HEALTHY | {"h2": 60, "c2h2": 40, "c2h4": 25}
FLASHOVER = series(15) + series(20, start=15, base=OLD_ARC)


@pytest.mark.parametrize(
    ("gas", "rate", "base", "kind", "table_2"),
    [("c2h4", 10, HEALTHY, "gassing", 100), ("h2", 50, {"h2": 15}, "gassing", 90), ("co", 100, HEALTHY, "paper", 600)],
)
def test_a_steady_fault_is_heard_again_at_table_2_and_at_each_doubling(gas, rate, base, kind, table_2):
    readings = series(65, lambda day: {gas: rate * max(day - 20, 0)}, base=base, every=8 * HOUR)
    told = [event.evidence["readings"][-1][gas] for event in loud(of(tracker().step(readings), kind))]
    told = [level for level in told if level > table_2]
    assert len(told) >= 3
    assert told[0] < table_2 + rate
    assert all(2 * before <= after < 2 * before + rate for before, after in pairwise(told))


def test_a_sample_is_confirmed_by_the_next_and_called_again_as_its_gas_doubles():
    rows = [(0, (4, 8, 3, 4, 0)), (310, (15, 60, 24, 110, 1)), (411, (17, 75, 30, 145, 1)), (503, (14, 70, 32, 240, 0))]
    first, second, third = loud(of(tracker().step([sample(*row) for row in rows]), "gassing"))
    assert "rests on one sample" in first.message
    assert "A second sample confirms it" in second.message
    assert (day_of(third), third.message.startswith("C2H4 up 236 ppm (4 to 240)")) == (503, True)


WARM = HEALTHY | {"ch4": 30, "c2h4": 58, "c2h6": 12}


@pytest.mark.parametrize(
    ("samples", "base", "trouble"),
    [
        ([(-800, HEALTHY), (-500, HEALTHY | {"c2h4": 35}), (-200, WARM)], WARM,
         series(45, ramp("T3", 18, 30), start=30, base=WARM)),
        ([(-500, HEALTHY), (-210, OLD_ARC), (-205, OLD_ARC)], OLD_ARC, series(31, start=30, base=ARCING)),
        ([(29, HEALTHY | {"h2": 55})], HEALTHY, [reading(30 + count / 6) for count in range(60)]),
    ],
    ids=["hot spot", "flashover", "freezing"],
)  # fmt: skip
def test_an_acknowledged_laboratory_alarm_swallows_nothing_that_the_monitor_sees(gateway, samples, base, trouble):
    gateway.configure(T1=SUBSCRIBED, control={"mqtt": {"topic": "control"}})
    for name in ("T1", "control"):
        live(gateway, series(30, base=base), name)
    assert gateway.load([sample(*row) for row in samples])
    gateway.act("ack")
    gateway.new_events()
    calls, control = live(gateway, trouble), live(gateway, trouble, "control")
    assert control
    assert [(call.time, call.alarm) for call in calls] == [(call.time, call.alarm) for call in control]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (FLASHOVER, series(77, start=20, base=OLD_ARC) + series(80, start=77, base=ARCING)),
        (FLASHOVER, series(25, start=20, base=OLD_ARC) + series(26, start=25, base=ARCING)),
        ([sample(-320, HEALTHY), sample(-130, OLD_ARC), sample(-125, OLD_ARC)], [sample(78, ARCING)]),
    ],
    ids=["after the first is over", "while it stands", "samples"],
)  # fmt: skip
def test_a_new_flashover_that_comes_by_import_is_called(gateway, first, second):
    on_day(gateway, 80).load(first)
    gateway.act("ack")
    assert course(gateway.load(second)) == [("escalated", "critical")]


def test_a_second_problem_of_the_gateway_is_called_though_the_first_was_acknowledged(gateway):
    gateway.core.problems.set("topics", problems.topics_refused({"edgephm/north/a/b": "not authorized"}))
    assert len(gateway.calls()) == 1
    gateway.act("ack", "gateway")
    gateway.core.problems.set("reload", problems.reload_refused("a slip"))
    [call] = gateway.calls()
    assert ("a slip" in call.message, "a/b" in call.message) == (True, True)
    gateway.core.problems.set("reload", None)
    assert gateway.calls() == []
    assert "a slip" not in gateway.core.transformers["gateway"].alarms[0].message


@pytest.mark.parametrize("with_hydrogen", [False, True])
def test_analyses_that_always_come_after_a_quicker_channel_are_judged(gateway, with_hydrogen):
    for analysis in series(2, every=HOUR) + series(2.2, start=2, every=HOUR, base=ARCING):
        hydrogen = [
            reading(day_of_reading(analysis) + minute * MINUTE / DAY, {"h2": 15 + minute / 50})
            for minute in (0, 10, 20)
        ]
        values = analysis.values if with_hydrogen else (math.nan, *analysis.values[1:])
        live(gateway, [*hydrogen, structs.replace(analysis, values=values)])
    assert (gateway.active()["gassing"], gateway.status().counters["late"]) == ("critical", 0)


def day_of_reading(each):
    return (each.time - START) / DAY


@pytest.mark.parametrize("imported", [True, False])
def test_a_sample_stamped_hours_ahead_is_judged_with_a_doubt_about_its_time(gateway, imported):
    on_day(gateway, 400).load([sample(0, HEALTHY), sample(200, HEALTHY)])
    ahead = sample(400.125, ARCING)
    gateway.load([ahead]) if imported else gateway.core.take(ahead, "own")
    [call] = of(gateway.calls(), "gassing")
    assert (call.severity, "The clock is in doubt" in call.message) == ("critical", True)


def test_a_sample_with_a_time_of_day_alarms_like_one_without_and_a_wrong_origin_can_be_corrected(tmp_path):
    config, log = tmp_path / "edgephm.toml", tmp_path / "monitor.csv"
    config.write_text('state_dir = "state"\n[transformers.A]\n[transformers.B]\n[transformers.C]\n')
    rows = (",".join([iso(each.time), *map(str, each.values[:5])]) for each in series(30, every=8 * HOUR))
    log.write_text("\n".join(["time,h2,ch4,c2h6,c2h4,c2h2", *rows]))

    def load(name, when, *flags):
        (tmp_path / "lab.csv").write_text(f"time,h2,ch4,c2h6,c2h4,c2h2\n{when},20,30,8,60,48\n")
        events = records("import", tmp_path / "lab.csv", "-c", config, "--transformer", name, *flags)
        return {(event["alarm"], event["severity"]) for event in events}

    for name in "ABC":
        assert "taken for a monitor's readings" in edgephm("import", log, "-c", config, "--transformer", name).stderr
    expected = {("level", "critical"), ("sensor", "warning")}
    assert load("A", "2026-01-28") == load("B", "2026-01-28 10:30") == expected
    assert load("C", "2026-01-28 10:30", "--origin", "monitor") == set()
    told = edgephm("import", tmp_path / "lab.csv", "-c", config, "--transformer", "C").stderr
    assert "taken for laboratory samples" in told
    assert "give --origin lab" in told
    assert load("C", "2026-01-28 10:30", "--origin", "lab") == expected
    assert [action["action"] for action in records("export", "actions", "-c", config)] == ["refile"]


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("days", [1, 6])
def test_a_hot_spot_just_after_degassing_is_critical(gateway, declared, days):
    before = {"h2": 150, "ch4": 200, "c2h6": 80, "c2h4": 300, "c2h2": 0, "co": 600, "co2": 6000}
    after = {gas: ppm / 20 for gas, ppm in before.items()}
    live(gateway, series(20, base=before) + series(20 + days, start=20, base=after))
    if declared:
        gateway.act("rebaseline", reason="degassed", at=START + 20 * DAY)
    live(gateway, series(20.3 + days, burst({"h2": 80, "ch4": 100, "c2h4": 200}, 0), start=20 + days, base=after))
    assert gateway.active()["gassing"] == "critical"


@pytest.mark.parametrize("days", [0.01, 0.3, 3, 12])
def test_the_same_gas_is_a_warning_however_soon_it_comes(days):
    readings = series(40, ramp("T3", 33 / days, 20.1, 20.1 + days))
    assert course(loud(tracker().step(readings)))[0] == ("raised", "warning")


def test_reading_more_often_does_not_clear_an_alarm():
    hot = burst({"h2": 60, "ch4": 80, "c2h4": 120, "c2h6": 20}, 70)
    watcher = tracker()
    events = watcher.step(series(71, hot, every=7 * DAY) + series(86, hot, ramp("T3", 6, 70), start=71, every=DAY))
    assert "cleared" not in [event.event for event in events]
    assert (alarm(watcher, "gassing").active, alarm(watcher, "gassing").severity) == (True, "critical")


@pytest.mark.parametrize("history", ["whole", "purged", "damaged"])
@pytest.mark.parametrize("imported", ["an old log", "a sample", "nothing new"])
def test_an_import_clears_no_live_alarm(gateway, history, imported):
    live(
        gateway,
        series(40, every=HOUR) + series(65, burst(HOT, 0), lambda day: {"c2h4": day - 40}, start=40, every=HOUR),
    )
    recent = series(96, burst(HOT, 0), lambda day: {"c2h4": day - 40}, start=65, every=HOUR)
    if history == "damaged":
        with gateway.stopped():
            replace_damaged(gateway.folder / DATABASE)
    live(gateway, recent)
    if history == "purged":
        gateway.purge()
    before = gateway.alarm("gassing")
    gassed = HEALTHY | {"h2": 120, "ch4": 150, "c2h6": 60, "c2h4": 200, "co": 700, "co2": 6000}
    rows = {"an old log": series(30, base=gassed), "a sample": [sample(95, HEALTHY)], "nothing new": recent}[imported]
    gateway.load(
        [structs.replace(each, time=each.time - 800 * DAY) for each in rows] if imported == "an old log" else rows
    )
    after = gateway.alarm("gassing")
    assert (after.severity, after.state, after.event_id) == ("critical", "unacknowledged", before.event_id)
    assert of(live(gateway, series(97, burst(HOT, 0), lambda day: {"c2h4": day - 40}, start=96)), "gassing") == []


def test_a_restore_keeps_a_newer_alarm_and_its_unsent_call(gateway):
    live(gateway, [sample(0, HEALTHY), sample(200, HEALTHY)])
    gateway.back_up()
    live(gateway, [sample(395, ARCING), sample(397, ARCING)])
    before, unsent = gateway.status().alarms, gateway.core.store.outbox.unsent_events
    gateway.restore()
    assert (gateway.status().alarms, gateway.core.store.outbox.unsent_events) == (before, unsent)
    live(gateway, [sample(399, ARCING)])
    assert gateway.active() == {"gassing": "critical", "level": "critical"}


@pytest.mark.parametrize("gases", [HEALTHY, FIVE], ids=["seven gases", "five"])
def test_values_in_percent_raise_sensor_and_clear_nothing(gases):
    base, watcher = {gas: HEALTHY[gas] for gas in gases}, tracker()
    watcher.step(series(30, burst(HOT, 29), base=base))
    percent = [
        structs.replace(each, values=tuple(value / 1e4 for value in each.values))
        for each in series(90, burst(HOT, 0), start=30, base=base)
    ]
    events = watcher.step(percent)
    assert ({event.alarm for event in events}, events[-1].severity) == ({"sensor"}, "warning")
    assert (alarm(watcher, "gassing").active, bool(watcher.validity().blind)) == (True, True)


def test_an_alarm_follows_its_transformer_through_a_renumbering(gateway):
    gateway.configure(T1={"mqtt": {"topic": "a"}}, T2={"mqtt": {"topic": "b"}})
    live(gateway, series(10), "T1")
    live(gateway, series(10, burst(HOT, 8)), "T2")
    gateway.configure(T2={"mqtt": {"topic": "a"}}, T3={"mqtt": {"topic": "b"}})
    assert live(gateway, series(13, start=10), "T2") + live(gateway, series(13, burst(HOT, 0), start=10), "T3") == []
    assert (gateway.active("T2"), gateway.active("T3")["gassing"]) == ({}, "critical")


def test_clearing_live_arcing_takes_insistence_and_names_the_person(gateway):
    on_day(gateway, 30).load(series(30, ramp("D2", 22, 25)))
    for action, details in (("rebaseline", {}), ("shelve", {"alarm": "gassing", "lasts": DAY})):
        with pytest.raises(InputError, match="critical and its gas may still be rising"):
            gateway.act(action, reason="calibrated", **details)
    [cleared] = gateway.act("rebaseline", reason="calibrated", insist=True)
    assert (cleared.alarm, cleared.event, cleared.by) == ("gassing", "cleared", "ana")
    assert "No action" not in cleared.advice


def test_an_arc_is_critical_at_its_first_reading_and_keeps_people_away():
    [call] = loud(tracker().step([*series(10), reading(10, h2=900, ch4=250, c2h6=45, c2h4=500, c2h2=600)]))
    assert (call.severity, call.evidence["confirmed"], "Unconfirmed" in call.message) == ("critical", False, True)
    assert call.advice.startswith("Keep people away from the tank.")


@pytest.mark.parametrize("ethane", [210, 1500])
def test_ethane_that_has_not_moved_for_a_year_is_an_advisory(ethane):
    watcher = tracker()
    events = watcher.step([sample(0, (10, 10, 40, 2, 0)), *(sample(day, (10, 95, ethane, 2, 0)) for day in (365, 730))])
    assert {event.severity for event in events} == {"advisory"}
    assert [each.alarm for each in watcher.alarms() if each.active] == ["level"]


AIR = {"h2": 0, "ch4": 3, "c2h6": 2, "c2h4": 4.5, "c2h2": 2.4, "co": 0.2, "co2": 590}
MILD = {"h2": 20, "ch4": 80, "c2h6": 400, "c2h4": 9, "c2h2": 0, "co": 130}


@pytest.mark.parametrize(
    ("base", "blind"),
    [(MILD | {"co2": 2100}, AIR), (MILD, {gas: ppm / 20 for gas, ppm in MILD.items()})],
    ids=["air", "a twentieth"],
)
def test_a_blind_monitor_raises_sensor_and_its_return_is_no_fault(base, blind):
    watcher = tracker()
    watcher.step(series(120, base=base, every=DAY))
    events = watcher.step(series(210, start=120, base=blind, every=DAY, noise=0.1))
    assert ({event.alarm for event in events}, alarm(watcher, "sensor").severity) == ({"sensor"}, "warning")
    assert [(event.alarm, event.event) for event in watcher.step(series(260, start=210, base=base, every=DAY))] == [
        ("sensor", "cleared")
    ]


def test_a_bad_reading_that_is_sent_again_and_again_is_still_one_reading():
    readings = series(10, burst({"c2h2": 8, "h2": 90}, 5, 5.01), every=HOUR)
    again = [structs.replace(each, time=each.time + 5 * MINUTE * count) for each in readings for count in range(12)]
    assert (
        course(tracker().step(again))
        == course(tracker().step(readings))
        == [("raised", "warning"), ("cleared", "warning")]
    )


def test_a_gas_that_is_not_resent_has_not_failed():
    first, *rest = series(40, noise=0.3)
    changes = [structs.replace(each, values=(*each.values[:4], math.nan, *each.values[5:])) for each in rest]
    assert tracker().step([first, *changes]) == []


@pytest.mark.parametrize("noise", [0, 0.1, 0.3])
@pytest.mark.parametrize("step", [5, 600])
def test_a_sensor_of_whole_ppm_is_not_frozen_however_often_it_is_read(step, noise):
    scatter, [absent, *_] = random.Random(1).gauss, [values_of({})[0][1:]]
    levels = (
        (time, round(20 + 3 * math.sin(time / DAY * math.tau) + scatter(0, noise))) for time in range(0, 345_600, step)
    )
    assert tracker().step([Reading("T1", START + time, (float(level), *absent)) for time, level in levels]) == []


def test_rows_that_come_twice_set_no_pace():
    assert list(replay(tracker(), [each for once in series(10, every=DAY) for each in (once, once)])) == []


def test_a_constant_rate_is_never_said_to_quicken():
    events = tracker().step(series(300, lambda day: {"c2h2": 0.3 * max(day - 30, 0), "h2": 0.1 * max(day - 30, 0)}))
    assert len(loud(events)) > 3
    assert not [event for event in events if "faster" in event.message]


def test_the_rise_of_co_is_told_from_its_onset():
    [first, *_] = tracker().step(series(40, lambda day: {"co": 100 * max(day - 30, 0)}, every=8 * HOUR))
    assert "CO up 235 ppm (219 to 454) in 2 days: a mean of 101 ppm a day" in first.message


def test_an_alarms_figures_follow_the_readings_and_keep_their_own_time(gateway):
    readings = series(30, lambda day: {"c2h2": 5 * max(day - 25, 0)}, noise=0)
    calls = of(live(gateway, readings), "gassing")
    standing = gateway.alarm("gassing")
    assert standing.message.startswith("C2H2 up 24 ppm (0 to 24) in 5 days; C2H2 is now rising 5 ppm a day.")
    assert standing.since == next(call.time for call in calls if call.severity == "critical") > calls[0].time
    [answer] = on_day(gateway, 33).act("ack", alarm="gassing")
    assert (day_of(answer), answer.measured.timestamp(), standing.measured) == (33, readings[-1].time, answer.measured)
    assert "Measured 2026-01-30 20:00 UTC" in answer.message


def test_an_import_announces_the_present_figures_and_since_when_they_have_stood(gateway):
    readings = series(400, lambda day: {"co": 2.2 * day, "co2": 7 * day}, every=DAY, noise=0)
    [raised] = on_day(gateway, 500).load(readings)
    assert (day_of(raised), raised.measured.timestamp()) == (500, readings[-1].time)
    assert raised.message.startswith("CO is 1,098 ppm")
    assert (gateway.alarm("paper").since.timestamp() - START) / DAY == 174


@pytest.mark.parametrize(
    ("readings", "day", "why"),
    [
        (series(10, every=HOUR), 12, "overdue"),
        ([reading(0)], 200, "overdue"),
        ([*series(10), *(reading(day, dict.fromkeys(HEALTHY, 0)) for day in (10, 10.1))], 10.1, "no usable"),
        ([reading(day, dict.fromkeys(FIVE, 0)) for day in (0, 0.1)], 0.1, "no usable"),
        ([sample(0, {"co": 200, "co2": 2000})], 1, "no usable"),
        ([sample(0, HEALTHY), sample(365, {"co": 200, "co2": 2000})], 366, "no usable"),
    ],
)
def test_unknown_is_never_normal(gateway, readings, day, why):
    on_day(gateway, day)
    live(gateway, readings)
    gateway.restart()
    assert (gateway.status().state, why in gateway.status().unknown) == ("unknown", True)


def test_what_may_be_stray_gas_orders_no_survey():
    def stray(day):
        return {
            gas: ppm * -math.expm1(-max(day - 30, 0) / 48) for gas, ppm in {"h2": 250, "ch4": 20, "c2h6": 15}.items()
        }

    calls = loud(tracker().step(series(240, stray)))
    assert calls
    assert all("stray gassing" in call.message and "survey" not in call.advice for call in calls)


def test_paper_in_a_hot_spot_is_told():
    readings = series(60, ramp("T3", 15, 30), lambda day: {"co": 30 * max(day - 30, 0), "co2": 40 * max(day - 30, 0)})
    assert "paper is probably involved" in loud(of(tracker().step(readings), "gassing"))[-1].message


def test_a_call_gives_one_time_to_sample():
    for call in loud(tracker().step([sample(0, (10, 8, 6, 5, 0)), sample(365, (200, 60, 10, 80, 30))])):
        assert f"{call.message} {call.advice}".lower().count("sample ") - call.message.count("one sample") <= 1
        assert "ample" in call.advice


@pytest.mark.parametrize("gases", [(85, 45, 30, 95, 1.5), (60, 15, 5, 12, 6.5)])
def test_a_sample_that_diagnose_names_is_an_advisory_to_resample(gases):
    watcher = tracker()
    [event] = watcher.step([sample(0, gases)])
    named = diagnoser().diagnose(sample(0, gases)).fault
    assert (event.alarm, event.severity, event.fault) == ("level", "advisory", named)
    assert "sample within a month" in event.advice


def test_what_people_did_outlives_a_change_to_what_is_learned(gateway):
    live(gateway, series(20, ramp("T3", 20, 10)))
    gateway.act("rebaseline", reason="calibrated", at=START + 2 * DAY)
    gateway.act("ack", alarm="gassing")
    gateway.act("shelve", alarm="level", reason="known", lasts=DAY)
    before, prognosis = gateway.status().alarms, gateway.status().latest.prognosis
    gateway.new_events()
    with gateway.stopped(), contextlib.closing(sqlite3.connect(gateway.folder / DATABASE)) as store, store:
        store.execute("UPDATE transformers SET learned = x'00'")
    gateway.wait(0)
    assert (gateway.status().alarms, gateway.status().latest.prognosis, gateway.new_events()) == (before, prognosis, [])
    assert gateway.act("undo-rebaseline") == []
