from typing import get_args

import pytest

from edgephm.errors import InputError
from edgephm.health.inputs import Condition, Tick
from edgephm.health.lifecycle import TRANSITIONS
from edgephm.records.event import State
from edgephm.times import DAY
from tests.health.rig import START, action, alarm, course, loud, ramp, reading, series, tracker


def _cause(severity, day=0):
    return Condition(START + day * DAY, "sensor", severity, "Trouble.", "Look.")


def _tick(day):
    return Tick(START + day * DAY, 0)


ACK = action("ack", 0)
SHELVE = action("shelve", 0, alarm="sensor", reason="known", until=2)
SERVICE = action("service", 0, reason="oil work", until=2)
ADVISORY, WARNING, CRITICAL, GONE = map(_cause, ("advisory", "warning", "critical", None))


@pytest.mark.parametrize(
    ("inputs", "last_events", "state"),
    [
        ([WARNING], ["raised"], "unacknowledged"),
        ([WARNING, WARNING], [], "unacknowledged"),
        ([WARNING, ACK], ["acknowledged"], "acknowledged"),
        ([WARNING, ACK, GONE], ["cleared"], "normal"),
        ([WARNING, GONE], ["cleared"], "returned"),
        ([WARNING, GONE, ACK], ["acknowledged"], "normal"),
        ([WARNING, GONE, ADVISORY], ["raised"], "unacknowledged"),
        ([WARNING, ACK, ADVISORY], ["updated"], "acknowledged"),
        ([WARNING, ACK, CRITICAL], ["escalated"], "unacknowledged"),
        ([WARNING, SHELVE], ["shelved"], "shelved"),
        ([WARNING, SHELVE, GONE, WARNING], ["updated"], "shelved"),
        ([WARNING, SHELVE, CRITICAL], ["escalated"], "unacknowledged"),
        ([ADVISORY, SHELVE, GONE, WARNING], ["raised"], "unacknowledged"),
        ([CRITICAL, SHELVE, GONE, CRITICAL], ["raised"], "unacknowledged"),
        ([WARNING, SHELVE, _tick(1.9)], [], "shelved"),
        ([WARNING, SHELVE, _tick(2)], ["unshelved"], "unacknowledged"),
        ([WARNING, SHELVE, _tick(-20000)], ["unshelved"], "unacknowledged"),
        ([WARNING, SHELVE, GONE, action("unshelve", 1)], ["unshelved"], "normal"),
        ([SHELVE, WARNING, _tick(2)], ["unshelved", "raised"], "unacknowledged"),
        ([SERVICE, CRITICAL], ["updated"], "out_of_service"),
        ([SERVICE, CRITICAL, action("return", 1)], ["unshelved", "raised"], "unacknowledged"),
        ([WARNING, SERVICE, CRITICAL, _tick(2)], ["unshelved", "escalated"], "unacknowledged"),
        ([SERVICE, WARNING, GONE, _tick(2)], ["unshelved"], "normal"),
    ],
)
def test_transitions_across_a_restart_at_every_step(inputs, last_events, state):
    watcher = tracker()
    for each in inputs:
        watcher = tracker(watcher.save())
        events = watcher.step(each)
    assert [change for change, _ in course(events, "sensor")] == last_events
    assert alarm(watcher, "sensor").state == state


def test_the_table_covers_every_state():
    assert set(TRANSITIONS) == set(get_args(State))


@pytest.mark.parametrize(
    ("refused", "words"),
    [
        (action("ack", 1, alarm="papre"), "did you mean paper"),
        (action("ack", 1, alarm="paper"), "no paper alarm to acknowledge"),
        (action("ack", 1, event="north-T1-e-1"), "acknowledge north-T1-e-2"),
        (action("shelve", 1, reason="why", until=2), "which alarm"),
        (action("shelve", 1, alarm="sensor", until=2), "reason"),
        (action("shelve", 1, alarm="sensor", reason="why"), "an end in the future"),
        (action("service", 1, reason="why", until=0.5), "an end in the future"),
        (action("service", 1, reason="why", until=200), "at most 90 days"),
        (action("unshelve", 1), "no shelved alarm"),
        (action("return", 1), "not out of service"),
        (action("rebaseline", 1, reason="bored"), "degassed, replaced, calibrated"),
        (action("rebaseline", 1, reason="degassed", at=2), "future"),
        (action("undo-rebaseline", 1), "no rebaseline"),
    ],
)
def test_a_refused_action_says_why_and_changes_nothing(refused, words):
    watcher = tracker()
    watcher.step(WARNING)
    watcher.step(CRITICAL)
    before = watcher.save()
    with pytest.raises(InputError, match=words):
        watcher.step(refused)
    assert watcher.save() == before


def test_an_acknowledgement_names_its_event_and_its_operator():
    watcher = tracker()
    [raised] = watcher.step(WARNING)
    [answer] = watcher.step(action("ack", 1, event=raised.id))
    assert (raised.id, answer.id, answer.by) == ("north-T1-e-1", "north-T1-e-2", "ana")


def test_out_of_service_hides_a_hot_spot_but_not_critical_acetylene():
    watcher = tracker()
    watcher.step(series(10))
    watcher.step(action("service", 10, reason="oil work", until=30))
    assert loud(watcher.step(series(15, ramp("T2", 10, 10), start=10))) == []
    events = watcher.step([reading(day, h2=150, ch4=60, c2h4=80, c2h2=75 + day) for day in (15.1, 15.2)])
    assert [(event.alarm, event.event, event.severity) for event in loud(events)] == [
        ("gassing", "raised", "critical"),
        ("gassing", "escalated", "critical"),
        ("level", "raised", "critical"),
    ]
    watcher.step(action("service", 16, reason="still working", until=30))
    assert alarm(watcher, "gassing").state == "unacknowledged"


def test_a_test_alarm_annunciates_each_time_and_ends_when_answered_or_after_an_hour():
    watcher = tracker()
    assert course(watcher.step(action("test-alarm", 0)), "test") == [("raised", "warning")]
    assert len(loud(watcher.step(action("test-alarm", 0, severity="critical")))) == 1
    assert [event.event for event in watcher.step(ACK)] == ["acknowledged", "cleared"]
    watcher.step(action("test-alarm", 0))
    assert course(watcher.step(_tick(0.05)), "test") == [("cleared", "warning")]


def test_a_cause_is_saved_once_and_is_still_shown_after_it_has_cleared_unanswered():
    watcher = tracker()
    watcher.step(Condition(START, "link", "warning", "The port is gone.", "Plug it in."))
    assert watcher.save()[0].count(b"The port is gone.") == 1
    watcher.step(Condition(START + 1, "link", None, "The port is back.", ""))
    returned = alarm(tracker(watcher.save()), "link")
    assert (returned.state, returned.severity, returned.message) == ("returned", "warning", "The port is gone.")
