"""Whichever messages a broker takes, in whatever order, all arrive in the end and what it retains is the newest."""

import contextlib
import itertools
import math
import shutil
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.outputs.mqtt.refusals import RateLimit
from edgephm.outputs.mqtt.send_queue import SendQueue
from edgephm.outputs.mqtt.sender import abridged
from edgephm.records.event import Event
from edgephm.store.store import Store
from tests.outputs.records import event

STEPS = st.tuples(st.sampled_from(["event", "reading", "state", "send", "send", "take", "refuse"]), st.integers(0, 1))


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    Store(path := tmp_path_factory.mktemp("empty") / "edgephm.db").close()
    return path


@given(st.lists(STEPS, max_size=80))
def test_nothing_is_lost_reordered_or_left_stale(empty_store, tmp_path_factory, steps):
    with contextlib.closing(Store(Path(shutil.copy(empty_store, tmp_path_factory.mktemp("store"))))) as store:
        store.outbox._connection.execute("PRAGMA synchronous = OFF")  # or the disk takes most of the time
        entry, queue = store.new_entry("T1"), SendQueue(store.outbox)
        store.outbox.limit = len(steps)
        made, arrived, retained, in_flight = {}, {}, {}, []

        def take(outgoing):
            queue.taken(*outgoing)
            _, topic, payload, retain = outgoing[1]
            arrived.setdefault(topic, []).append(payload)
            if retain:
                retained[topic] = payload

        for number, (step, which) in enumerate(steps):
            topic, payload = f"{step}/{which}", msgspec.json.encode(event(str(number)))
            if step == "send":
                in_flight += filter(None, [queue.next(())])
            elif step == "take" and in_flight:
                take(in_flight.pop(0))
            elif step == "refuse" and in_flight:
                queue.put_back(*in_flight.pop(-which))
            elif step == "state":
                queue.state(topic, payload, is_news=bool(number % 2))
            elif step == "event":
                store.add_event(entry, event(str(number)), topic)
            elif step == "reading":
                store.outbox.add_reading(topic, payload, retain=True)
            if step in ("state", "event", "reading"):
                made.setdefault(topic, []).append(payload)
            store.commit()
        while outgoing := (in_flight.pop(0) if in_flight else queue.next(())):
            take(outgoing)

    for topic, payloads in made.items():
        if topic.startswith("event"):
            assert arrived[topic] == payloads
        else:
            assert retained[topic] == payloads[-1]
        if topic.startswith("reading"):
            assert sorted(arrived[topic]) == sorted(payloads)


def test_readings_that_were_shed_on_their_way_out_do_not_count_for_those_that_wait(tmp_path):
    with contextlib.closing(Store(tmp_path / "edgephm.db")) as store:
        queue, store.outbox.limit = SendQueue(store.outbox), 10

        def add(numbers):
            for number in numbers:
                store.outbox.add_reading("reading", b"%d" % number, retain=True)
            store.commit()

        add(range(10))
        stalled = queue.next(())
        add(range(10, 20))
        queue.taken(*stalled)
        while outgoing := queue.next(()):
            queue.taken(*outgoing)
            last = outgoing[1].payload
        assert (last, store.outbox.depth) == (b"19", 0)


@pytest.mark.parametrize(
    ("quiet", "expected"),
    [([b"old"], [b"old", *range(21, 30)]), ([b"old", b"new"], [b"new", *range(31, 40)])],
)
def test_a_flood_sheds_no_other_transformers_latest_reading(tmp_path, quiet, expected):
    with contextlib.closing(Store(tmp_path / "edgephm.db")) as store:
        queue, store.outbox.limit, numbers = SendQueue(store.outbox), 10, itertools.count()
        for payload, floods in zip(quiet, (3, 1), strict=False):
            store.outbox.add_reading("quiet", payload, retain=True)
            for _ in range(floods):
                for number in itertools.islice(numbers, 10):
                    store.outbox.add_reading("busy", b"%d" % number, retain=True)
                store.commit()
        arrived = []
        while outgoing := queue.next(()):
            queue.taken(*outgoing)
            arrived.append(outgoing[1].payload if outgoing[1].topic == "quiet" else int(outgoing[1].payload))
        assert (arrived, store.outbox.depth) == (expected, 0)
        assert store.outbox.shed == len(quiet) + next(numbers) - 10


def test_the_latest_readings_are_kept_though_they_outnumber_the_limit(tmp_path):
    with contextlib.closing(Store(tmp_path / "edgephm.db")) as store:
        store.outbox.limit = 10
        for payload in (b"old", b"new"):
            for number in range(12):
                store.outbox.add_reading(f"T{number}", payload, retain=True)
            store.commit()
        assert [message.payload for message in store.outbox.next_readings(0, 100, ())] == [b"new"] * 12
        assert (store.outbox.depth, store.outbox.shed) == (12, 12)


def test_a_backlog_of_events_does_not_silence_the_heartbeat(tmp_path):
    with contextlib.closing(Store(tmp_path / "edgephm.db")) as store:
        queue = SendQueue(store.outbox)
        store.add_event(store.new_entry("T1"), event(), "event")
        store.commit()
        queue.state("status", b"first", is_news=False)
        assert queue.next(())[0] == "event"
        for beat in (b"second", b"third"):
            queue.repeat("status", beat, retain=True)
            sort, message = queue.next(())
            assert message.payload == beat
            queue.taken(sort, message)


@given(st.text(max_size=300), st.integers(0, 900))
def test_an_abridged_event_fits_and_still_calls(message, room):
    whole = event(message=message, evidence={"rule": "x" * 500})
    if short := abridged(msgspec.json.encode(whole), room):
        assert len(short) <= room
        cut = msgspec.json.decode(short, type=Event)
        assert msgspec.structs.replace(cut, message=message, advice=whole.advice, evidence=whole.evidence) == whole
    else:
        assert room < 300 or message.isspace()


def test_a_pace_that_was_an_accident_wears_off_under_load_but_not_in_idleness():
    pace = RateLimit()
    pace.too_fast(10)
    assert pace.limit == math.inf
    pace.too_fast(101)
    for second in range(3600):
        assert pace.has_room(second)
        pace.count()
    assert pace.limit == 50
    for second in range(3600, 4000):
        while pace.has_room(second):
            pace.count()
    assert pace.limit > 800
