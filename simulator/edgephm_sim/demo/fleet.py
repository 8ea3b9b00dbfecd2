"""Starts a broker, the hub and three gateways, gives them the simulated utility, and takes them all down again."""

import asyncio
import contextlib
import json
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Final

from django.db import connection

from edgephm.config.files import FileOptions
from edgephm.config.hub import HubSettings
from edgephm.config.section import load
from edgephm.daemon.requests import ask
from edgephm.daemon.writer import Writer, assess_loaded, load_readings
from edgephm.hub.project import open_hub
from edgephm.outputs.reading_rows import row_of
from edgephm.outputs.text import csv_line
from edgephm.reading import GASES, N_GASES, Reading
from edgephm.times import DAY
from edgephm_sim.demo import utility
from edgephm_sim.demo.monitors import LONGEST, future_of, past_of
from edgephm_sim.demo.paths import HOST, DemoPaths, free_ports
from edgephm_sim.demo.running import embedded_broker, in_thread, on_any_signal, running, until_one_ends
from edgephm_sim.playing import PublishingMonitor

USER: Final = "demo"
_LEFT_TO_UPLOAD: Final = 30 * DAY
_COLUMNS: Final = ("transformer", "time", *GASES[:N_GASES])


class FleetDemo:
    def __init__(self, paths: DemoPaths) -> None:
        self._paths, self._now = paths, math.floor(time.time())
        self._gateways = utility.gateways()
        ports = free_ports(len(self._gateways), besides=[paths.broker_port, paths.web_port])
        self._ports = dict(zip(self._gateways, ports, strict=True))
        self.gateway_pages = {name: f"http://{HOST}:{port}/" for name, port in self._ports.items()}
        self.password = secrets.token_urlsafe(12)
        self.upload = paths.folder / "samples.csv"

    async def run(self, duration: float | None, ready: Callable[[], None]) -> None:
        """Run until a signal comes, or until `duration` seconds after all is ready."""
        interrupted = on_any_signal()
        hub = self._configure("hub", self._paths.web_port)
        # This leaves the kernels in the cache, or each gateway would compile them at once.
        await until_one_ends(interrupted.wait(), asyncio.to_thread(self._set_up_hub, hub))
        if interrupted.is_set():
            return
        async with contextlib.AsyncExitStack() as parts:
            await parts.enter_async_context(embedded_broker(HOST, self._paths.broker_port))
            commands = {"hub": (["hub", "run"], hub)}
            for name, units in self._gateways.items():
                commands[name] = ["run"], self._configure(name, self._ports[name], units)
            children = [await parts.enter_async_context(running(name, *each)) for name, each in commands.items()]
            failures = (child.fail_when_it_stops() for child in children)
            await until_one_ends(interrupted.wait(), *failures, self._simulate(duration or LONGEST, ready))

    def _configure(self, name: str, port: int, units: Iterable[utility.Monitored] = ()) -> Path:
        lines = [f'gateway = "{name}"', f'state_dir = "{name}"', "[web]", f'listen = "{HOST}:{port}"']
        lines += ["[mqtt]", f'host = "{HOST}"', f"port = {self._paths.broker_port}", 'protocol = "3.1.1"']
        lines += ["commands = true"] if units else []
        for unit in units:
            lines += [f"[transformers.{unit.name}]", f'mqtt.topic = "dga/{unit.name}"']
            lines += (f"{key} = {json.dumps(value)}" for key, value in unit.nameplate.items())
        (config := self._paths.folder / f"{name}.toml").write_text("\n".join(lines), encoding="utf-8")
        return config

    def _set_up_hub(self, config: Path) -> None:
        """Give the hub its one account, and the laboratory's fleet but for the latest samples."""
        open_hub(load(HubSettings, config))
        from edgephm.hub.accounts.models import Role, User
        from edgephm.hub.laboratory import importing, transformers

        user = User(username=USER, role=Role.ADMINISTRATOR)
        user.set_password(self.password)
        user.save()
        fleet, parting = list(utility.sampled(self._now)), self._now - _LEFT_TO_UPLOAD
        samples = [sample for unit in fleet for sample in unit.samples.readings(unit.name)]
        _write_samples(self.upload, (sample for sample in samples if sample.time > parting))
        _write_samples(earlier := self.upload.with_stem("earlier"), (each for each in samples if each.time <= parting))
        importing.commit(earlier, FileOptions(origin="lab"), USER, self._now)
        for unit in fleet:
            transformers.describe(unit.name, unit.asset, USER, self._now)
        connection.close()

    async def _simulate(self, duration: float, ready: Callable[[], None]) -> None:
        for name, port in self._ports.items():
            await _until_listening(port)
            await asyncio.to_thread(self._import_histories, name)
        await _until_listening(self._paths.web_port)
        await in_thread(self._wait_for_the_hub)
        ready()
        working = (unit for units in self._gateways.values() for unit in units if not unit.silent_for)
        await until_one_ends(asyncio.sleep(duration), *map(self._play, working))

    def _import_histories(self, gateway: str) -> None:
        writer = Writer(partial(ask, self._paths.folder / gateway), is_daemon=True)
        for unit in self._gateways[gateway]:
            load_readings(writer, unit.name, past_of(unit.scenario, self._now - unit.silent_for).readings(unit.name))
            assess_loaded(writer, unit.name)

    def _wait_for_the_hub(self, stop: threading.Event) -> None:
        from edgephm.hub.data import queries
        from edgephm.hub.data.history_queries import HistoryQueries

        for gateway, units in self._gateways.items():
            for unit in units:
                count = len(unit.scenario.series().times)
                while HistoryQueries(gateway).count_readings(unit.name) < count or not (
                    (summary := queries.summary(gateway, unit.name, time.time())) and summary.latest
                ):
                    if stop.wait(0.2):
                        return
        connection.close()

    async def _play(self, unit: utility.Monitored) -> None:
        """The monitor goes on at its own pace."""
        cycle = unit.scenario.monitor.cycle
        for moment, values in future_of(unit.scenario, self._now, cycle):
            await asyncio.sleep(moment - time.time())
            await asyncio.to_thread(self._publish, unit.name, moment, values)

    def _publish(self, name: str, moment: float, values: dict[str, float]) -> None:
        with PublishingMonitor(self._paths.broker, f"dga/{name}") as publisher:
            publisher.report(moment, values)


def _write_samples(path: Path, samples: Iterable[Reading]) -> None:
    rows = (map(row.get, _COLUMNS) for row in map(row_of, samples))
    path.write_text("".join(f"{csv_line(row)}\n" for row in (_COLUMNS, *rows)), encoding="utf-8")


async def _until_listening(port: int) -> None:
    while True:
        try:
            _, writer = await asyncio.open_connection(HOST, port)
        except OSError:
            await asyncio.sleep(0.1)
        else:
            writer.close()
            return
