"""A laboratory's file for a simulated fleet, through `hub import` and through the upload page.

Run as `python -m benchmarks.hub_laboratory [TRANSFORMERS [sqlite|postgresql]]`; by default 10,000, on both.
"""

import contextlib
import logging
import random
import sys
import time
import uuid
from collections.abc import Iterator
from http.cookies import SimpleCookie
from pathlib import Path
from urllib.request import Request, urlopen

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

import tests.support.hub  # noqa: F401  (sets Django up, so that models can be imported)
from benchmarks.row import Row
from benchmarks.site import scratch
from edgephm.hub import models, project
from edgephm.times import DAY, YEAR, iso
from tests.hub.web.visiting import Visitor
from tests.support.command import edgephm
from tests.support.gassing import ARCING, HEALTHY, HOT_SPOT
from tests.support.hub import Hub, HubProcess
from tests.support.postgres import Postgres

YEARS = 10
OIL = {"water": 9.0, "bdv": 62.0, "acidity": 0.04, "furfural": 0.2}
BUDGET = 10


def fleet(count: int, now: float) -> Iterator[list[str]]:
    """Each transformer's yearly rows, and one more. One in twenty starts gassing, and a quarter have oil tests."""
    chance = random.Random(1)
    for number in range(count):
        fault, onset = {0: ARCING, 1: HOT_SPOT}.get(number % 40, {}), chance.randrange(5, YEARS + 1)
        usual = {gas: ppm * chance.lognormvariate(0, 0.4) for gas, ppm in HEALTHY.items()}
        nameplate = f"L{number},Site {number // 4},{chance.choice((33, 66, 132))},{chance.choice((10, 20, 40, 60))}"
        rows = []
        for year in range(YEARS + 1):
            taken = now - (YEARS - year) * YEAR - chance.uniform(2, 60) * DAY
            levels = (ppm + fault.get(gas, 0) * max(year + 1 - onset, 0) for gas, ppm in usual.items())
            gases = [f"{ppm * chance.gauss(1, 0.05):.1f}" if ppm else "<0.5" for ppm in levels]
            tests = [f"{value * chance.gauss(1, 0.1):.3g}" if number % 4 == 0 else "" for value in OIL.values()]
            rows.append(",".join([nameplate, iso(taken)[:10], *gases, *tests]))
        yield rows


def write_files(folder: Path, count: int) -> tuple[Path, Path]:
    """Ten years of samples, and the next year's."""
    header, transformers = ",".join(["transformer,site,kv,mva,date", *HEALTHY, *OIL]), list(fleet(count, time.time()))
    past, latest = folder / "ten-years.csv", folder / "next-year.csv"
    past.write_text("\n".join([header, *(row for rows in transformers for row in rows[:-1])]))
    latest.write_text("\n".join([header, *(rows[-1] for rows in transformers)]))
    return past, latest


@contextlib.contextmanager
def empty_hub(postgres: Postgres | None) -> Iterator[Hub]:
    database = postgres and postgres.create(f"fleet_{uuid.uuid4().hex}")
    with scratch() as folder, contextlib.closing(Hub(folder, database)) as hub:
        project.prepare_database()
        yield hub


def by_command(hub: Hub, on: str, count: int, past: Path, latest: Path) -> Iterator[Row]:
    for what, path, years in (
        (f"{count:,} transformers of ten samples, start-up included", past, YEARS),
        ("the same file again", past, YEARS),
        ("one more sample of each", latest, YEARS + 1),
    ):
        began = time.perf_counter()
        edgephm("hub", "import", path, "-c", hub.config)
        took = time.perf_counter() - began
        assert models.Reading.objects.count() == count * years
        yield Row(f"`hub import` on {on}: {what}", "s", took, "budget", BUDGET)


def by_page(hub: Hub, on: str, count: int, past: Path, latest: Path) -> Iterator[Row]:
    cookies = SimpleCookie(Visitor.of_role("operator").cookies)
    headers = {
        "Cookie": "; ".join(f"{name}={each.value}" for name, each in cookies.items()) + f"; edgephm_csrf={'a' * 32}",
        "X-CSRFToken": "a" * 32,
        "Content-Type": MULTIPART_CONTENT,
    }

    def post(url: str, **fields: object) -> tuple[str, float]:
        """Return the page that follows, and the seconds until it has come."""
        began = time.perf_counter()
        with urlopen(Request(url, encode_multipart(BOUNDARY, fields), headers)) as answer:
            answer.read()
        return answer.url, time.perf_counter() - began

    with scratch() as folder, contextlib.closing(HubProcess(folder, hub)) as process:
        process.start()
        for path in (past, latest):
            preview, previewing = post(f"{process.url}/upload", file=SimpleUploadedFile(path.name, path.read_bytes()))
            _, importing = post(preview)
            if path == past:
                yield Row(f"Upload page on {on}: the preview of those ten samples", "s", previewing, "budget", BUDGET)
                yield Row(f"Upload page on {on}: their import, and the ranking", "s", importing, "budget", BUDGET)
        assert models.Reading.objects.count() == count * (YEARS + 1)
        yield Row(f"Hub on {on}: peak memory after both uploads", "MiB", process.peak_mib, "budget", 250)


def main(count: int, wanted: str | None) -> None:
    logging.disable(logging.WARNING)
    with scratch() as folder, contextlib.ExitStack() as stack:
        files, servers = write_files(folder, count), {}
        if wanted != "postgresql":
            servers["SQLite"] = None
        if wanted != "sqlite":
            servers["PostgreSQL"] = Postgres("shared_buffers=512MB", "max_wal_size=4GB", durable=True)
            stack.enter_context(contextlib.closing(servers["PostgreSQL"])).start()
        for on, server in servers.items():
            with empty_hub(server) as hub:
                print(*by_command(hub, on, count, *files), sep="\n", flush=True)
        with empty_hub(server) as hub:
            print(*by_page(hub, on, count, *files), sep="\n", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 10_000, sys.argv[2] if sys.argv[2:] else None)
