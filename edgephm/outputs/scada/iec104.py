"""IEC 60870-5-104, on hat-drivers, which does the framing, the windows and the timers."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, tzinfo
from itertools import groupby

from hat.aio.group import GroupClosedError
from hat.drivers import net
from hat.drivers.iec60870 import apci
from hat.drivers.iec60870.encodings import iec104 as wire

from edgephm.outputs.scada.addresses import object_address
from edgephm.outputs.scada.events import EventBatch, EventStream, PointChange
from edgephm.outputs.scada.listening import ListeningSocket
from edgephm.outputs.scada.outstation import Outstation, paced
from edgephm.outputs.scada.points import PointValue, Quality

_BROADCAST = 0xFFFF
_STATION_INTERROGATION = 20
_CAUSE_OCTET, _ADDRESS_OCTETS = 2, slice(4, 6)
_NEGATIVE, _CAUSE_BITS = 0x40, 0x3F
_TIMED_OBJECTS, _PLAIN_OBJECTS = 16, 30  # floats that fit one ASDU
_QUEUED_ASDUS = 16
_TYPES = {  # by whether the point is a flag, and whether it has a time
    (False, False): (wire.AsduType.M_ME_NC, wire.IoElement_M_ME_NC),
    (False, True): (wire.AsduType.M_ME_TF, wire.IoElement_M_ME_TF),
    (True, False): (wire.AsduType.M_SP_NA, wire.IoElement_M_SP_NA),
    (True, True): (wire.AsduType.M_SP_TB, wire.IoElement_M_SP_TB),
}
_CODEC = wire.Encoder()

log = logging.getLogger(__name__)
logging.getLogger("hat").setLevel(logging.CRITICAL)  # it writes ten lines for each connection that sends junk


class Iec104Server(Outstation):
    protocol = "iec104"

    async def serve(self, listener: ListeningSocket) -> None:
        own = self.settings.iec104
        assert own
        server = await apci.listen(
            lambda connection: _Iec104Connection(self, connection, own.common_address, own.timezone or UTC).attend(),
            net.TcpAddress(None, None),
            response_timeout=own.t1,
            supervisory_timeout=own.t2,
            test_timeout=own.t3,
            send_window_size=own.k,
            receive_window_size=own.w,
            send_queue_size=_QUEUED_ASDUS,
            receive_queue_size=_QUEUED_ASDUS,
            sock=listener,
            backlog=1,
        )
        async with server:
            await server.wait_closing()


class _Iec104Connection:
    def __init__(self, server: Outstation, connection: apci.Connection, address: int, zone: tzinfo) -> None:
        self._server, self._connection, self._address, self._zone = server, connection, address, zone
        self._turn = asyncio.Lock()  # so that what is read first is sent first
        self._stream: EventStream | None = None
        self._transfer = connection.async_group.create_subgroup()
        connection.register_enabled_cb(self._start_or_stop)

    async def attend(self) -> None:
        with contextlib.suppress(ConnectionError):
            while True:
                request = bytes(await self._connection.receive())
                async with paced():
                    await self._answer(request)

    def _start_or_stop(self, is_started: bool) -> None:
        """The library drops what is sent while transfer is stopped, so each start goes back to what was confirmed."""
        if is_started and not self._stream:
            self._stream = EventStream(self._server.table, self._server.cursor.place())
            self._transfer.spawn(self._send_events, self._stream)
        elif self._stream and not is_started:
            self._stream = None
            self._transfer.close()
            self._transfer = self._connection.async_group.create_subgroup()

    async def _send_events(self, stream: EventStream) -> None:
        try:
            while True:
                async with self._turn:
                    if batch := stream.take():
                        await self._send(batch.changes, _cause(wire.CauseType.SPONTANEOUS), timed=True)
                if not batch:
                    await self._server.commit()
                elif batch.place:  # not waited for: a master may take t2 to acknowledge a few frames
                    self._transfer.spawn(self._confirm, stream, batch)
                    await asyncio.sleep(0)
        except (ConnectionError, GroupClosedError):
            pass
        except Exception:  # the library's own log is silenced
            log.exception("%s: cannot send events", "IEC 104")
        finally:
            if stream is self._stream:
                self._connection.close()

    async def _confirm(self, stream: EventStream, batch: EventBatch) -> None:
        with contextlib.suppress(ConnectionError):
            await self._connection.drain(wait_ack=True)
            if stream is self._stream and self._connection.is_open and self._connection.is_enabled:
                self._server.cursor.confirm(batch)

    async def _answer(self, request: bytes) -> None:
        """What cannot be decoded raises, which ends the connection."""
        try:
            asdu, _ = _CODEC.decode_asdu(request)
        except wire.AsduTypeError:
            await self._refuse(request, wire.CauseType.UNKNOWN_TYPE)
            return
        if asdu.address not in (self._address, _BROADCAST):
            await self._refuse(request, wire.CauseType.UNKNOWN_ASDU_ADDRESS)
        elif asdu.cause.type != wire.CauseType.ACTIVATION:
            is_served = asdu.type in (wire.AsduType.C_IC_NA, wire.AsduType.C_TS_TA)
            await self._refuse(request, wire.CauseType.UNKNOWN_CAUSE if is_served else wire.CauseType.UNKNOWN_TYPE)
        elif asdu.type == wire.AsduType.C_TS_TA:
            await self._reply(asdu, wire.CauseType.ACTIVATION_CONFIRMATION)
        elif asdu.type == wire.AsduType.C_IC_NA and asdu.ios[0].elements[0].qualifier == _STATION_INTERROGATION:
            await self._interrogate(asdu)
        else:
            await self._refuse(request, wire.CauseType.ACTIVATION_CONFIRMATION)

    async def _interrogate(self, request: wire.ASDU) -> None:
        async with self._turn:
            if not self._stream:
                return
            blocks = self._stream.interrogate()
            await self._reply(request, wire.CauseType.ACTIVATION_CONFIRMATION)
            cause = request.cause._replace(type=wire.CauseType.INTERROGATED_STATION)
            changes = (PointChange(block, *said) for block, samples in blocks.items() for said in samples.items())
            await self._send(sorted(changes, key=_is_flag, reverse=True), cause, timed=False)
            await self._reply(request, wire.CauseType.ACTIVATION_TERMINATION)

    async def _reply(self, request: wire.ASDU, cause: wire.CauseType) -> None:
        reply = request._replace(cause=request.cause._replace(type=cause), address=self._address)
        await self._connection.send(_CODEC.encode_asdu(reply))

    async def _refuse(self, request: bytes, cause: wire.CauseType) -> None:
        """A refusal is the request itself with another cause, even where its type is unknown, but never a broadcast."""
        refusal = bytearray(request)
        refusal[_CAUSE_OCTET] = request[_CAUSE_OCTET] & ~_CAUSE_BITS | _NEGATIVE | cause.value
        if int.from_bytes(request[_ADDRESS_OCTETS], "little") == _BROADCAST:
            refusal[_ADDRESS_OCTETS] = self._address.to_bytes(2, "little")
        await self._connection.send(refusal)

    async def _send(self, changes: Iterable[PointChange], cause: wire.Cause, timed: bool) -> None:
        for kind, objects in _grouped(changes, self._zone if timed else None):
            await self._connection.send(_CODEC.encode_asdu(wire.ASDU(kind, cause, self._address, objects)))


def _cause(kind: wire.CauseType) -> wire.Cause:
    return wire.Cause(kind, is_negative_confirm=False, is_test=False, originator_address=0)


def _is_flag(change: PointChange) -> bool:
    return change.point.type == "flag"


def _grouped(changes: Iterable[PointChange], zone: tzinfo | None) -> Iterator[tuple[wire.AsduType, list[wire.IO]]]:
    """Fill ASDUs, keeping the order. Times are sent if there is a zone to give them in."""
    size = _TIMED_OBJECTS if zone else _PLAIN_OBJECTS
    for is_flag, run in groupby(changes, _is_flag):
        kind, element = _TYPES[is_flag, bool(zone)]
        objects = [
            wire.IO(object_address(each.block, each.point), [element(*_value(each))], zone and _time(each.sample, zone))
            for each in run
        ]
        for start in range(0, len(objects), size):
            yield kind, objects[start : start + size]


def _value(change: PointChange) -> tuple[object, object]:
    sample = change.sample
    flags = (sample.value is None, sample.quality == Quality.STALE, False, False)  # IV, NT, SB, BL
    if _is_flag(change):
        return wire.SingleValue(int(sample.value or 0)), wire.IndicationQuality(*flags)
    return wire.FloatingValue(change.point.number(sample)), wire.MeasurementQuality(*flags, overflow=False)


def _time(sample: PointValue, zone: tzinfo) -> wire.Time:
    """The library's own conversion goes by the zone of this machine."""
    moment = datetime.fromtimestamp(round(sample.time or 0, 3), zone)
    return wire.Time(
        size=wire.TimeSize.SEVEN,
        milliseconds=1000 * moment.second + moment.microsecond // 1000,
        invalid=sample.doubtful_time or not 2000 <= moment.year < 2100,
        substituted=False,
        minutes=moment.minute,
        summer_time=bool(moment.dst()),
        hours=moment.hour,
        day_of_week=moment.isoweekday(),
        day_of_month=moment.day,
        months=moment.month,
        years=moment.year % 100,
    )
