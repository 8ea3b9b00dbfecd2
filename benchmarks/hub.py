"""The hub on PostgreSQL, with a simulated fleet: pages, the API, catching up, live ingest and memory.

Run as `python -m benchmarks.hub [TRANSFORMERS [BURSTS]]`: by default 10,000, each with 700 hourly readings, and five
bursts of live ones. More bursts show whether memory stays flat.
"""

import contextlib
import logging
import random
import signal
import statistics
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import Request, urlopen

import msgspec
import psutil
from django.db import connection
from msgspec import Raw, structs

import tests.support.hub  # noqa: F401  (sets Django up, so that models can be imported)
from benchmarks import watch
from benchmarks.row import Row
from benchmarks.site import Site, running_broker, scratch, subscribed
from benchmarks.watch import PER_GATEWAY
from edgephm.hub import models, project
from edgephm.hub.data import live, rollups, sql
from edgephm.records.diagnosis import Diagnosis
from edgephm.records.journal import Cursor, Page, ReadingLine, Report
from edgephm.records.status import Presence
from edgephm.records.summary import Summary
from edgephm.store.database import DATABASE
from edgephm.store.store import Store
from edgephm.times import DAY, HOUR, YEAR, as_datetime, iso
from tests.hub.web.visiting import Visitor
from tests.support.broker import Mosquitto
from tests.support.gassing import HEALTHY, healthy
from tests.support.gateway import reading_of
from tests.support.hub import Hub, HubProcess
from tests.support.postgres import Postgres
from tests.support.waiting import wait_for

HOURS = 700
BURSTS = 5
MIB = 1 << 20
NOW = time.time() // HOUR * HOUR

_encode = msgspec.json.encode


def fill(count: int, specimens: list[Summary]) -> list[tuple[str, str]]:
    """Half the gateways are of the released version, and publish no summary. The readings are made in the server."""
    units = [(f"g{number // PER_GATEWAY}", f"T{number % PER_GATEWAY}") for number in range(count)]
    for start in range(0, count, PER_GATEWAY):
        gateway, names = units[start][0], [name for _, name in units[start : start + PER_GATEWAY]]
        status = Presence(gateway=gateway, online=True, version="1", transformers=names, heartbeat_seconds=3600)
        messages = [("status", status)]
        for number, name in enumerate(names):
            own = structs.replace(specimens[number % 10], gateway=gateway, transformer=name, site=f"Site {start}")
            messages += [(f"{name}/reading", own.latest)] + [(f"{name}/summary", own)] * (start // PER_GATEWAY % 2)
        live.take([live.read(f"edgephm/{gateway}/{to}", _encode(each), False) for to, each in messages], time.time())
    gases = ", ".join(f"round(({ppm} * (1 + random() / 20))::numeric, 2)" for ppm in HEALTHY.values())
    with connection.cursor() as cursor:
        for hour in range(HOURS, 4, -1):  # in the order of time, which scatters each transformer's as life does
            cursor.execute(
                "INSERT INTO hub_reading (history_id, time, digest, place, generation, lab, voided, doubtful_time,"
                f" {', '.join(HEALTHY)}) SELECT id, {NOW - hour * HOUR}, 0, 0, 0, false, false, false, {gases}"
                " FROM hub_history"
            )
        cursor.execute("ANALYZE; CHECKPOINT")
    return units


def _store_history(state_dir: Path, hours: dict[str, int]) -> None:
    state_dir.mkdir()
    values = [reading_of("", 0, gases) for gases in healthy(1009)]
    with contextlib.closing(Store(state_dir / DATABASE)) as store:
        entries = {name: store.new_entry(name) for name in hours}
        for ago in range(max(hours.values()), 0, -1):
            for name in (name for name, length in hours.items() if ago <= length):
                store.add_reading(entries[name], structs.replace(values[ago % 1009], time=NOW - ago * HOUR))
            if store.unwritten_readings > 50_000:
                store.commit()
        store.commit()


def catching_up(stack: contextlib.ExitStack, broker: Mosquitto, ingest: HubProcess, count: int) -> Row:
    """From a real gateway that has 49 transformers of one age and one with ten years."""
    hours = {f"T{number}": count for number in range(PER_GATEWAY)} | {"T0": int(10 * YEAR / HOUR)}
    site = Site("late", stack.enter_context(scratch()), broker.toml() + subscribed(PER_GATEWAY))
    stack.enter_context(contextlib.closing(site))
    _store_history(site.state_dir, hours)
    site.start()
    process = psutil.Process(site.process.pid)
    wait_for(lambda: process.cpu_percent(1) < 10, "the gateway to judge its history", 600)
    ingest.start()
    late, total = models.Gateway.objects.filter(name="late"), sum(hours.values())
    first = wait_for(lambda: late.filter(place__gt=0).first()).place
    both = psutil.Process(ingest.process.pid), process
    began, used = time.monotonic(), [sum(each.cpu_times()[:2]) for each in both]
    while not late.filter(behind=0).exists():
        time.sleep(0.1)
    took = time.monotonic() - began
    at_hub, at_gateway = (
        1e6 * (sum(each.cpu_times()[:2]) - start) / total for each, start in zip(both, used, strict=True)
    )
    assert models.Reading.objects.filter(history__gateway__name="late").count() == total
    cost = f"{at_hub:.0f} µs of CPU each, and {at_gateway:.0f} there"
    what = f"Hub: catching up, {total:,} readings from one gateway ({cost})"
    return Row(what, "readings/s", (total - first) / took, "budget", 30_000, higher_is_better=True)


def pages(web: HubProcess, units: list[tuple[str, str]]) -> list[Row]:
    browser = Visitor.of_role("viewer")
    headers = {"Cookie": "; ".join(f"{name}={each.value}" for name, each in browser.cookies.items())}

    def took(*paths: str) -> float:
        began = time.perf_counter()
        for path in paths:
            with urlopen(Request(f"{web.url}/{path}", headers=headers | {"Accept-Encoding": "gzip"})) as answer:
                assert "sign-in" not in answer.url
                answer.read()
        return time.perf_counter() - began

    def view(gateway: str, name: str, length: float) -> float:
        page = f"transformers/{gateway}/{name}"
        return took(page, f"{page}?format=json&from={iso(NOW - length)}&to={iso(NOW)}")

    took(""), view(*units[0], DAY)  # the templates are compiled
    fleet = [took(query) for query in ("", "?search=site+50", "?state=critical", "?acknowledged=no", "?page=2")]
    usual = [view(*unit, 30 * DAY) for unit in random.Random(1).sample(units, 20)]
    same = [view("late", "T0", 30 * DAY) for _ in range(20)]
    long = [view("late", "T0", 10 * YEAR / 2**halvings) for halvings in range(12)]
    summaries = f"api/v1/transformers?limit=1000&offset={len(units) // 2}"
    readings = "api/v1/transformers/late/T0/readings?limit=1000&offset=40000"
    return [
        Row(f"Hub: fleet page, {len(units):,} transformers, slowest of 5", "s", max(fleet), "budget", 0.3),
        Row("Hub: what changed", "s", took("changes"), "budget", 1),
        Row("Hub: the weekly report", "s", took("report?download"), "budget", 2),
        Row("Hub: the whole ranking as CSV", "s", took("fleet.csv"), "budget", 3),
        Row("Hub: metrics", "s", took("metrics"), "budget", 0.3),
        Row("Hub: API, 1,000 summaries from the middle of the ranking", "s", took(summaries), "budget", 0.5),
        Row("Hub: API, 1,000 readings from the middle of ten years", "s", took(readings), "budget", 0.5),
        Row("Hub: a transformer's page, slowest of 20", "s", max(usual), "budget", 0.3),
        Row("Hub: the same with ten years, slowest of 12 periods", "s", max(long), "budget", 0.3),
        Row(
            "Hub: a month of those ten years",
            "s",
            statistics.median(same),
            "of a month's history",
            statistics.median(usual),
            0.8,
        ),
    ]


class Race:
    """The hub against a plain script. Each burst waits at the broker while both are held."""

    def __init__(self, broker: Mosquitto, ingest: HubProcess, url: str, specimen: Summary) -> None:
        command = [sys.executable, "-m", "benchmarks.hub_script", str(broker.port), url]
        self._script, self._ingest = subprocess.Popen(command, stdout=subprocess.PIPE), ingest.process
        self._client, self._specimen = broker.client("edgephm/+/gateway/ask"), specimen
        self.memory: list[float] = []  # the hub's, after each burst
        self._script.stdout.readline()

    def close(self) -> None:
        self._script.kill()
        self._script.wait()

    def _publish(self, messages: list[tuple[str, object]]) -> None:
        for topic, record in messages:
            sent = self._client.paho.publish(f"edgephm/{topic}", _encode(record), qos=1)
        sent.wait_for_publish()

    def _run(self, messages: list[tuple[str, object]], taken: float, at_hub: str) -> tuple[float, float]:
        """Return the seconds that each takes. `at_hub` finds a row once the hub has it all."""
        for contender in (self._ingest, self._script):
            contender.send_signal(signal.SIGSTOP)
        self._publish(messages)
        last = next(topic for topic, _ in reversed(messages) if not topic.endswith("/journal"))
        at_script = f"SELECT 1 FROM plain WHERE topic = 'edgephm/{last}' AND time = '{iso(taken)}'"
        took = []
        for contender, query in ((self._ingest, at_hub), (self._script, at_script)):
            began = time.perf_counter()
            contender.send_signal(signal.SIGCONT)
            wait_for(lambda query=query: sql.fetch(query), timeout=120)
            took.append(time.perf_counter() - began)
        self.memory.append(psutil.Process(self._ingest.pid).memory_info().rss / MIB)
        return took[0], took[1]

    def _reading(self, name: str, taken: float) -> Diagnosis:
        return structs.replace(self._specimen.latest, transformer=name, time=as_datetime(taken))

    def of_the_first_release(self, units: list[tuple[str, str]]) -> Row:
        taken, times = NOW + 1, []
        for some in (units[burst::BURSTS] for burst in range(BURSTS)):
            messages = [(f"{gateway}/{name}/reading", self._reading(name, taken)) for gateway, name in some]
            last = models.History.objects.get(gateway__name=some[-1][0], name=some[-1][1])
            at_hub = f"SELECT 1 FROM hub_reading WHERE history_id = {last.id} AND time = {taken}"
            times.append(self._run(messages, taken, at_hub))
        return _live_row("first-release gateways", len(units) // BURSTS, times)

    def of_this_release(self, count: int, bursts: int) -> Row:
        """Each reading comes with a summary, and again in a page. The script takes the first two."""
        gateways = [f"c{number}" for number in range(max(count // PER_GATEWAY, 1))]
        names, times = [f"T{number}" for number in range(PER_GATEWAY)], []
        status = Presence(
            gateway="", online=True, version="1", transformers=names, heartbeat_seconds=3600, journal=True
        )
        self._publish([(f"{each}/status", structs.replace(status, gateway=each)) for each in gateways])
        page = Page(after=Cursor(), to=Cursor("a"), digest="a", lines=Raw(b"[]"))
        first = structs.replace(page, anew=True, report=Report(transformers=dict(enumerate(names))))
        self._await_asks(gateways, Cursor())
        self._publish([(f"{each}/gateway/journal", first) for each in gateways])
        for taken in (NOW + 1 + burst for burst in range(bursts)):
            self._await_asks(gateways, page.to)
            lines = [
                ReadingLine(page.to.place + 1 + at, at, taken, tuple(HEALTHY.values())) for at in range(len(names))
            ]
            page = Page(after=page.to, to=Cursor("a", lines[-1].place), digest="a", lines=Raw(_encode(lines)))
            messages = []
            for gateway in gateways:
                for name in names:
                    latest = self._reading(name, taken)
                    own = {"gateway": gateway, "transformer": name, "time": latest.time, "latest": latest}
                    messages.append((f"{gateway}/{name}/summary", structs.replace(self._specimen, **own)))
                    messages.append((f"{gateway}/{name}/reading", latest))
                messages.append((f"{gateway}/gateway/journal", page))
            at_hub = (
                f"SELECT 1 FROM hub_transformer JOIN hub_gateway AS g ON g.id = gateway_id WHERE g.name = '{gateway}'"
                f" AND hub_transformer.name = '{name}' AND strpos(published, '{iso(taken)}') > 0"
                f" AND NOT EXISTS (SELECT 1 FROM hub_gateway WHERE run = 'a' AND place < {page.to.place})"
            )
            times.append(self._run(messages, taken, at_hub))
        return _live_row("gateways of this release", len(gateways) * len(names), times)

    def _await_asks(self, gateways: list[str], after: Cursor) -> None:
        for gateway in gateways:
            self._client.wait_for(f"{gateway}/gateway/ask", after=[after.run, after.place])


def _live_row(source: str, count: int, times: list[tuple[float, float]]) -> Row:
    ours, theirs = (count / statistics.median(own) for own in zip(*times, strict=True))
    return Row(
        f"Hub: live readings of {source}", "a second", ours, "a commit for each", theirs, 2, higher_is_better=True
    )


def main(count: int = 10_000, bursts: int = BURSTS) -> None:
    logging.disable(logging.WARNING)
    with contextlib.ExitStack() as stack:

        def own(part):
            return stack.enter_context(contextlib.closing(part))

        postgres = own(Postgres("shared_buffers=512MB", "max_wal_size=4GB", durable=True))
        postgres.start()
        hub = own(Hub(stack.enter_context(scratch()), postgres.create("fleet")))
        project.prepare_database()
        broker, specimens = stack.enter_context(running_broker()), watch.specimens(NOW)
        units = fill(count, specimens)
        ingest, web = (
            own(HubProcess(stack.enter_context(scratch()), hub, broker.toml(), only=only)) for only in ("ingest", "web")
        )
        print(catching_up(stack, broker, ingest, count), flush=True)
        while rollups.roll_up_some(time.time()):  # the hub would take its time
            pass
        web.start()
        print(*pages(web, units), sep="\n", flush=True)
        print(Row("Hub: the web process's peak memory", "MiB", web.peak_mib, "budget", 250))
        race = own(Race(broker, ingest, hub.database, specimens[0]))
        print(race.of_the_first_release(units), flush=True)
        print(race.of_this_release(count // BURSTS, bursts))
        growth = f"{race.memory[-1] - race.memory[-1 - bursts // 2]:+.1f} MiB over the last {bursts // 2} bursts"
        print(Row(f"Hub: the ingest process's peak memory ({growth})", "MiB", ingest.peak_mib, "budget", 250))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
