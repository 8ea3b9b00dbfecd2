"""Stories in which one thing after another could silence an alarm or make a needless call. All are simulated."""

import contextlib
import math
import sqlite3
import time

import pytest

from edgephm.errors import InputError
from edgephm.store.database import DATABASE, restore
from edgephm.times import DAY, HOUR, MINUTE, iso
from tests.health.rig import HEALTHY, alarm, burst, course, day_of, loud, made, of, ramp, reading, series, tracker
from tests.laws.living import ARCING, HOT, live, on_day, sample
from tests.support.command import edgephm

OLD_GAS = HEALTHY | {"h2": 120, "ch4": 150, "c2h6": 80, "c2h4": 160, "c2h2": 14}
NEARLY_AIR = {"h2": 5, "ch4": 1.5, "c2h6": 1, "c2h4": 1, "c2h2": 0.3, "co": 3, "co2": 520, "water": 6}
ARC = ramp("D2", 8, 30)


def cleared(events):
    return [event for event in of(events, "gassing") if event.event == "cleared"]


def test_a_sample_clears_nothing_while_another_of_the_fault_s_gases_climbs():
    rows = {0: (20, 12, 8, 6, 0), 90: (120, 40, 10, 50, 25), 93: (130, 42, 11, 54, 28), 125: (400, 120, 20, 200, 27)}
    last = of(tracker().step([sample(*row) for row in rows.items()]), "gassing")[-1]
    assert (last.event, last.severity, day_of(last)) == ("escalated", "critical", 125)


def test_a_steady_fault_is_not_over_because_each_sample_adds_less_than_its_accuracy():
    events = tracker().step([sample(90 * count, (20, 12, 8, 6 + 40 * count, 0)) for count in range(24)])
    assert cleared(events) == []
    assert not any("faster" in event.message for event in events)


def test_weekly_readings_of_a_steady_fault_call_as_it_doubles_and_not_each_week():
    calls = loud(of(tracker().step(series(200, ramp("T3", 6, 20), every=7 * DAY)), "gassing"))
    assert {call.evidence["rule"] for call in calls if day_of(call) > 50} == {"backstop"}


def _fading(days, base, takes, *additions, until=math.inf):
    """From day 45 the monitor loses the oil, and goes towards air."""

    def lost(day):
        share = -math.expm1((45 - day) / takes) if 45 < day < until else 0
        in_oil = {gas: ppm + sum(add(day).get(gas, 0) for add in additions) for gas, ppm in base.items()}
        return {gas: (NEARLY_AIR[gas] - ppm) * share for gas, ppm in in_oil.items()}

    return series(days, lost, *additions, base=base)


@pytest.mark.parametrize("takes", [0.01, 1, 3, 10])
def test_a_monitor_that_loses_the_oil_clears_no_arc_however_slowly(takes):
    events = tracker().step(_fading(140, HEALTHY, takes, ARC))
    assert (cleared(events), of(events, "sensor")[-1].severity) == ([], "warning")


@pytest.mark.parametrize("gases", [OLD_GAS, ["h2", "ch4", "c2h6", "c2h4", "c2h2"]], ids=["seven gases", "five"])
@pytest.mark.parametrize("takes", [5, 20])
def test_a_monitor_that_faded_for_weeks_may_be_mended(takes, gases):
    events = tracker().step(_fading(120, {gas: OLD_GAS[gas] for gas in gases}, takes, until=90))
    assert (of(events, "gassing"), bool(of(events, "sensor"))) == ([], True)


@pytest.mark.parametrize("floor", [0, 0.3])
def test_acetylene_that_vanishes_alone_clears_no_arc(floor):
    arc = made("D2", 100)
    events = tracker().step(series(55, burst(arc, 30), burst({"c2h2": floor - arc["c2h2"]}, 30.6)))
    assert (cleared(events), loud(events)[0].severity) == ([], "critical")


def test_acetylene_that_vanishes_while_the_gases_that_came_with_it_stay_is_a_dead_channel():
    arc, watcher = made("D2", 600), tracker()
    watcher.step(series(90, burst(arc, 30), burst({"c2h2": -arc["c2h2"]}, 30.6)))
    assert {each.alarm: each.severity for each in watcher.alarms() if each.active} == {
        "gassing": "critical",
        "level": "critical",
        "sensor": "warning",
    }


def test_acetylene_that_faded_slowly_is_no_excuse_for_a_flashover():
    def faded(day):
        return {"c2h2": 6 * math.exp(-max(day - 60, 0) / 15)}

    assert course(tracker().step(series(86, faded, burst({"c2h2": 4.5, "h2": 4.5}, 85))))[-1][1] == "critical"


def test_one_blip_of_acetylene_makes_no_later_flashover_smaller():
    events = tracker().step(series(61, burst({"c2h2": 2}, 20, 20.1), burst({"c2h2": 4.5, "h2": 9}, 60), noise=0.2))
    assert course(events) == [("raised", "warning"), ("escalated", "critical")]


def test_a_repair_and_a_degassing_that_nobody_declared_end_every_alarm_and_call_for_nothing():
    def left(day):
        return 1 if day < 100 else 0.05 + 0.13 * -math.expm1((100 - day) / 40)

    watcher = tracker()
    events = watcher.step(series(400, ramp("D2", 12, 60, 95), base=OLD_GAS, gain=left, every=8 * HOUR))
    assert [event for event in loud(of(events, "gassing")) if day_of(event) > 100] == []
    assert {each.alarm for each in watcher.alarms() if each.active} <= {"level"}


def test_samples_that_give_way_to_daily_readings_show_no_new_pace():
    fault = ramp("D2", 12, 50)
    events = tracker().step(series(85, fault, every=7 * DAY) + series(100, fault, start=85, every=DAY))
    assert not any("faster" in event.message for event in events)


def test_a_reading_that_confirms_a_rise_and_shows_far_more_is_called():
    watcher = tracker()
    watcher.step(series(30, burst(made("D2", 600), 10)))
    second = [reading(day, ARCING, c2h2=ppm) for day, ppm in ((30, 380), (30.2, 900))]
    assert course(watcher.step(second)) == [("escalated", "critical")] * 2


def test_a_large_arc_is_not_called_small_at_its_first_reading():
    [call] = of(tracker().step([*series(10), reading(10, ARCING)]), "gassing")
    assert "still small" not in call.message


def test_a_channel_that_sinks_to_its_floor_is_dead_and_gives_no_present_figure():
    watcher = tracker()
    watcher.step(series(70, ARC, lambda day: {"c2h2": 0.3 - ARC(day)["c2h2"]} if day > 45 else {}))
    assert "impossible zeros for C2H2" in alarm(watcher, "sensor").message
    assert "C2H2" not in alarm(watcher, "gassing").message


def test_hydrocarbons_that_read_low_for_a_week_are_no_emergency_when_they_come_back():
    events = tracker().step(series(70, burst({"c2h4": -140, "ch4": -130}, 40, 47), base=OLD_GAS))
    assert of(events, "gassing") == []


@pytest.mark.parametrize("gases", [OLD_GAS, ["h2", "ch4", "c2h4", "c2h2", "co"]], ids=["seven gases", "no CO2"])
def test_a_fault_that_burns_paper_is_no_new_calibration(gases):
    base = {gas: OLD_GAS[gas] for gas in gases}
    step = burst({"c2h2": 7, "h2": 12, "co": 110, "co2": 950}, 40)
    assert course(tracker().step(series(41, step, base=base)))[-1] == ("escalated", "critical")

    def paper(day):
        return {"co": 11 * max(day - 40, 0), "co2": 95 * max(day - 40, 0)}

    smouldering = series(60, ramp("T3", 14, 40), paper, base=base)
    assert day_of(loud(of(tracker().step(smouldering), "gassing"))[0]) < 45


def test_seasons_may_move_one_gas_more_than_the_others():
    def summer(day):
        return {gas: OLD_GAS[gas] * 0.18 * math.sin(day / 58) for gas in ("c2h4", "co", "co2")}

    assert of(tracker().step(series(500, summer, base=OLD_GAS, every=DAY)), "gassing") == []


def test_a_hot_spot_that_samples_show_again_after_degassing_is_called():
    rows = {0: (100, 200, 60, 300, 2, 400, 4000), 100: (5, 5, 2, 8, 0, 30, 400), 190: (70, 110, 30, 190, 2, 170, 1800)}
    samples = [sample(day, dict(zip(HEALTHY, gases, strict=False))) for day, gases in rows.items()]
    assert [day_of(call) for call in loud(of(tracker().step(samples), "gassing"))] == [190]


def test_a_warm_up_without_co2_is_no_arc():
    base = {gas: OLD_GAS[gas] / 2 for gas in ("h2", "ch4", "c2h6", "c2h4", "c2h2")}
    assert (
        loud(of(tracker().step(series(10, base=base, gain=lambda day: 1 - 0.9 * math.exp(-day / 0.6))), "gassing"))
        == []
    )


def test_a_monitor_that_writes_zero_below_its_detection_limit_makes_no_acetylene():
    def flickering(day):
        return {"c2h2": 2.1 if day < 1 or day % 20 < 1 else 0}

    assert of(tracker().step(series(100, flickering, noise=0.2)), "gassing") == []


@pytest.mark.parametrize("gap", [7, 14, 26])
def test_a_gap_does_not_make_a_known_hot_spot_sudden(gap):
    fault = ramp("T3", 8, 20)
    events = tracker().step(series(28, fault) + series(32 + gap, fault, start=28 + gap))
    assert {event.severity for event in of(events, "gassing")} == {"warning"}


def test_an_alarm_whose_gas_has_gone_again_still_shows_its_cause():
    watcher = tracker()
    watcher.step(series(20.9, burst({"c2h2": 20}, 20, 20.4)))
    assert ["C2H2 has been as high as 20 ppm" in each.message for each in watcher.alarms()] == [True, True]


def test_a_first_sample_with_extreme_acetylene_keeps_people_away():
    [event] = tracker().step([sample(0, ARCING)])
    assert ("Keep people away" in event.advice, "switching out" in event.advice) == (True, False)


def test_a_sample_of_other_gases_redates_no_figure():
    watcher = tracker()
    watcher.step([sample(0, HEALTHY), sample(390, ARCING)])
    before = watcher.alarms()
    watcher.step([sample(398, {"co": 190, "co2": 1500})])
    assert [(each.measured, "2027-02-03" in each.message) for each in watcher.alarms()] == [
        (each.measured, False) for each in before
    ]


def test_a_second_sample_of_the_same_date_is_called(gateway):
    on_day(gateway, 400).load([sample(0, HEALTHY), sample(390, ARCING)])
    gateway.act("ack")
    worse = [sample(390, ARCING | {"c2h2": 1280, "h2": 2100})]
    assert [(event.event, "C2H2 1,280" in event.message) for event in of(gateway.load(worse), "gassing")] == [
        ("escalated", True)
    ]
    assert gateway.load(worse) == gateway.load([sample(100, HEALTHY)]) == []


def test_a_sample_from_the_future_clears_nothing(gateway):
    live(gateway, [sample(0, HEALTHY), sample(200, ARCING), sample(202, ARCING)])
    for day in (400, 800):
        on_day(gateway, day).core.take(sample(day + 9000, HEALTHY), "own")
    assert gateway.active() == {"gassing": "critical", "level": "critical"}


def test_a_file_with_a_mistyped_year_is_refused_whole(tmp_path):
    config, file, typo = tmp_path / "edgephm.toml", tmp_path / "lab.csv", iso(time.time() // DAY * DAY + 3650 * DAY)
    config.write_text('state_dir = "state"\n[transformers.T1]\n')
    file.write_text(f"time,h2,ch4,c2h6,c2h4,c2h2\n2020-01-28T00:00Z,20,9,8,6,0\n{typo},21,9,8,6,0\n")
    assert (
        f"nothing was imported: a row for T1 is dated {typo}" in edgephm("import", file, "-c", config, expect=2).stderr
    )


def test_a_degassing_that_would_clear_a_critical_level_takes_insistence(gateway):
    live(gateway, [sample(0, ARCING)])
    on_day(gateway, 3)
    with pytest.raises(InputError, match="level alarm is critical"):
        gateway.act("rebaseline", reason="degassed")
    assert course(gateway.act("rebaseline", reason="degassed", insist=True), "level") == [("cleared", "critical")]
    assert "since the rebaseline" in gateway.status().unknown


def test_a_late_arc_does_not_wait_because_of_an_import(gateway):
    on_day(gateway, 10).load(series(10))
    for hours in (7, 6):
        gateway.core.take(reading(10 - hours * HOUR / DAY, ARCING, c2h2=380 + hours), "own")
    gateway.wait(2 * MINUTE)
    assert gateway.active()["gassing"] == "critical"


def _lose_what_was_learned(gateway):
    """As an upgrade does."""
    with gateway.stopped(), contextlib.closing(sqlite3.connect(gateway.folder / DATABASE)) as database, database:
        database.execute("UPDATE transformers SET learned = NULL")


def test_a_flashover_that_comes_before_the_history_is_relearned_is_called(gateway):
    first, second = burst(made("D2", 600), 10), burst({"c2h2": 30, "h2": 15, "c2h4": 8}, 30)
    live(gateway, series(30, first))
    gateway.act("ack")
    _lose_what_was_learned(gateway)
    calls = live(gateway, series(30.3, first, second, start=30))
    gateway.wait(0)
    assert course(calls + gateway.calls()) == [("escalated", "critical")]


def test_restoring_twice_keeps_an_alarm(gateway):
    live(gateway, series(10))
    gateway.back_up()
    live(gateway, series(12, start=10, base=ARCING))
    before = gateway.active()
    with gateway.stopped():
        for _ in range(2):
            restore(gateway.folder, gateway.folder / "backup.db")
    assert gateway.active() == before == {"gassing": "critical", "level": "critical"}


def test_a_restore_undoes_no_rebaseline_and_no_return_to_service(gateway):
    live(gateway, series(10))
    gateway.act("service", reason="oil work", lasts=60 * DAY)
    gateway.back_up()
    gateway.act("return")
    live(gateway, series(25, burst(made("T2", 30), 12), start=10))
    gateway.act("rebaseline", reason="calibrated")
    gateway.restore()
    gateway.wait(0)
    assert live(gateway, series(27, burst(made("T2", 30), 0), start=25.1)) == []
    assert course(live(gateway, series(28, burst(made("T2", 30), 0), burst(HOT, 0), start=27)))[-1] == (
        "escalated",
        "critical",
    )


def test_a_restore_finds_a_transformer_that_has_changed_its_name_and_its_monitor(gateway):
    live(gateway, series(10))
    gateway.back_up()
    gateway.configure(X={"mqtt": {"topic": "new"}, "renamed_from": "T1"})
    live(gateway, series(12, start=10, base=ARCING), "X")
    gateway.restore()
    assert (gateway.active("X")["gassing"], gateway.active("gateway")) == ("critical", {})
    assert gateway.core.store.history.count("X") == 60
    before = gateway.status("X").alarms
    gateway.wait(0)
    assert gateway.status("X").alarms == before
