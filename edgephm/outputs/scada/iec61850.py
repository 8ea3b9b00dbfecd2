"""IEC 61850 MMS, on open61850, which holds the model and the report buffers, and takes a thread for each client.

A client confirms no report, so there is no durable cursor: events start from the moment that the server does.
"""

import asyncio
import contextlib
import copy
import io
import socket
import struct
import threading
import time
from collections.abc import Iterable
from itertools import groupby
from typing import Any, cast

from open61850.data import BoolData, IECData, OctetStringData, TimestampData
from open61850.mms.pdu import ObjectName
from open61850.server.model import ACCESS_OBJECT_ACCESS_DENIED, IedModel, Node, to_data
from open61850.server.protocol import accept_cotp
from open61850.server.reporting import ReportEngine
from open61850.server.server import MmsServer, ServerConnection

from edgephm import __version__
from edgephm.outputs.scada.addresses import data_object, logical_device
from edgephm.outputs.scada.events import EventStream, PointChange
from edgephm.outputs.scada.listening import ListeningSocket, MasterSocket
from edgephm.outputs.scada.outstation import Outstation, paced
from edgephm.outputs.scada.points import GATEWAY_BLOCK, PointValue, Quality
from edgephm.outputs.scada.scl import ALARMS, constraint, scl_file
from edgephm.times import as_datetime

_REPORT_BUFFER_BYTES = 32 * 1024  # for each report control block
_SEND_TIMEOUT = struct.pack("ll", 0, 500_000)  # reports are sent under a lock, so a stalled client holds up the others
_SEND_BUFFER_BYTES = 128 * 1024  # what waits there when a client is dropped counts as sent
# Quality has 13 bits, with the first leftmost.
_GOOD, _INVALID, _QUESTIONABLE, _OLD_DATA = 0, 0b01 << 11, 0b11 << 11, 1 << 5
_MILLISECONDS, _NOT_SYNCHRONISED = 10, 0x20  # the quality of a time


class _Reports(ReportEngine):
    """The library compares each change with every device's data sets, which takes 10 ms a reading at 50 devices."""

    def _on_change(self, changed: list[Node]) -> None:
        for device, leaves in groupby(changed, self._domain_of):
            narrowed = copy.copy(self)  # with the same locks and timers
            narrowed.controls = {key: control for key, control in self.controls.items() if key[0] == device}
            ReportEngine._on_change(narrowed, list(leaves))


class Iec61850Server(Outstation):
    protocol = "iec61850"

    async def serve(self, listener: ListeningSocket) -> None:
        self._model = IedModel.from_scl(cast(Any, io.BytesIO(scl_file(self.settings))))
        self._devices = {
            block: self._model.ied_name + logical_device(block, name) for block, name in self.table.owners.items()
        }
        present = self.table.present()
        stream = EventStream(self.table, present.reflects.news)
        self._apply(
            PointChange(block, point, sample._replace(time=sample.time or present.time))
            for block, samples in stream.interrogate().items()
            for point, sample in samples.items()
        )
        self._mms = MmsServer(
            self._model,
            vendor="edgephm",
            model_name="edgephm",
            revision=__version__,
            report_buffer_bytes=_REPORT_BUFFER_BYTES,
        )  # never started: our socket listens in its place, and it gets no engine for controls or settings
        self._mms.write_hooks.append(self._before_write)
        self._reports = _Reports(self._mms)
        self._prepare_buffers()
        asyncio.get_running_loop().add_reader(listener, self._accept, listener)
        try:
            await self._follow(stream)
        finally:
            asyncio.get_running_loop().remove_reader(listener)
            self._reports.stop()

    async def _follow(self, stream: EventStream) -> None:
        while True:
            if not (batch := stream.take()):
                await self.commit()
                continue
            async with paced():
                self._apply(batch.changes)

    def _prepare_buffers(self) -> None:
        # Entries are numbered from the clock, so that a client's number from before a restart skips none of them.
        first_entry = time.time_ns()
        for (_, name), control in self._reports.controls.items():
            control.next_entry, control.sent = first_entry, 0
            control.ever_enabled = ALARMS in name  # or it would keep nothing until a client had been

    def _before_write(self, _: ServerConnection, name: ObjectName, value: IECData) -> int | None:
        """Refuse all but subscribing to a report."""
        block, _dollar, attribute = name.item.rpartition("$")
        control = self._reports.controls.get((name.domain or "", block))
        if not control or attribute in ("DatSet", "ConfRev"):
            return ACCESS_OBJECT_ACCESS_DENIED
        if attribute == "RptEna" and value == BoolData(True) and not control.enabled:
            with self._model.lock:
                # Unless the client has named an entry, the library would skip what has never been sent.
                if control.attr("EntryID") == _entry_id(control.next_entry - 1):
                    control.set_attr("EntryID", _entry_id(control.sent))
        return None

    def _accept(self, listener: ListeningSocket) -> None:
        with contextlib.suppress(OSError):  # the client is refused, or has already gone
            master, peer = listener.accept()
            master.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, _SEND_TIMEOUT)
            master.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _SEND_BUFFER_BYTES)
            threading.Thread(target=self._attend, args=(master, peer), name="iec61850 client", daemon=True).start()

    def _attend(self, master: MasterSocket, peer: tuple[str, int]) -> None:
        with master, contextlib.suppress(Exception):  # junk makes the decoders raise all sorts
            ServerConnection(self._mms, accept_cotp(master), peer).serve()

    def _apply(self, changes: Iterable[PointChange]) -> None:
        """What happened to one transformer at one time is one report."""
        for _, together in groupby(changes, lambda change: (change.block, change.sample.time)):
            report: dict[object, PointChange] = {}
            for change in together:
                if change.point in report:  # a report has one value of each point
                    self._report(report.values())
                    report = {}
                report[change.point] = change
            self._report(report.values())

    def _report(self, changes: Iterable[PointChange]) -> None:
        with self._model.batch(), self._model.lock:
            for block, point, sample in changes:
                node, name = data_object(point).split(".")
                path, value = f"{node}${constraint(point)}${name}", "mag$f" if point.type == "measurement" else "stVal"
                number = bool(sample.value) if point.type == "flag" else point.number(sample)
                self._set(self._devices[block], path, value, number, sample)
                if block == GATEWAY_BLOCK and point.name == "health":  # which has the standard's codes
                    self._set(self._devices[block], "LPHD1$ST$PhyHealth", "stVal", number, sample)
                    for device in self._devices.values():
                        self._set(device, "LLN0$ST$Health", "stVal", number, sample)

    def _set(self, device: str, path: str, attribute: str, number: float, sample: PointValue) -> None:
        value, quality, stamp = (ObjectName(f"{path}${part}", device) for part in (attribute, "q", "t"))
        held, its_quality = self._model.node(value), self._model.node(quality)
        assert held
        assert its_quality
        if its_quality.value == to_data(its_quality.mms_type, _quality(sample)):
            held.value = None  # the library reports only what differs, and a reading is news even if it is the same
        self._model.set(value, number)
        self._model.set(quality, _quality(sample))
        accuracy = _MILLISECONDS | (_NOT_SYNCHRONISED if sample.doubtful_time else 0)
        self._model.set(stamp, TimestampData(as_datetime(max(sample.time or 0, 0)), accuracy))


def _quality(sample: PointValue) -> int:
    old = _OLD_DATA if sample.quality == Quality.STALE else 0
    return _GOOD if sample.is_good else old | (_INVALID if sample.value is None else _QUESTIONABLE)


def _entry_id(number: int) -> OctetStringData:
    return OctetStringData(number.to_bytes(8, "big"))
