"""Runs the demo's parts side by side: its own broker, and the real daemon and hub as child processes."""

import asyncio
import contextlib
import logging
import os
import signal
import subprocess
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine
from pathlib import Path

from edgephm.errors import InputError
from edgephm.reading import KEY_GASES

_NOT_INHERITED = ("EDGEPHM_", "WATCHDOG_", "NOTIFY_SOCKET")
_STOP_PATIENCE = 5.0
_LOG_LINES_SHOWN = 15


@contextlib.asynccontextmanager
async def embedded_broker(host: str, port: int) -> AsyncIterator[None]:
    """It speaks only MQTT 3.1.1, and keeps nothing for a client that is away."""
    try:
        from amqtt.broker import Broker
    except ImportError:
        raise InputError("the demo's broker is not installed; in the checkout, run: pip install '.[demo]'") from None

    class Mended(Broker):  # type: ignore[misc]
        async def _publish_retained_messages_for_subscription(self, wanted: tuple[str, int], session: object) -> None:
            """amqtt sends a new client what everyone else has subscribed to, and fails if one subscribes meanwhile."""
            if any(subscriber is session for subscriber, _ in self.subscriptions.get(wanted[0], ())):
                await super()._publish_retained_messages_for_subscription(wanted, session)

    for chatty in ("amqtt", "transitions"):
        logging.getLogger(chatty).setLevel(logging.CRITICAL)
    listeners = {"default": {"type": "tcp", "bind": f"{host}:{port}"}}  # its default is every interface
    plugins = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Mended({"listeners": listeners, "plugins": plugins})
    await broker.start()
    try:
        yield
    finally:
        await broker.shutdown()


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


def on_any_signal() -> asyncio.Event:
    interrupted = asyncio.Event()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, interrupted.set)
    return interrupted


async def in_thread(work: Callable[[threading.Event], None]) -> None:
    """A thread cannot be cancelled, so it is told to stop, and is waited for while its broker still runs."""
    working = asyncio.ensure_future(asyncio.to_thread(work, stop := threading.Event()))
    try:
        await asyncio.shield(working)
    finally:
        stop.set()
        await asyncio.gather(working, return_exceptions=True)


async def until_one_ends(*works: Coroutine[object, object, object]) -> None:
    """Then cancel the others, and raise what the first in order to have ended raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in ended).result()
