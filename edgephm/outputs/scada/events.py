"""What a master is sent, and in which order: the journal's news first, and then whatever else has changed.

So however old the events, the last word on every point is its present state. Only a long backlog is overtaken, and then
each point still keeps its own order.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from edgephm.errors import InputError
from edgephm.outputs.scada.points import (
    GATEWAY_BLOCK,
    QUANTITY_POINTS,
    Point,
    PointValue,
    Quality,
    block_owners,
    code_or_unknown,
    points_of,
    read_block,
    read_reading,
)
from edgephm.reading import Reading
from edgephm.records.event import GATEWAY
from edgephm.records.status import GatewayStatus
from edgephm.records.summary import is_silence
from edgephm.store.scada_queue import Newest, Queued, Transition, read_queue

CORE_IS_LATE_AFTER = 15.0  # seconds without a commit, though it ticks every five
_BATCH = 20  # readings and transitions; a new alarm waits for no more than these

Blocks = dict[int, dict[Point, PointValue]]

log = logging.getLogger(__name__)


class PointChange(NamedTuple):
    block: int
    point: Point
    sample: PointValue


class EventBatch(NamedTuple):
    changes: list[PointChange]  # each with its time
    place: int = 0  # how far the journal has been delivered once a master has confirmed these
    has_alarm: bool = False


class PresentState(NamedTuple):
    blocks: Blocks
    time: float
    reflects: Newest


class PointTable:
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
        self._shown: tuple[GatewayStatus, Newest, float] | None = None
        self._read: tuple[GatewayStatus, PresentState] | None = None
        self._bases: dict[str, object] = {}

    def show(self, newest: Newest) -> None:
        """Call on the core's thread, after a commit, when its state and the journal agree."""
        self._shown = self._ask(), newest, time.monotonic()
        for watcher in self.watchers:
            watcher()

    def present(self) -> PresentState:
        assert self._shown
        with self._lock:
            status, newest, shown_at = self._shown
            if time.monotonic() > shown_at + CORE_IS_LATE_AFTER:
                status = self._ask()  # which will say so, once the core counts as stalled
            if not self._read or self._read[0] is not status:
                self._read = status, PresentState(self._blocks(status), status.time.timestamp(), newest)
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

    def news(self, after: int, until: int, readings: bool = True) -> tuple[list[Queued], int]:
        """The next stretch of the journal, and where it ends. Raises InputError if the store cannot be read."""
        return read_queue(self._database, after, until, _BATCH, readings)

    def changes(self, queued: Iterable[Queued]) -> list[PointChange]:
        ours = [(self._block_of[each.owner], each) for each in queued if each.owner in self._block_of]
        return [PointChange(block, *said) for block, each in ours for said in _said(block, each)]


def _said(block: int, queued: Queued) -> Iterator[tuple[Point, PointValue]]:
    news = queued.news
    if isinstance(news, Reading):
        yield from read_reading(news).items()
        return
    is_silent = any(alarm.active and is_silence(alarm) for alarm in news.after)
    doubt = Quality.STALE if (news.is_blind or is_silent) and block != GATEWAY_BLOCK else None
    for point in points_of(block):
        if point.from_alarms:
            code = point.from_alarms(news.after)
            # An alarm that is heard again may be no worse than it was.
            is_called = point.type == "code" and news.called and point.name in ("severity", *news.called)
            if is_called or code != point.from_alarms(news.before):
                yield point, code_or_unknown(code, doubt)._replace(time=queued.time)


class EventStream:
    """One master's events. It is taken to have read the present state on connecting, as masters do."""

    def __init__(self, table: PointTable, place: int) -> None:
        self._table, self._place = table, place
        self._alarms_place = place  # ahead of `_place` once transitions have overtaken readings
        present = table.present()
        self._compared: PresentState | None = present
        self._connected_at = present.reflects.news
        # What the master shows. A block is the table's own for as long as the two agree.
        self._shown: Blocks = dict(present.blocks)

    def take(self) -> EventBatch | None:
        present = self._table.present()
        if self._place < present.reflects.news:
            try:
                batch = self._alarms_ahead(present) or self._state_ahead(present) or self._in_order(present)
            except InputError as error:
                log.warning("%s: events wait, and only the present state is sent: %s", "SCADA", error)
            else:
                for block, point, sample in batch.changes:
                    self._shown[block] = self._shown[block] | {point: sample}
                return batch
        changes = list(self._differences(present))
        self._shown = dict(present.blocks)
        return EventBatch(changes) if changes else None

    def _in_order(self, present: PresentState) -> EventBatch:
        queued, self._place = self._table.news(self._place, present.reflects.news)
        unsent = [each for each in queued if isinstance(each.news, Reading) or each.place > self._alarms_place]
        self._alarms_place = max(self._alarms_place, self._place)
        has_alarm = any(isinstance(each.news, Transition) for each in queued)
        return EventBatch(self._table.changes(unsent), self._place, has_alarm)

    def _alarms_ahead(self, present: PresentState) -> EventBatch | None:
        """A transition that has come since the master did takes the older ones with it, past the readings."""
        newest = present.reflects.transition
        if newest <= max(self._connected_at, self._alarms_place, self._place + _BATCH):
            return None
        queued, self._alarms_place = self._table.news(self._alarms_place, newest, readings=False)
        self._compared = None
        return EventBatch(self._table.changes(queued))

    def _state_ahead(self, present: PresentState) -> EventBatch | None:
        """What the backlog has no word on need not wait for it: the heartbeat, the totals, an alarm on a full disk."""
        if present is self._compared or present.reflects.news <= self._place + _BATCH:
            return None
        self._compared, alarms_wait = present, self._alarms_place < present.reflects.transition
        changes = [
            change
            for change in self._differences(present)
            if not (alarms_wait if change.point.from_alarms else change.point in QUANTITY_POINTS)
        ]
        return EventBatch(changes) if changes else None

    def _differences(self, present: PresentState) -> Iterator[PointChange]:
        return (
            PointChange(block, point, sample if sample.time else sample._replace(time=present.time))
            for block, samples in present.blocks.items()
            if (shown := self._shown[block]) is not samples
            for point, sample in samples.items()
            if not _agree(shown.get(point), sample)
        )

    def interrogate(self) -> Blocks:
        """Give the present state. Where events have said otherwise, the master may show either: say it again."""
        blocks = self._table.present().blocks
        for block, samples in blocks.items():
            if (shown := self._shown[block]) is not samples:
                self._shown[block] = {point: was for point, was in shown.items() if _agree(was, samples[point])}
        return blocks


def _agree(shown: PointValue | None, sample: PointValue) -> bool:
    return shown is not None and (shown.value, shown.quality) == (sample.value, sample.quality)
