"""Kills the hub, its database, the broker and real gateways at random, and then compares the hub with the gateways.

Meanwhile simulated readings flow, history is imported, readings are voided, a transformer is renamed, and notes are
sent from the hub. Run as `python -m benchmarks.hub_chaos [SEED]`.
"""

import contextlib
import json
import random
import sys
import time
from collections import Counter
from dataclasses import dataclass

from django.db import connection

import tests.support.hub  # noqa: F401  (sets Django up, so that models can be imported)
from benchmarks.chaos import story
from benchmarks.site import Site, running_broker, scratch
from edgephm.daemon.requests import Act, Load, Rebuild, ask
from edgephm.hub import project
from edgephm.hub.data import commands, queries
from edgephm.records.event import Action
from edgephm.store.database import DATABASE
from edgephm.store.history import History
from edgephm.times import DAY, HOUR, as_datetime
from tests.support.gassing import START, healthy
from tests.support.gateway import reading_of
from tests.support.hub import Hub, HubProcess
from tests.support.mirroring import held_by_gateway, held_by_hub
from tests.support.postgres import Postgres
from tests.support.waiting import wait_for

GATEWAYS = ("north", "south", "west")
PATIENCE = 150.0


@dataclass(frozen=True)
class Outcome:
    kills: dict[str, int]
    at_gateways: dict[str, int]  # records, by sort
    is_equal: bool
    notes_sent: int
    notes_done_once: int  # so the hub says, and so the gateway's logbook has it
    seconds_to_settle: float

    @property
    def passed(self) -> bool:
        return self.is_equal and self.notes_sent == self.notes_done_once > 0 and all(self.at_gateways.values())


class Storm:
    def __init__(self, stack: contextlib.ExitStack, postgres: Postgres | None, gateways: int, seed: int) -> None:
        def own(part):
            return stack.enter_context(contextlib.closing(part))

        def folder():
            return stack.enter_context(scratch())

        self.chance, self.postgres, self.notes = random.Random(seed), postgres, {}
        self.broker = stack.enter_context(running_broker(persistent=True))
        self.hub = own(Hub(folder(), postgres and postgres.create("chaos")))
        project.prepare_database()
        self.sites = [own(Site(name, folder(), self.toml(name, "T1"))) for name in GATEWAYS[:gateways]]
        self.hubs = [
            own(HubProcess(folder(), self.hub, self.broker.toml(), only="ingest")) for _ in range(2 if postgres else 1)
        ]
        self.down = set()
        for part in (*self.sites, *self.hubs):
            part.start()
        self.monitors = self.broker.client()
        wait_for(lambda: all(queries.summary(site.name, "T0", time.time()) for site in self.sites))

    def toml(self, gateway: str, second: str) -> str:
        topics = {"T0": f"dga/{gateway}/0", second: f"dga/{gateway}/1"}
        inputs = "".join(f'[transformers.{name}.mqtt]\ntopic = "{topic}"\n' for name, topic in topics.items())
        return f"{self.broker.toml()}commands = true\n{inputs}"

    def victims(self) -> dict[str, list]:
        return {"hub": self.hubs, "broker": [self.broker], "gateway": self.sites} | (
            {"database": [self.postgres]} if self.postgres else {}
        )

    def kill(self, part) -> None:
        if part is self.postgres:
            part.stop()
            connection.close()
        else:
            part.process.kill()
            part.process.wait()
        self.down.add(part)

    def revive(self, chance: float = 1.0) -> None:
        for part in (self.postgres, self.broker, *self.sites, *self.hubs):
            can_start = part not in self.hubs or self.postgres not in self.down
            if part in self.down and can_start and self.chance.random() < chance:
                part.start()
                self.down.remove(part)

    def work(self, turn: int, hours: list[tuple[dict, ...]]) -> None:
        for site in self.sites:
            for payloads in hours:
                for number, payload in enumerate(payloads):
                    self.monitors.paho.publish(f"dga/{site.name}/{number}", json.dumps(payload), qos=1)
            if self.postgres not in self.down:
                note = f"Note {turn}"
                order = commands.submit(site.name, "T0", "ana", "note", time.time(), note=note)
                self.notes[order.id] = site, note
        if (site := self.chance.choice(self.sites)) in self.down:
            site.configure(self.toml(site.name, f"T{turn + 2}"))  # its monitor stays, so that is a rename
            return
        start = START - (turn + 1) * 100 * DAY
        old = [reading_of("T0", start + hour * HOUR, gases) for hour, gases in enumerate(healthy(10 * len(hours)))]
        void = {"at": as_datetime(old[1].time), "reason": "a spike", "insist": True}
        voiding = Act(Action(action="void", transformer="T0", by="ana", time=as_datetime(time.time()), **void))
        for request in (Load("T0", old), Rebuild("T0"), voiding):
            ask(site.state_dir, request)

    def held(self) -> dict:
        found = {}
        for site in self.sites:
            with History.open(site.state_dir / DATABASE) as history:
                found[site.name] = held_by_gateway(history)
        return found

    def has_settled(self) -> bool:
        is_answered = all(commands.get(order, time.time()).state != "pending" for order in self.notes)
        return is_answered and all(held_by_hub(name) == held for name, held in self.held().items())

    def done_once(self, order: str) -> bool:
        site, note = self.notes[order]
        with History.open(site.state_dir / DATABASE) as history:
            written = [action.note for action in history.actions("T0")].count(note)
        return written == 1 and commands.get(order, time.time()).state == "done"


def run(on_postgres: bool, kills: int, seed: int, gateways: int = 3, hours_a_turn: int = 30) -> Outcome:
    with contextlib.ExitStack() as stack:
        if postgres := stack.enter_context(contextlib.closing(Postgres())) if on_postgres else None:
            postgres.start()
        storm = Storm(stack, postgres, gateways, seed)
        hours = list(zip(*(story(number, kills * hours_a_turn) for number in range(2)), strict=True))
        sorts = (list(storm.victims()) * kills)[:kills]
        storm.chance.shuffle(sorts)
        for turn, sort in enumerate(sorts):
            victim = storm.chance.choice(storm.victims()[sort])
            if victim in storm.down:
                storm.revive()
            storm.work(turn, hours[turn * hours_a_turn : (turn + 1) * hours_a_turn])
            time.sleep(storm.chance.uniform(0, 0.8))
            storm.kill(victim)
            storm.revive(chance=0.6)
        storm.revive()
        began = time.monotonic()
        while not (is_equal := storm.has_settled()) and time.monotonic() - began < PATIENCE:
            time.sleep(0.3)  # comparing is not cheap
        took = round(time.monotonic() - began, 1)
        held, counts = storm.held(), Counter()
        for (_, sort), records in (item for own in held.values() for item in own.items()):
            counts[sort] += len(records)
        return Outcome(
            kills=dict(Counter(sorts)),
            at_gateways=dict(counts),
            is_equal=is_equal,
            notes_sent=len(storm.notes),
            notes_done_once=sum(map(storm.done_once, storm.notes)),
            seconds_to_settle=took,
        )


if __name__ == "__main__":
    outcomes = []
    for name, on_postgres in (("SQLite", False), ("PostgreSQL, two ingest processes", True)):
        outcomes.append(run(on_postgres, kills=24, seed=int(sys.argv[1]) if sys.argv[1:] else 1))
        print(f"{name}: {outcomes[-1]}", flush=True)
    sys.exit(not all(outcome.passed for outcome in outcomes))
