"""The event loop of the MQTT sessions. It runs only between spells of work on the database, which Django requires."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import Final, TypeVar

from django.db import InterfaceError, OperationalError

# The database is away or busy. Any other error is the fault of what was being stored.
OUTAGES: Final = (OperationalError, InterfaceError)

_LONGEST_SPELL: Final = 0.1

_Made = TypeVar("_Made")


class Network:
    def __init__(self) -> None:
        self.time = 0.0  # how long it has run, so that waiting for an answer leaves out the hub's own work
        self._loop = asyncio.new_event_loop()
        self._stirred = asyncio.Event()

    def make(self, maker: Callable[[], _Made]) -> _Made:
        """A session must be made inside its loop."""

        async def make() -> _Made:
            return maker()

        return self._loop.run_until_complete(make())

    def stir(self) -> None:
        """There is work to do."""
        self._stirred.set()

    def listen(self, patience: float) -> None:
        """Wait for work, and then go on for as long as more keeps coming, so that it is done in batches."""
        began = self._loop.time()
        self._loop.run_until_complete(self._listen(patience))
        self.time += self._loop.time() - began

    async def _listen(self, patience: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(patience):
                await self._stirred.wait()
        until = self._loop.time() + _LONGEST_SPELL
        while self._stirred.is_set() and self._loop.time() < until:
            self._stirred.clear()
            await asyncio.sleep(0)
            await asyncio.sleep(0)  # the sockets' turn comes after this task's

    def close(self) -> None:
        self._loop.close()
