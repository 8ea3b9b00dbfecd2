import contextlib
from datetime import timedelta

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.errors import InputError
from edgephm.fleet import state as module
from edgephm.fleet.state import EVENT_WAIT, RECONNECT_WAIT, Fleet
from tests.outputs.records import DATE, alarm, event, presence

EVENT, ALARM, STATUS = "edgephm/north/T1/event", "edgephm/north/T1/alarm/gassing", "edgephm/north/status"
PATIENCE = 20


def connected(gateway=None):
    fleet = Fleet(gateway, PATIENCE, 0)
    fleet.broker_found(0, DATE)
    return fleet


@pytest.fixture
def fleet():
    return connected()


def send(fleet, topic, record, now=0):
    return fleet.receive(topic, msgspec.json.encode(record), now)


def news(fleet, *times):
    return [(found.gateway, found.event) for now in times for found in fleet.tick(now, DATE)]


def test_a_redelivered_event_is_dropped_but_another_gateways_with_that_id_is_not(fleet):
    assert send(fleet, EVENT, event()) == event()
    assert send(fleet, EVENT, event()) is None
    assert send(fleet, "edgephm/south/T1/event", event(gateway="south"))


def test_memory_is_bounded_and_events_still_pass(fleet, monkeypatch):
    monkeypatch.setattr(module, "MAX_RECORDS", 5)
    for number in range(20):
        assert send(fleet, EVENT, event(f"e{number}", transformer=f"T{number}"))
        with contextlib.suppress(InputError):
            send(fleet, f"edgephm/north/T{number}/alarm/gassing", alarm(transformer=f"T{number}"))
        with contextlib.suppress(InputError):
            fleet.receive(f"edgephm/site{number}/bridge", b"0", 0)
    assert max(len(held) for held in vars(fleet).values() if isinstance(held, dict | set)) == 5
    assert send(fleet, EVENT, event("e19")) is None


def test_an_unacknowledged_alarm_whose_event_was_missed_is_news_once(fleet):
    send(fleet, ALARM, alarm(fault="D2"))
    assert fleet.tick(EVENT_WAIT - 1, DATE) == []
    assert not fleet.unanswered(DATE), "a reminder would come before the first call"
    [missed] = fleet.tick(EVENT_WAIT, DATE)
    assert (missed.id, missed.fault, missed.annunciates) == ("e1", "D2", True)
    assert list(fleet.unanswered(DATE).values()) == [missed]
    send(fleet, ALARM, alarm(fault="D2"), now=100)
    assert fleet.tick(1000, DATE) == []


def test_an_alarm_that_came_and_went_unseen_says_so(fleet):
    send(fleet, ALARM, alarm(active=False, state="returned"))
    [missed] = fleet.tick(EVENT_WAIT, DATE)
    assert missed.annunciates
    assert missed.message.startswith("Since cleared")
    assert not fleet.unanswered(DATE), "it has cleared, so it is told once"


@pytest.mark.parametrize("order", [1, -1])
def test_the_state_and_its_own_event_are_one_piece_of_news(fleet, order):
    told = [send(fleet, *message) for message in [(ALARM, alarm()), (EVENT, event())][::order]]
    assert [*filter(None, told), *fleet.tick(100, DATE)] == [event()]


@pytest.mark.parametrize("state", ["acknowledged", "shelved", "out_of_service", "normal"])
def test_an_answered_alarm_is_neither_news_nor_reminded_of(fleet, state):
    send(fleet, EVENT, event("e0"))
    send(fleet, ALARM, alarm())
    assert fleet.unanswered(DATE)
    send(fleet, ALARM, alarm(state=state))
    assert fleet.tick(100, DATE) == []
    assert not fleet.unanswered(DATE)


@pytest.mark.parametrize(
    "ending", [{"event": "acknowledged"}, {"event": "cleared"}, {"event": "updated", "severity": "warning"}]
)
def test_events_alone_start_and_end_reminders(fleet, ending):
    send(fleet, EVENT, event())
    assert list(fleet.unanswered(DATE).values()) == [event()]
    send(fleet, EVENT, event("e2", **ending))
    assert not fleet.unanswered(DATE)


@pytest.mark.parametrize("order", [1, -1])
def test_a_reminder_gives_the_present_figures(fleet, order):
    present = alarm(message="C2H2 up 17 ppm (7 to 24).", measured=DATE)
    for message in [(ALARM, present), (EVENT, event())][::order]:
        send(fleet, *message)
    [reminder] = fleet.unanswered(DATE).values()
    assert (reminder.id, reminder.message, reminder.measured) == (event().id, present.message, DATE)


def test_an_old_acknowledgement_from_the_backlog_does_not_silence_a_newer_alarm(fleet):
    send(fleet, ALARM, alarm(event_id="e5"))
    send(fleet, EVENT, event("e2", event="acknowledged"))
    fleet.tick(EVENT_WAIT, DATE)
    assert [owed.id for owed in fleet.unanswered(DATE).values()] == ["e5"]


def test_only_an_outage_that_lasts_is_news(fleet):
    send(fleet, STATUS, presence(False))
    assert news(fleet, 0, PATIENCE - 1) == []
    send(fleet, STATUS, presence(True))
    assert news(fleet, 50) == []
    send(fleet, STATUS, presence(False))
    assert news(fleet, 60, 60 + PATIENCE, 500) == [("north", "raised")]
    send(fleet, STATUS, presence(True))
    assert news(fleet, 501, 502) == [("north", "cleared")]


def test_a_gateway_behind_a_dead_bridge_is_offline_whatever_its_last_status_said(fleet):
    send(fleet, STATUS, presence(True))
    fleet.receive("edgephm/north/bridge", b"0", 0)
    assert news(fleet, 0, PATIENCE) == [("north", "raised")]
    fleet.receive("edgephm/north/bridge", b"1", 30)
    assert news(fleet, 30) == [("north", "cleared")]


def test_a_gateway_that_is_asked_for_and_never_heard_of_is_offline():
    assert news(connected("nroth"), 0, PATIENCE) == [("nroth", "raised")]


def test_clearing_a_retired_gateways_status_forgets_it(fleet):
    send(fleet, STATUS, presence(False))
    fleet.receive(STATUS, b"", 0)
    assert news(fleet, 0, 100) == []


def test_after_a_broker_restart_only_the_gateway_that_stays_away_is_news(fleet):
    send(fleet, STATUS, presence(True))
    send(fleet, "edgephm/south/status", presence(True, "south"))
    fleet.broker_lost("refused", 10)
    assert fleet.broker_found(15, DATE) is None
    assert news(fleet, 15, 14 + RECONNECT_WAIT) == []
    send(fleet, STATUS, presence(True))
    assert news(fleet, 15 + RECONNECT_WAIT) == [("south", "raised")]


def test_a_status_that_comes_ahead_of_the_subscriptions_answer_counts(fleet):
    send(fleet, STATUS, presence(True))
    fleet.broker_lost("refused", 10)
    send(fleet, STATUS, presence(True), now=15)
    fleet.broker_found(15, DATE)
    assert news(fleet, 15, 1000) == []


def test_a_broker_that_is_never_reached_is_itself_an_alarm():
    fleet = Fleet(None, PATIENCE, 0)
    fleet.broker_lost("Connection refused", 1)
    [lost] = [found for now in range(200) for found in fleet.tick(now, DATE)]
    assert lost.annunciates
    assert "Connection refused" in lost.message
    assert fleet.broker_found(200, DATE).event == "cleared"


@pytest.mark.parametrize(
    "payload", [b"{", b"null", b"\xff", b'{"id": 3}', b'{"x":' + b"[" * 99_999, b" " * 300_000], ids=len
)
@pytest.mark.parametrize("topic", [EVENT, ALARM, STATUS, "edgephm/north/T1/reading"])
def test_a_malformed_message_is_named_and_clears_nothing(fleet, topic, payload):
    send(fleet, ALARM, alarm())
    with pytest.raises(InputError):
        fleet.receive(topic, payload, 0)
    assert list(fleet.alarms.values()) == [alarm()]


@given(st.lists(st.integers(0, 9)))
def test_however_events_are_redelivered_each_is_told_once_in_order(numbers):
    fleet = connected()
    told = [found.id for number in numbers if (found := send(fleet, EVENT, event(str(number))))]
    assert told == list(dict.fromkeys(map(str, numbers)))


def beat(number):
    return presence(time=DATE + timedelta(minutes=number), heartbeat_seconds=60)


def test_a_gateway_left_online_by_a_crashed_broker_is_found_out_by_its_heartbeat(fleet):
    for minute in range(10):
        send(fleet, STATUS, beat(minute), minute * 60)
        assert news(fleet, minute * 60 + 59) == []
    fleet.broker_lost("it crashed", 590)
    fleet.broker_found(600, DATE)
    send(fleet, STATUS, beat(9), 600)
    assert news(fleet, 700, 720) == []
    [offline] = fleet.tick(720 + PATIENCE, DATE)
    assert offline.message == "Gateway north is offline: its heartbeat has stopped"
    send(fleet, STATUS, beat(9), 800)
    assert news(fleet, 801) == []
    send(fleet, STATUS, beat(-500), 900)  # its clock is no matter
    assert news(fleet, 901) == [("north", "cleared")]


def test_a_gateway_of_the_first_release_owes_no_heartbeat(fleet):
    send(fleet, STATUS, presence(time=DATE))
    assert news(fleet, 1e6, 2e6) == []


def test_where_no_status_is_retained_a_gateway_has_until_its_next_heartbeat():
    fleet = Fleet("north", PATIENCE, 0)
    fleet.broker_found(0, DATE, retains=False)
    assert news(fleet, 1, 70) == []
    assert news(fleet, 90) == [("north", "raised")]


@pytest.mark.parametrize(("topic", "record"), [(EVENT, event(gateway="south")), (ALARM, alarm(gateway="south"))])
def test_a_gateway_cannot_speak_for_another(fleet, topic, record):
    with pytest.raises(InputError, match="another gateway"):
        send(fleet, topic, record)


def test_calling_alarms_whose_state_has_not_come_are_asked_for_by_name(fleet):
    send(fleet, ALARM, alarm(event_id="known"))
    send(fleet, STATUS, presence(calling={"T1/gassing": "known", "Süd.2/link": "new", "#": "x", "+/level": "x"}))
    assert fleet.take_unheard(8) == [("north", "Süd.2", "link")]
    send(fleet, STATUS, presence(calling={"T1/gassing": "escalated"}))
    assert fleet.take_unheard(8) == [("north", "T1", "gassing")]
    assert fleet.take_unheard(8) == []
