"""What a master is sent, and in which order: the journal's news first, and then whatever else has changed.

So however old the events, the last word on every point is its present state.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from edgephm.errors import InputError
from edgephm.outputs.scada.points import (
    GATEWAY_BLOCK,
    Point,
    Quality,
    Sample,
    block_owners,
    points_of,
    read_block,
    read_reading,
    verdict,
)
from edgephm.reading import Reading
from edgephm.records.event import GATEWAY
from edgephm.records.status import GatewayStatus
from edgephm.records.summary import is_silence
from edgephm.store.scada_queue import Queued, Transition, read_queue

CORE_IS_LATE_AFTER = 15.0  # seconds without a commit, though it ticks every five
_BATCH = 50  # readings and transitions

Blocks = dict[int, dict[Point, Sample]]

log = logging.getLogger(__name__)


class Change(NamedTuple):
    block: int
    point: Point
    sample: Sample


class Batch(NamedTuple):
    changes: list[Change]  # each with its time
    place: int = 0  # how far the journal has been delivered once a master has confirmed these
    has_alarm: bool = False


class Present(NamedTuple):
    blocks: Blocks
    time: float
    place: int  # of the last news in the journal that this reflects


class Table:
    """The present state of every point, shared by the servers. The core shows it; their threads work it out."""

    def __init__(
        self, blocks: Mapping[str, int], names: Mapping[int, str], database: Path, ask: Callable[[], GatewayStatus]
    ) -> None:
        """`names` are the transformers' by their numbers in the store, and `ask` is safe on any thread."""
        self.owners = block_owners(blocks)
        self.watchers: list[Callable[[], None]] = []
        numbered = {**blocks, GATEWAY: GATEWAY_BLOCK}
        self._block_of = {number: numbered[name] for number, name in names.items()}
        self._database, self._ask = database, ask
        self._lock = threading.Lock()
        self._shown: tuple[GatewayStatus, int, float] | None = None
        self._read: tuple[GatewayStatus, Present] | None = None
        self._bases: dict[str, object] = {}

    def show(self, place: int) -> None:
        """Call on the core's thread, after a commit, when its state and the journal agree."""
        self._shown = self._ask(), place, time.monotonic()
        for watcher in self.watchers:
            watcher()

    def present(self) -> Present:
        assert self._shown
        with self._lock:
            status, place, shown_at = self._shown
            if time.monotonic() > shown_at + CORE_IS_LATE_AFTER:
                status = self._ask()  # which will say so, once the core counts as stalled
            if not self._read or self._read[0] is not status:
                self._read = status, Present(self._blocks(status), status.time.timestamp(), place)
            return self._read[1]

    def _blocks(self, status: GatewayStatus) -> Blocks:
        """A block is read again only when what it rests on has changed, so that an idle gateway stays idle.

        A fast meter's values thus move with the summary, which has a dead band.
        """
        bases: dict[str, object] = {
            each.name: (each.summary, each.latest, each.alarms, each.operating.keys(), status.healthy)
            for each in status.transformers
        }
        blocks = dict(self._read[1].blocks) if self._read else {}
        for block, name in self.owners.items():
            if block == GATEWAY_BLOCK or block not in blocks or bases.get(name) != self._bases.get(name):
                blocks[block] = read_block(status, block, name)
        self._bases = bases
        return blocks

    def news(self, after: int, until: int) -> Batch:
        """The next stretch of the journal. Raises InputError if the store cannot be read."""
        queued, place = read_queue(self._database, after, until, _BATCH)
        ours = [(self._block_of[each.owner], each) for each in queued if each.owner in self._block_of]
        changes = [Change(block, *said) for block, each in ours for said in _said(block, each)]
        return Batch(changes, place, any(isinstance(each.news, Transition) for each in queued))


def _said(block: int, queued: Queued) -> Iterator[tuple[Point, Sample]]:
    news = queued.news
    if isinstance(news, Reading):
        yield from read_reading(news).items()
        return
    is_silent = any(alarm.active and is_silence(alarm) for alarm in news.after)
    doubt = Quality.STALE if (news.is_blind or is_silent) and block != GATEWAY_BLOCK else None
    for point in points_of(block):
        if point.judge:
            code = point.judge(news.after)
            # An alarm that is heard again may be no graver than it was.
            is_called = point.type == "code" and news.called and point.name in ("severity", *news.called)
            if is_called or code != point.judge(news.before):
                yield point, verdict(code, doubt)._replace(time=queued.time)


class Feed:
    """One master's events. It is taken to have read the present state on connecting, as masters do."""

    def __init__(self, table: Table, place: int) -> None:
        self._table, self._place = table, place
        # What the master shows. A block is the table's own for as long as the two agree.
        self._shown: Blocks = dict(table.present().blocks)

    def take(self) -> Batch | None:
        present = self._table.present()
        if self._place < present.place:
            try:
                batch = self._table.news(self._place, present.place)
            except InputError as error:
                log.warning("%s: events wait, and only the present state is sent: %s", "SCADA", error)
            else:
                self._place = batch.place
                for block, point, sample in batch.changes:
                    self._shown[block] = self._shown[block] | {point: sample}
                return batch
        changes = [
            Change(block, point, sample if sample.time else sample._replace(time=present.time))
            for block, samples in present.blocks.items()
            if (shown := self._shown[block]) is not samples
            for point, sample in samples.items()
            if not _agree(shown.get(point), sample)
        ]
        self._shown = dict(present.blocks)
        return Batch(changes) if changes else None

    def interrogate(self) -> Blocks:
        """Give the present state. Where events have said otherwise, the master may show either: say it again."""
        blocks = self._table.present().blocks
        for block, samples in blocks.items():
            if (shown := self._shown[block]) is not samples:
                self._shown[block] = {point: was for point, was in shown.items() if _agree(was, samples[point])}
        return blocks


def _agree(shown: Sample | None, sample: Sample) -> bool:
    return shown is not None and (shown.value, shown.quality) == (sample.value, sample.quality)
