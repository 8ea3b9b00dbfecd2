"""Masters written by other people, each reduced to a list of what it has been told."""

import asyncio
import contextlib
import threading
from datetime import UTC
from typing import NamedTuple

import c104
import pytest

from edgephm.config.scada import ScadaSettings
from edgephm.outputs.scada.addresses import point_list
from tests.support.waiting import wait_for

BLOCKS = {"T1": 1, "T2": 2}


class Told(NamedTuple):
    value: float
    quality: str  # good, stale or invalid
    time: float | None  # only events have one


class Master(contextlib.AbstractContextManager):
    protocol: str

    def __init__(self, blocks):
        self.listed = list(point_list(ScadaSettings(blocks=blocks), self.protocol))
        self.told = []  # in order, as ("T1/h2", Told)

    def events(self, point):
        return [told for name, told in self.told if name == point and told.time is not None]

    def shows(self, point):
        return next((told for name, told in reversed(self.told) if name == point), None)

    def wait_until(self, point, value=None, quality="good"):
        def is_so():
            told = self.shows(point)
            return told and told.quality == quality and value in (None, pytest.approx(told.value, abs=0.006)) and told

        return wait_for(is_so, f"{self.protocol}: {point} to be {value}, {quality}")


class Iec104(Master):
    """c104. A point takes either the timed types or the plain ones, so it hears either events or interrogations."""

    protocol = "iec104"

    def __init__(self, port, blocks=BLOCKS, timed=True):
        super().__init__(blocks)
        self._names = {line.address: f"{line.transformer}/{line.point}" for line in self.listed}
        self._timed, self.frames = timed, []
        self._client = c104.Client(tick_rate_ms=50)
        self.link = self._client.add_connection(ip="127.0.0.1", port=port, init=c104.Init.NONE)
        self.link.protocol_parameters.receive_window_size = 1
        self.station = self.link.add_station(common_address=1)
        types = (c104.Type.M_ME_TF_1, c104.Type.M_SP_TB_1) if timed else (c104.Type.M_ME_NC_1, c104.Type.M_SP_NA_1)
        for line in self.listed:
            self.station.add_point(line.address, types[line.type == "M_SP"]).on_receive(callable=self._hearing())

        def on_frame(connection: c104.Connection, data: bytes) -> None:
            self.frames.append(c104.explain_bytes_dict(apdu=data))

        self.link.on_receive_raw(callable=on_frame)
        self._client.start()
        wait_for(lambda: self.link.is_connected)
        wait_for(lambda: self.frames or (self.link.unmute() and False))  # now and then it sends no STARTDT by itself

    def answers(self, kind, count):
        """c104's own wait misses an answer that comes before the wait begins, so the frames are read instead."""

        def heard():
            answers = [(frame["cot"], frame["negative"]) for frame in self.frames if frame.get("type") == kind]
            return len(answers) >= count and answers

        return wait_for(heard, f"{count} answers to {kind}")

    def _hearing(self):
        def hear(
            point: c104.Point, previous_info: c104.Information, message: c104.IncomingMessage
        ) -> c104.ResponseState:
            flags = point.quality.value
            quality = "stale" if flags & 0x40 else "invalid" if flags & 0x80 else "good"
            time = point.recorded_at.astimezone(UTC).timestamp() if self._timed else None
            self.told.append((self._names[point.io_address], Told(float(point.value), quality, time)))
            return c104.ResponseState.SUCCESS

        return hear

    def __exit__(self, *_):
        self._client.stop()


class Dnp3(Master):
    """yadnp3, which is opendnp3."""

    protocol = "dnp3"

    def __init__(self, port, blocks=BLOCKS):
        super().__init__(blocks)
        self.api = api = pytest.importorskip("opendnp3")
        lines, master = {(line.type, line.address): line for line in self.listed}, self
        self.refusals = []

        class Values(api.ISOEHandler):
            def BeginFragment(self, info): ...  # noqa: N802
            def EndFragment(self, info): ...  # noqa: N802

            def Process(self, info, values):  # noqa: N802
                for each in values:
                    line = lines["binary" if isinstance(each.value, api.Binary) else "analog", each.index]
                    flags = each.value.flags.value
                    quality = "good" if flags & 1 else "stale" if flags & 4 else "invalid"
                    told = Told(each.value.value * (line.scale or 1), quality, each.value.time.value / 1000 or None)
                    master.told.append((f"{line.transformer}/{line.point}", told))

        class Application(api.IMasterApplication):
            def OnReceiveIIN(self, iin):  # noqa: N802
                if iin.HasRequestError():
                    master.refusals.append(iin.MSB)

        class Listener(api.IChannelListener):
            def OnStateChange(self, state): ...  # noqa: N802

        self._manager, self.values, self._application, self._listener = (
            api.DNP3Manager(1), Values(), Application(), Listener(),
        )  # fmt: skip
        endpoints, retry = [api.IPEndpoint("127.0.0.1", port)], api.ChannelRetry.Default()
        self._channel = self._manager.AddTCPClient("c", api.LogLevels(0), retry, endpoints, "127.0.0.1", self._listener)
        config = api.MasterStackConfig()
        config.link.LocalAddr, config.link.RemoteAddr = 1, 10
        self.link = self._channel.AddMaster("m", self.values, self._application, config)
        self.link.Enable()

    def __exit__(self, *_):
        self._manager.Shutdown()


class Iec61850(Master):
    """The Rust client. It subscribes to the reports of the devices that it is given."""

    protocol = "iec61850"

    def __init__(self, port, blocks=BLOCKS, devices=("PHMT1", "PHMT2")):
        super().__init__(blocks)
        self.api = pytest.importorskip("iec61850")
        self._names = {line.address: f"{line.transformer}/{line.point}" for line in self.listed}
        self._members = {}
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.run(lambda: self._subscribe(port, devices))

    def run(self, call):
        async def within_the_loop():
            return await call()

        return asyncio.run_coroutine_threadsafe(within_the_loop(), self._loop).result(60)

    async def _subscribe(self, port, devices):
        self.link = await self.api.IedConnection.connect(f"127.0.0.1:{port}", timeout_ms=30_000)
        for device in devices:
            for name in ("Alarms", "Values"):
                block = await self.link.get_rcb_values(f"{device}/LLN0$BR$brcb{name}01")
                await self.link.install_report_handler(block.object_reference, self._hear, rpt_id=block.rpt_id)
                block.rpt_ena = True
                await self.link.set_rcb_values(block, self.api.RcbWriteMask.fields("rpt_ena"))
        self._dispatcher = self.link.spawn_report_dispatcher(interval_ms=20)

    def _hear(self, report):
        for entry in filter(lambda entry: entry.ref, report.entries):
            node, _, name = entry.ref.split("$")
            value, flags, stamp = entry.value
            quality = "stale" if flags[0] & 0x01 else "invalid" if flags[0] & 0xC0 else "good"
            told = Told(value[0] if isinstance(value, list) else int(value), quality, int.from_bytes(stamp[:7]) / 2**24)
            if self._members.get(entry.ref) != repr(told):  # it repeats the members of earlier reports
                self._members[entry.ref] = repr(told)
                self.told.append((self._names[f"{node}.{name}"], told))

    def read(self, reference):
        value = self.run(lambda: self.link.read_float(f"{reference}.mag.f", self.api.FC.MX))
        quality = self.run(lambda: self.link.read_quality(f"{reference}.q", self.api.FC.MX))
        time = self.run(lambda: self.link.read_timestamp(f"{reference}.t", self.api.FC.MX))
        return value, quality, time

    def __exit__(self, *_):
        self.run(self._dispatcher.aclose)
        with contextlib.suppress(self.api.IedError):
            self.run(self.link.disconnect)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
