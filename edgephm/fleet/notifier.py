"""Runs the user's command for each annunciation, until it succeeds.

The command line is the user's own and never changes. An event reaches the command only on its standard input.
"""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from collections.abc import Mapping
from pathlib import Path

import msgspec

from edgephm.fleet.state import MAX_RECORDS, AlarmKey
from edgephm.records.event import Event
from edgephm.times import spoken

FIRST_RETRY, LAST_RETRY = 2.0, 300.0
MAX_WAITING = 10_000
# Retries have slots of their own, so that calls which keep hanging never hold up a new alarm.
_NEW_AT_ONCE, _RETRIES_AT_ONCE = 16, 4
_ALWAYS = {"always": True}  # a lost call is never summarised out of the log

log = logging.getLogger(__name__)


class _DeliveredFile(msgspec.Struct):
    version: int
    delivered: list[tuple[AlarmKey, str]]


class Delivered:
    """The last event of each alarm that the command took; with a file, across restarts.

    Trouble with the file is never a reason to stop calling: at worst, a restart repeats some calls.
    """

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._ids: dict[AlarmKey, str] = {}
        try:
            if path and path.exists():
                self._ids = dict(msgspec.json.decode(path.read_bytes(), type=_DeliveredFile).delivered)
        except (OSError, ValueError, msgspec.DecodeError) as error:
            log.warning("%s is unreadable or not edgephm's, so it is left alone and not used: %s", path, error)
            self._path = None
        self._save()

    def __contains__(self, event: Event) -> bool:
        return self._ids.get(AlarmKey.of(event)) == event.id

    def add(self, event: Event) -> None:
        self._ids[AlarmKey.of(event)] = event.id
        if len(self._ids) > MAX_RECORDS:
            del self._ids[next(iter(self._ids))]
        self._save()

    def _save(self) -> None:
        if not self._path:
            return
        try:
            with (draft := Path(f"{self._path}.new")).open("wb") as file:
                file.write(msgspec.json.encode(_DeliveredFile(1, list(self._ids.items()))))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path)
        except OSError as error:
            log.warning("cannot write %s, so a restart may repeat notifications: %s", self._path, error.strerror)


class Notifier:
    def __init__(self, command: str, timeout: float, repeat: float, delivered: Delivered) -> None:
        self._command = command
        self._timeout = timeout
        self._repeat = repeat
        self._delivered = delivered
        self._new_slots = asyncio.Semaphore(_NEW_AT_ONCE)
        self._retry_slots = asyncio.Semaphore(_RETRIES_AT_ONCE)
        self._calls: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._reminders: dict[tuple[str, str], tuple[int, float]] = {}  # the next one's number and time

    def notify(self, event: Event) -> None:
        if event.annunciates and event not in self._delivered:
            self._call(event, reminder=0)

    def remind(self, unanswered: Mapping[AlarmKey, Event], now: float) -> None:
        """Call again for each of these alarms whose interval has passed."""
        before, self._reminders = self._reminders, {}
        for event in unanswered.values():
            number, due = before.get((event.gateway, event.id), (1, now + self._repeat))
            if now >= due and self._call(event, number):
                number, due = number + 1, now + self._repeat
            self._reminders[event.gateway, event.id] = number, due

    async def close(self) -> None:
        calls = list(self._calls.values())
        for (_, event_id), call in self._calls.items():
            log.error("stopping before the command took event %r", event_id, extra=_ALWAYS)
            call.cancel()
        await asyncio.gather(*calls, return_exceptions=True)

    def _call(self, event: Event, reminder: int) -> bool:
        """Start a call, unless one for this event is still going."""
        key = event.gateway, event.id
        if key in self._calls:
            return False
        if len(self._calls) >= MAX_WAITING:
            oldest = next(iter(self._calls))
            log.error("giving up on event %r, as %d newer ones are waiting", oldest[1], MAX_WAITING, extra=_ALWAYS)
            self._calls.pop(oldest).cancel()
        self._calls[key] = asyncio.create_task(self._deliver(event, reminder))
        return True

    async def _deliver(self, event: Event, reminder: int) -> None:
        line = msgspec.json.encode(msgspec.structs.asdict(event) | {"reminder": reminder}) + b"\n"
        slots, delay = self._new_slots, FIRST_RETRY
        while True:
            async with slots:
                failure = await self._run(line)
            if not failure:
                break
            log.error("the command %s for event %r; trying again in %s", failure, event.id, spoken(delay))
            await asyncio.sleep(delay)
            slots, delay = self._retry_slots, min(2 * delay, LAST_RETRY)
        del self._calls[event.gateway, event.id]
        self._delivered.add(event)

    async def _run(self, line: bytes) -> str | None:
        """Return how the command failed, if it did. Its output goes to stderr, since stdout is for records."""
        try:
            process = await asyncio.create_subprocess_shell(
                self._command, stdin=asyncio.subprocess.PIPE, stdout=sys.__stderr__, start_new_session=True
            )
        except OSError as error:
            return f"could not start ({error.strerror})"
        try:
            await asyncio.wait_for(process.communicate(line), self._timeout)
        except TimeoutError:
            return f"was still running after {spoken(self._timeout)}"
        finally:
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                await process.wait()
        return f"ended with status {process.returncode}" if process.returncode else None
