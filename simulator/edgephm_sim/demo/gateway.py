"""The real daemon and the real hub, as the demo's child processes."""

import asyncio
import contextlib
import os
import subprocess
import sys
from collections.abc import AsyncIterator
from pathlib import Path

from edgephm.errors import InputError
from edgephm.reading import KEY_GASES

_NOT_INHERITED = ("EDGEPHM_", "WATCHDOG_", "NOTIFY_SOCKET")
_STOP_PATIENCE = 5.0
_LOG_LINES_SHOWN = 15


class Child:
    def __init__(self, process: asyncio.subprocess.Process, log: Path) -> None:
        self._process = process
        self._log = log

    async def fail_when_it_stops(self) -> None:
        status = await self._process.wait()
        last_words = self._log.read_text(errors="replace").splitlines()[-_LOG_LINES_SHOWN:]
        raise InputError("\n".join([f"the demo's {self._log.stem} stopped with status {status}:", *last_words]))


@contextlib.asynccontextmanager
async def running_gateway(config: Path) -> AsyncIterator[Child]:
    # On a first start the daemon compiles the detector and then the networks. A diagnosis made meanwhile, on another
    # core, leaves the networks in the cache for it.
    async with (
        running("daemon", ["run"], config) as daemon,
        _edgephm(["diagnose", *(f"--{gas}=100" for gas in KEY_GASES)], Path(os.devnull)),
    ):
        yield daemon


@contextlib.asynccontextmanager
async def running(name: str, command: list[str], config: Path) -> AsyncIterator[Child]:
    log = config.with_name(f"{name}.log")
    async with _edgephm([*command, "-c", str(config)], log) as process:
        yield Child(process, log)


@contextlib.asynccontextmanager
async def _edgephm(arguments: list[str], log: Path) -> AsyncIterator[asyncio.subprocess.Process]:
    # A real installation's variables would send simulated readings to its store, and simulated alarms to its people.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_NOT_INHERITED)}
    with log.open("wb") as output:
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "edgephm", *arguments),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=environment,
        )
    try:
        yield process
    finally:
        await _stop(process)


async def _stop(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError):
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), _STOP_PATIENCE)
        except TimeoutError:
            process.kill()
    await process.wait()
