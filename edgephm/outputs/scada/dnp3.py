"""DNP3, on py1815's session. Its own listener is not used, as that lets any connection displace the master."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import groupby

from py1815 import link, objects
from py1815.application import ObjectHeader, QualifierCode
from py1815.events import EventBuffers, EventClass
from py1815.session import ParameterError, Session, UnknownObject

from edgephm.config.scada import Dnp3Settings
from edgephm.outputs.scada.addresses import dnp3_scale
from edgephm.outputs.scada.events import Blocks, EventBatch, EventStream, PointChange
from edgephm.outputs.scada.listening import ListeningSocket
from edgephm.outputs.scada.outstation import Outstation, paced
from edgephm.outputs.scada.points import UNKNOWN_CODE, PointValue, Quality

# One class keeps the journal's order, and no event waits behind a class that the master never polls.
_CLASS = EventClass.CLASS_1
# Events held for the master before more are fetched. A new alarm waits behind them, but with less than two fragments'
# worth the answer to a poll would end early.
_WINDOW = 400
_SOONEST_RETRY = 0.01
_READ_SIZE = 64  # a poll of everything is 18 bytes, and its answer takes milliseconds
_UNKNOWN_MEASUREMENT = -(2**31)
_BINARY, _ANALOG = objects.GROUP_BINARY_INPUT, objects.GROUP_ANALOG_INPUT
# Only those with flags, which is how unknown is told, and with room for hundredths.
_VARIATIONS = {_BINARY: (0, 2), _ANALOG: (0, 1, 5)}

logging.getLogger("py1815").setLevel(logging.CRITICAL)  # it writes a line for each frame of junk


class Dnp3Server(Outstation):
    protocol = "dnp3"

    async def serve(self, listener: ListeningSocket) -> None:
        self._masters: set[asyncio.Task[None]] = set()
        async with await asyncio.start_server(self._connected, sock=listener, backlog=1):
            await asyncio.Future()

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(self._attend(reader, writer))
        self._masters.add(task)
        task.add_done_callback(self._masters.discard)

    async def _attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        assert self.settings.dnp3
        try:
            with contextlib.suppress(OSError):
                if first := await _first_frames(reader):
                    await _Dnp3Connection(self, self.settings.dnp3, writer).attend(first, reader)
        finally:
            writer.transport.abort()


async def _first_frames(reader: asyncio.StreamReader) -> bytes:
    """Nothing is fetched for a connection, or sent on it, until it has spoken DNP3."""
    frames, received = link.FrameReader(), bytearray()
    while data := await reader.read(_READ_SIZE):
        received += data
        if frames.feed(data):
            return bytes(received)
    return b""


class _Dnp3Connection:
    """One connection. It starts as after a restart, so that the master reads everything afresh."""

    def __init__(self, server: Outstation, settings: Dnp3Settings, writer: asyncio.StreamWriter) -> None:
        self._server, self._writer = server, writer
        self._stream = EventStream(server.table, server.cursor.place())
        self._events = EventBuffers(capacity=2**17)  # never reached: a window, and one batch of every point
        self._unconfirmed: deque[tuple[int, EventBatch]] = deque()  # each with the number of its last event
        self._static_follows = False
        self._retry: asyncio.TimerHandle | None = None
        self._session = Session(
            self,
            events=self._events,
            outstation_address=settings.address,
            master_address=settings.master,
            unsolicited=settings.unsolicited,
        )

    async def attend(self, data: bytes, reader: asyncio.StreamReader) -> None:
        self._fill()
        commits = asyncio.create_task(self._follow_commits())
        commits.add_done_callback(lambda _: self._writer.transport.abort())
        try:
            while data:
                async with paced():
                    self._writer.write(self._session.receive(data))
                    await self._writer.drain()
                    self._carry_on()
                data = await reader.read(_READ_SIZE)
        finally:
            commits.cancel()
            if self._retry:
                self._retry.cancel()

    async def _follow_commits(self) -> None:
        while True:
            await self._server.commit()
            self._carry_on()

    def _carry_on(self) -> None:
        """Note what has been confirmed, and send what is due unasked, unless the master has stopped reading."""
        self._fill()
        oldest = self._events.peek(_CLASS, 1)
        while self._unconfirmed and (not oldest or self._unconfirmed[0][0] < oldest[0].order):
            self._server.cursor.confirm(self._unconfirmed.popleft()[1])
        if self._retry:
            self._retry.cancel()
        if not self._writer.transport.get_write_buffer_size():
            self._writer.write(self._session.initiate())
            if (wait := self._session.initiate_after()) is not None:
                self._retry = asyncio.get_running_loop().call_later(max(wait, _SOONEST_RETRY), self._carry_on)

    def _fill(self) -> None:
        # A response gives its events before its static values, so a newer event in it would be overwritten.
        self._static_follows &= self._events.total > 0
        while not self._static_follows and self._events.total < _WINDOW and (batch := self._stream.take()):
            for change in batch.changes:
                self._record(change)
            if batch.place:
                self._unconfirmed.append((self._events.recorded, batch))

    def _record(self, change: PointChange) -> None:
        index, time = change.point.address(change.block), round(1000 * (change.sample.time or 0))
        if change.point.type == "flag":
            self._events.prime_binary(index, objects.BinaryPoint(not change.sample.value))  # no change is dropped
            self._events.record_binary(index, _binary(change), event_class=_CLASS, timestamp_ms=time)
        else:
            self._events.record_analog(index, _analog(change), event_class=_CLASS, timestamp_ms=time, deadband=-1)

    def read(self, headers: Sequence[ObjectHeader]) -> bytes:
        return b"".join(self.read_blocks(headers))

    def read_blocks(self, headers: Sequence[ObjectHeader]) -> list[bytes]:
        """The session's call for static values."""
        blocks, self._static_follows = self._stream.interrogate(), True
        return [encoded for header in dict.fromkeys(headers) for encoded in _static(blocks, header)]


def _static(blocks: Blocks, header: ObjectHeader) -> Iterator[bytes]:
    if header.event_class == 0:
        for group in _VARIATIONS:
            yield from _static(blocks, ObjectHeader(group, 0, QualifierCode.ALL_OBJECTS))
        return
    if header.variation not in _VARIATIONS.get(header.group, ()):
        raise UnknownObject(f"group {header.group}, variation {header.variation}")
    wanted = _indices(header)
    found = [
        (index, PointChange(block, point, sample))
        for block, samples in blocks.items()
        for point, sample in samples.items()
        if (point.type == "flag") == (header.group == _BINARY) and (index := point.address(block)) in wanted
    ]
    if not found:
        raise ParameterError("there is no point in that range")
    variation = objects.AnalogVariation(header.variation or 1)
    for _, neighbours in groupby(enumerate(found), lambda numbered: numbered[1][0] - numbered[0]):
        indices, changes = zip(*(each for _, each in neighbours), strict=True)
        if header.group == _BINARY:
            yield objects.binary_range(indices[0], list(map(_binary, changes)))
        else:
            yield objects.analog_range(indices[0], list(map(_analog, changes)), variation=variation)


def _indices(header: ObjectHeader) -> range | set[int]:
    if header.indices is not None:
        return set(header.indices)
    if header.start is not None and header.stop is not None:
        return range(header.start, header.stop + 1)
    return range(2**16 if header.count is None else header.count)


def _flags(sample: PointValue) -> int:
    return objects.analog_flags(online=sample.is_good, comm_lost=sample.quality == Quality.STALE)


def _binary(change: PointChange) -> objects.BinaryPoint:
    return objects.BinaryPoint(bool(change.sample.value), _flags(change.sample))  # these two bits are common to both


def _analog(change: PointChange) -> objects.AnalogPoint:
    _, point, sample = change
    if sample.value is None:
        return objects.AnalogPoint(
            _UNKNOWN_MEASUREMENT if point.type == "measurement" else UNKNOWN_CODE, _flags(sample)
        )
    return objects.AnalogPoint(round(sample.value * dnp3_scale(point)), _flags(sample))
