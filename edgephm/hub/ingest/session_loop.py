"""The event loop of the MQTT sessions. Django requires that it is stopped while the database is used."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Final, TypeVar

from django.db import InterfaceError, OperationalError

# The database is away or busy. Any other error is the fault of what was being stored.
OUTAGES: Final = (OperationalError, InterfaceError)

_LONGEST_GATHERING: Final = 0.1

_Made = TypeVar("_Made")


class SessionLoop:
    def __init__(self) -> None:
        self.time = 0.0  # how long it has run, so that waiting for an answer leaves out the hub's own work
        self._loop = asyncio.new_event_loop()
        self._has_work = asyncio.Event()

    def make(self, maker: Callable[[], _Made]) -> _Made:
        """A session must be made inside its loop."""

        async def make() -> _Made:
            return maker()

        return self._loop.run_until_complete(make())

    def wake(self) -> None:
        """There is work to do."""
        self._has_work.set()

    def wait_for_work(self, patience: float) -> None:
        """Wait for work, and then go on for as long as more keeps coming, so that it is done in batches."""
        began = self._loop.time()
        self._loop.run_until_complete(self._wait_for_work(patience))
        self.time += self._loop.time() - began

    async def _wait_for_work(self, patience: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._has_work.wait()
        until = self._loop.time() + _LONGEST_GATHERING
        while self._has_work.is_set() and self._loop.time() < until:
            self._has_work.clear()
            await asyncio.sleep(0)
            await asyncio.sleep(0)  # the sockets' turn comes after this task's

    def close(self) -> None:
        self._loop.close()
