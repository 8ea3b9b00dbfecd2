import asyncio
import json
import shlex

import psutil
import pytest

from edgephm.fleet import notifier as module
from edgephm.fleet.notifier import Delivered, Notifier
from edgephm.fleet.state import AlarmKey
from tests.outputs.records import event
from tests.support.waiting import wait_for

REPEAT = 900


class Phone:
    def __init__(self, folder):
        self.file = folder / "calls"
        self.file.touch()
        self.take = f"cat >> {shlex.quote(str(self.file))}"

    @property
    def calls(self):
        return [(call["id"], call["reminder"]) for call in map(json.loads, self.file.read_text().splitlines())]


@pytest.fixture
def phone(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "FIRST_RETRY", 0.01)
    monkeypatch.chdir(tmp_path)
    return Phone(tmp_path)


def play(scene, command, timeout=600, memory=None):
    async def run():
        notifier = Notifier(command, timeout, REPEAT, Delivered(memory))
        try:
            await scene(notifier)
        finally:
            await notifier.close()

    asyncio.run(run())


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


async def quiet():
    """Wait for every call to end."""
    await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})


def ringing(*events):
    async def scene(notifier):
        for each in events:
            notifier.notify(each)
        await quiet()

    return scene


def test_only_annunciations_ring(phone):
    play(
        ringing(event("a", severity="advisory"), event("b", event="cleared"), event("c", event="escalated")), phone.take
    )
    assert phone.calls == [("c", 0)]


def test_an_events_text_arrives_as_text(phone, tmp_path):
    words = "$(touch made) `touch made`; touch made ' \" \n"
    play(ringing(event(message=words, transformer=words)), phone.take)
    assert json.loads(phone.file.read_text())["message"] == words
    assert not (tmp_path / "made").exists()


def test_a_failed_command_is_logged_and_tried_until_it_works(phone, caplog):
    play(ringing(event()), f"echo >> tries; [ $(wc -l < tries) -ge 3 ] && {phone.take}")
    assert phone.calls == [("e1", 0)]
    assert caplog.text.count("ended with status 1 for event 'e1'") == 2


def test_a_command_that_ignores_a_large_event_still_counts(phone, caplog):
    play(ringing(event(message="x" * 200_000)), "true")
    assert not caplog.text


def test_a_hung_command_holds_up_nobody_and_dies_with_its_children(phone, tmp_path, caplog):
    async def scene(notifier):
        notifier.notify(event("hangs"))
        await until(lambda: (tmp_path / "child").exists())
        notifier.notify(event("next", transformer="T2"))
        await until(lambda: phone.calls)

    play(scene, f"if mkdir first; then sleep 600 & echo $! > pid; mv pid child; wait; else {phone.take}; fi")
    assert phone.calls == [("next", 0)]
    assert "stopping before the command took event 'hangs'" in caplog.text
    child = int((tmp_path / "child").read_text())
    wait_for(lambda: not any(p.pid == child and p.info["status"] != "zombie" for p in psutil.process_iter(["status"])))


def test_a_command_that_outlasts_its_time_is_tried_again(phone, caplog):
    play(ringing(event()), f"if mkdir first; then sleep 600; fi; {phone.take}", timeout=0.5)
    assert ("e1", 0) in phone.calls
    assert "was still running" in caplog.text


def test_calls_that_cannot_be_held_are_given_up_aloud(phone, caplog, monkeypatch):
    async def scene(notifier):
        for number in range(3):
            notifier.notify(event(f"e{number}"))
        await until(lambda: len(phone.calls) == 2)

    monkeypatch.setattr(module, "MAX_WAITING", 2)
    play(scene, phone.take)
    assert "giving up on event 'e0'" in caplog.text


def test_reminders_keep_their_interval_and_end_with_the_acknowledgement(phone):
    async def scene(notifier):
        owed = {AlarmKey.of(event()): event()}
        for now in (0, REPEAT - 1, REPEAT, 2 * REPEAT - 1, 2 * REPEAT):
            notifier.remind(owed, now)
            await quiet()
        notifier.remind({}, 9 * REPEAT)
        await quiet()

    play(scene, phone.take)
    assert phone.calls == [("e1", 1), ("e1", 2)]


def test_with_a_memory_a_restart_repeats_only_what_was_not_delivered(phone, tmp_path):
    async def failing(notifier):
        notifier.notify(event("failed", transformer="T2"))

    memory = tmp_path / "memory"
    play(ringing(event("taken")), phone.take, memory=memory)
    play(failing, "false", memory=memory)
    play(ringing(event("taken"), event("failed", transformer="T2")), phone.take, memory=memory)
    assert phone.calls == [("taken", 0), ("failed", 0)]


@pytest.mark.parametrize("name", ["notes", "missing/memory"])
def test_an_unusable_memory_is_left_alone_and_stops_no_call(phone, tmp_path, caplog, name):
    (tmp_path / "notes").write_text("mine")
    play(ringing(event()), phone.take, memory=tmp_path / name)
    assert phone.calls == [("e1", 0)]
    assert name in caplog.text
    assert (tmp_path / "notes").read_text() == "mine"
