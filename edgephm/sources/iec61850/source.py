"""IEC 61850 as a source. Inputs with the same server share one association, as monitors allow few."""

import asyncio
import contextlib
import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from itertools import combinations
from typing import TypeVar

from edgephm.config.inputs import Iec61850Settings, table_of
from edgephm.config.section import require_extra
from edgephm.config.settings import Settings
from edgephm.sources.contract import Host, LinkChange, Source, Unreadable
from edgephm.sources.iec61850.sampling import NodeError, NodeSampler, Snapshot
from edgephm.sources.polling import Link

_LONGEST_POLL = 12  # timeouts; the first on a connection lists the server's whole model
_Result = TypeVar("_Result")

log = logging.getLogger(__name__)


class Iec61850Source(Source[Iec61850Settings]):
    def __init__(self, inputs: Mapping[str, Iec61850Settings], settings: Settings) -> None:
        super().__init__(inputs, settings)
        require_extra(table_of(next(iter(inputs)), "iec61850"), "iec61850", "open61850")
        self._counters = {name: Counter(polls=0, failed_polls=0) for name in inputs}
        self._tasks: list[asyncio.Task[None]] = []

    def quantities(self, name: str) -> Collection[str]:
        return self.inputs[name].fields

    def warnings(self) -> Iterable[str]:
        for (other, its_table), (name, table) in combinations(self.inputs.items(), 2):
            if all(getattr(table, key) == getattr(its_table, key) for key in ("place", "quantities", "fields")):
                yield f"{table_of(name, 'iec61850')}: it reads the same node as {other}; give each its own `node`"

    def start(self, host: Host) -> None:
        servers: dict[str, list[_PolledInput]] = {}
        for name, table in self.inputs.items():
            servers.setdefault(table.server, []).append(_PolledInput(name, table, host, self._counters[name]))
        self._tasks = [asyncio.create_task(_poll_server(inputs)) for inputs in servers.values()]

    def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        self._tasks = []

    def stalled(self) -> Iterable[str]:
        return ["IEC 61850"] if any(task.done() and not task.cancelled() for task in self._tasks) else []

    def counters(self, name: str) -> Mapping[str, int]:
        return dict(self._counters[name])


class _PolledInput:
    def __init__(self, name: str, table: Iec61850Settings, host: Host, counters: Counter[str]) -> None:
        self.name, self.table, self.due = name, table, time.monotonic()
        self._host, self._counters, self._link = host, counters, Link()
        self._sampler = NodeSampler(name, table, host.saved.get(name), time.monotonic(), time.time())
        self._refusal: str | None = ""  # not yet known, so that one from before a restart is ended
        self._failure = ""

    def answered(self, outcome: Snapshot | NodeError) -> None:
        self._failure = ""
        if self._link.succeeded():
            log.info("%s: %s answers", self.name, self.table.place)
            self._host.tell(LinkChange(self.name, True, ""))
        refusal = f"{self.table.server}: {outcome}" if isinstance(outcome, NodeError) else None
        if refusal != self._refusal:
            self._refusal = refusal
            self._host.tell(Unreadable(self.name, refusal))
        if isinstance(outcome, Snapshot):
            for news in self._sampler.news(outcome, time.monotonic(), time.time()):
                self._host.tell(news)
        self._polled()

    def failed(self, cause: str) -> None:
        self._counters["failed_polls"] += 1
        if cause != self._failure:
            log.warning("%s: %s: %s", self.name, self.table.place, cause)
        self._failure = cause
        if self._link.failed():
            self._host.tell(LinkChange(self.name, False, f"{self.table.place}: {cause}"))
        self._polled()

    def _polled(self) -> None:
        self._counters["polls"] += 1
        self.due = self._link.next_poll(self.due, time.monotonic(), self.table.poll)
        self._host.settle()


async def _poll_server(inputs: list[_PolledInput]) -> None:
    """Poll the inputs of one server, for good."""
    from edgephm.sources.iec61850.client import Iec61850Client, cause_of
    from edgephm.sources.iec61850.node import read_input

    patient = max((each.table for each in inputs), key=lambda table: table.timeout)
    client = Iec61850Client(patient)

    def read() -> Snapshot | NodeError | str:
        try:
            snapshot = read_input(client, polled.table)
            snapshot.require_gas(polled.name)
        except NodeError as error:
            return error
        except Exception as error:  # noqa: BLE001  (no reply may end the polling, or pass for health)
            client.close()
            return cause_of(error, patient)
        return snapshot

    call: Future[Snapshot | NodeError | str] | None = None
    try:
        while True:
            polled = min(inputs, key=lambda each: each.due)
            await asyncio.sleep(polled.due - time.monotonic())
            outcome: Snapshot | NodeError | str = "it does not finish its replies"
            if not call or call.done():  # a server that holds one thread by trickling bytes gets no second
                call = _in_thread(read)
                with contextlib.suppress(TimeoutError):
                    outcome = await asyncio.wait_for(asyncio.wrap_future(call), _LONGEST_POLL * patient.timeout)
            if not call.done():
                _in_thread(client.close)
            if isinstance(outcome, str):
                polled.failed(outcome)
            else:
                polled.answered(outcome)
    finally:
        _in_thread(client.close)
        if call and not call.done():  # it may yet connect
            call.add_done_callback(lambda _: client.close())


def _in_thread(work: Callable[[], _Result]) -> Future[_Result]:
    """Unlike an executor's, this thread cannot hold up the end of the process."""
    future: Future[_Result] = Future()
    future.set_running_or_notify_cancel()
    threading.Thread(target=lambda: future.set_result(work()), name="iec61850", daemon=True).start()
    return future
