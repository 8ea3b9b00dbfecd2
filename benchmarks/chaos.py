"""Kills the daemon and stops both brokers at random while simulated readings flow, then counts what was lost.

Run as `python -m benchmarks.chaos [SEED]`.
"""

import json
import random
import sys
from collections import Counter
from dataclasses import dataclass

from benchmarks.site import running_broker, running_daemon, scratch, subscribed
from edgephm.records.event import TRANSFORMER_KINDS
from edgephm.store.database import DATABASE
from edgephm.store.history import History
from edgephm.times import iso
from tests.support.command import records
from tests.support.gassing import ARCING, HOT_SPOT, as_csv, payload
from tests.support.waiting import wait_for

TRANSFORMERS = 4
FAULTS = (ARCING, HOT_SPOT, {"h2": 500.0, "ch4": 40.0}, {"co": 900.0, "co2": 4000.0})


@dataclass(frozen=True)
class Outcome:
    sent: int
    stored: int
    stored_once: bool
    readings_delivered: int
    events_logged: int
    events_delivered: int
    alarm_events: int
    same_as_replay: bool

    @property
    def passed(self) -> bool:
        complete = self.sent == self.stored == self.readings_delivered and self.events_logged == self.events_delivered
        return complete and self.stored_once and self.same_as_replay and self.alarm_events > 0


def story(transformer: int, hours: int) -> list[dict[str, object]]:
    """Three spells of gassing, each followed by quiet."""
    spell = hours // 3
    growth = (hour // spell + min(1, max(0, 6 * (hour % spell / spell - 0.4))) for hour in range(hours))
    return [payload(hour, FAULTS[transformer], amount) for hour, amount in enumerate(growth)]


def run(readings: int, kills: int, outages: int, seed: int) -> Outcome:
    chance = random.Random(seed)
    stories = {f"T{number}": story(number, readings // TRANSFORMERS) for number in range(TRANSFORMERS)}
    messages = [
        (name, each) for hour in zip(*stories.values(), strict=True) for name, each in zip(stories, hour, strict=True)
    ]
    blows = ["kill"] * kills + ["input", "output"] * outages
    chance.shuffle(blows)
    with (
        running_broker(persistent=True) as source,
        running_broker(persistent=True) as output,
        running_daemon(output.toml() + source.toml("mqtt_input") + subscribed(TRANSFORMERS)) as daemon,
    ):
        seen, monitors = output.client("edgephm/#"), source.client()
        seen.wait_for("status", online=True)

        def taken() -> int:
            return sum(
                each["counters"]["readings"] + each["counters"]["duplicates"]
                for each in daemon.status()["transformers"]
            )

        share = -(-len(messages) // len(blows))
        for turn, blow in enumerate(blows):
            wait_for(monitors.paho.is_connected)
            batch, before = messages[turn * share : (turn + 1) * share], taken()
            if blow == "output":
                output.stop()
            for name, each in batch:
                monitors.paho.publish(f"dga/{name}", json.dumps(each), qos=1)
            wanted = before + chance.randint(0, len(batch))
            wait_for(lambda wanted=wanted: taken() >= wanted, "the daemon to be part of the way through")
            if blow == "kill":
                daemon.kill()
                daemon.start()
            elif blow == "input":
                source.stop()
                source.start()
            else:
                output.start()

        for name, readings_of_one in stories.items():
            seen.wait_for(f"{name}/reading", time=readings_of_one[-1]["time"])
        wait_for(lambda: daemon.status()["outbox"] == 0)
        daemon.stop()
        seen.wait_for("status", reason="stopped")
        with History.open(daemon.state_dir / DATABASE) as history:
            stored = Counter((name, iso(each.time)) for name in stories for each in history.readings(name))
            logged = {event.id for name in (*stories, "gateway") for event in history.events(name)}
        events = {event["id"]: event for event in seen.records("/event")}
        delivered = alarm_events(events.values())
        return Outcome(
            sent=len(messages),
            stored=stored.total(),
            stored_once=stored == Counter((name, each["time"]) for name, each in messages),
            readings_delivered=len({(each["transformer"], each["time"]) for each in seen.records("/reading")}),
            events_logged=len(logged),
            events_delivered=len(logged & events.keys()),
            alarm_events=len(delivered),
            same_as_replay=delivered == alarm_events(replayed(messages, daemon.config)),
        )


def replayed(messages: list[tuple[str, dict[str, object]]], config: object) -> list[dict[str, object]]:
    with scratch() as folder:
        (folder / "log.csv").write_text(as_csv([{"transformer": name} | each for name, each in messages]))
        return records("replay", folder / "log.csv", "-c", config)


def alarm_events(events: object) -> list[dict[str, object]]:
    """The transformers' own alarm events, in each one's order, ids aside."""
    kept = [event | {"id": None} for event in events if event["alarm"] in TRANSFORMER_KINDS]
    return sorted(kept, key=lambda event: event["transformer"])


if __name__ == "__main__":
    outcome = run(readings=10_000, kills=50, outages=5, seed=int(sys.argv[1]) if sys.argv[1:] else 1)
    print(outcome)
    sys.exit(not outcome.passed)
