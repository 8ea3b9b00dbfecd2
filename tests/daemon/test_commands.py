"""A command that is asked again, as a hub does when the answer is lost."""

import contextlib
import json

import pytest
from paho.mqtt.client import MQTTMessage

from edgephm.daemon.commands import run_command
from edgephm.times import HOUR, iso
from tests.support.gassing import healthy


class KilledError(BaseException):
    pass


@pytest.mark.parametrize("commits", range(4))
@pytest.mark.parametrize("action", ["void", "sample", "note"])
def test_a_command_runs_once_and_is_said_to_have_whenever_the_gateway_is_killed(gateway, monkeypatch, action, commits):
    gateway.hourly(healthy(5))
    now, message = gateway.true_time, MQTTMessage()
    details = {"void": {"reason": "air"}, "sample": {"values": {"h2": 12}}, "note": {"note": "A leak"}}[action]
    command = {"id": "1", "expires": iso(now + HOUR), "by": "ana", "action": action, "at": iso(now)}
    message.payload = json.dumps(command | details).encode()
    commit, lives = gateway.core.store.commit, iter(range(commits))

    def commit_until_killed():
        if next(lives, None) is None:
            raise KilledError
        commit()

    monkeypatch.setattr(gateway.core.store, "commit", commit_until_killed)
    with contextlib.suppress(KilledError):
        run_command(gateway.core, "T1", message)
        gateway.core.commit()
    monkeypatch.setattr(gateway.core, "commit", lambda: None)
    gateway.restart()

    answer = run_command(gateway.core, "T1", message)
    gateway.core.commit()
    assert answer.done or answer.done_before
    assert [each.action for each in gateway.core.store.history.actions("T1")] == [action]
