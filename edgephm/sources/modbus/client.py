"""Reads one monitor's registers. This is the only module that uses pymodbus, and it exposes no write."""

import logging
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from pymodbus import FramerType, ModbusException
from pymodbus.client import ModbusBaseSyncClient
from pymodbus.transport import CommParams

from edgephm.sources.modbus.failures import (
    BadHeaderError,
    BadReplyError,
    ExceptionReplyError,
    LateReplyError,
    NoReplyError,
    PortError,
    RequestError,
    SharedPortError,
)
from edgephm.sources.modbus.framing import Shape, find_reply, header_faults, mended, reply_shapes, without_echo
from edgephm.sources.modbus.monitor import ModbusMonitor
from edgephm.sources.modbus.port import MAX_BYTES, Port
from edgephm.sources.modbus.profile import DISCRETE_INPUTS, HOLDING_REGISTERS, INPUT_REGISTERS, RegisterSpan
from edgephm.sources.modbus.registers import Replies

_FRAMERS = {"rtu": FramerType.RTU, "ascii": FramerType.ASCII, "tcp": FramerType.SOCKET}
# RTU frames are told apart by a silence of 3.5 characters of 11 bits, and never less than 1.75 ms.
_GAP_BITS, _SHORTEST_GAP = 38.5, 0.00175
_LISTEN_ROUND_TRIPS = 2
_SHORTEST_REPLY = 5
BUSY_PAUSES = (0.05, 0.1, 0.2, 0.4)  # seconds before each further try
_BAD_CHECKSUM = "a reply had a bad checksum; check the wiring, termination and parity"

# It would log every bad frame. They are counted here, and their cause is logged once.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)


@dataclass
class Exchange:
    """One request and all that came back."""

    span: RegisterSpan
    sent: bytes = b""
    received: bytes = b""
    seconds: float | None = None  # until the reply was complete
    noise: int = 0
    failure: RequestError | None = None

    @property
    def echoed(self) -> bool:
        return bool(self.sent) and self.sent in self.received


class _Protocol(ModbusBaseSyncClient):
    """pymodbus builds, checks and unpacks the frames, and `transact` carries them.

    Its own transports sleep-poll, time out by the wall clock, cannot be interrupted and do not say why a port failed.
    """

    def __init__(self, framer: FramerType) -> None:
        super().__init__(framer, 0, CommParams(timeout_connect=math.inf), None, None, None)
        self._transact: Callable[[bytes], bytes] = bytes
        self._reply = b""

    def read(self, unit: int, span: RegisterSpan, transact: Callable[[bytes], bytes]) -> list[int]:
        self._transact = transact
        request = {
            DISCRETE_INPUTS: self.read_discrete_inputs,
            HOLDING_REGISTERS: self.read_holding_registers,
            INPUT_REGISTERS: self.read_input_registers,
        }[span.function]
        try:
            reply = request(span.start, count=span.size, device_id=unit)
        except ModbusException:
            raise BadReplyError(_BAD_CHECKSUM) from None
        if reply.isError():  # the class that has this attribute differs between releases
            raise ExceptionReplyError(int(getattr(reply, "exception_code", 0)))
        words = list(map(int, reply.bits[: span.size] if span.function == DISCRETE_INPUTS else reply.registers))
        if len(words) != span.size:  # a damaged frame in which pymodbus found a shorter one
            raise BadReplyError(_BAD_CHECKSUM)
        return words

    def connect(self) -> bool:
        return True

    def send(self, request: bytes, addr: object = None) -> int:
        self._reply = self._transact(request)
        return len(request)

    def recv(self, size: int | None) -> bytes:
        reply, self._reply = self._reply, b""
        if not reply:  # pymodbus has seen the whole frame, and asks for another
            raise BadReplyError(_BAD_CHECKSUM)
        return reply


class ModbusClient:
    def __init__(self, port: Port, monitor: ModbusMonitor, observe: Callable[[Exchange], None] | None = None) -> None:
        self.counters: Counter[str] = Counter()
        self._port = port
        self._monitor = monitor
        self._observe = observe
        self._protocol = _Protocol(_FRAMERS[monitor.endpoint.framing])
        profile = monitor.profile
        self._gap = max(_GAP_BITS / profile.baud, _SHORTEST_GAP) if monitor.endpoint.is_serial else 0
        self._pause = max(profile.request_pause, self._gap)
        self._round_trip = 0.0  # the slowest of the last poll

    def read_all(self, requests: Iterable[RegisterSpan]) -> Replies:
        """Make each request. One that is refused does not stop the rest; any other failure does."""
        replies: dict[RegisterSpan, list[int] | str] = {}
        self._round_trip = 0.0
        for span in requests:
            try:
                replies[span] = self._read_patiently(span)
            except ExceptionReplyError as error:
                if not error.is_refusal:
                    raise
                replies[span] = f"unit {self._monitor.unit} refused {self._monitor.profile.describe(span)}: {error}"
        return replies

    def expect_silence(self) -> None:
        """Listen for a moment. A further reply shows that the last ones were a backlog, and answered older requests."""
        stray = self._port.wait_until(time.monotonic() + _LISTEN_ROUND_TRIPS * (self._round_trip + self._gap))
        self.counters["noise_bytes"] += len(stray)
        if len(stray.strip(b"\0")) >= _SHORTEST_REPLY:
            self.counters[BadReplyError.counter] += 1
            self._start_afresh()
            raise BadReplyError("replies came that were not asked for; raise timeout, and check for a second master")

    def _read_patiently(self, span: RegisterSpan) -> list[int]:
        for pause in BUSY_PAUSES:
            try:
                return self._read(span)
            except ExceptionReplyError as error:
                if not error.is_busy:
                    raise
            self.counters["noise_bytes"] += len(self._port.wait_until(time.monotonic() + pause))
        return self._read(span)

    def _read(self, span: RegisterSpan) -> list[int]:
        was_open = self._port.is_open
        try:
            return self._exchange(span)
        except PortError as error:
            if not was_open or isinstance(error, SharedPortError):
                raise
        return self._exchange(span)  # firewalls and some devices end a connection without a word until it is used

    def _exchange(self, span: RegisterSpan) -> list[int]:
        exchange = Exchange(span)
        try:
            self._await_turn()
            return self._protocol.read(self._monitor.unit, span, lambda request: self._transact(exchange, request))
        except (NoReplyError, BadReplyError) as error:
            exchange.failure = self._recover(exchange, error)
            raise exchange.failure from None
        except RequestError as error:
            exchange.failure = error
            raise
        finally:
            self._record(exchange)

    def _await_turn(self) -> None:
        """Leave the line silent for as long as the monitor needs, and drop what an earlier exchange left behind."""
        stray = self._port.wait_until(self._port.last_activity + self._pause)
        if self._port.open_for(self._monitor):
            stray += self._port.wait_until(time.monotonic() + self._monitor.profile.connect_pause)
        self.counters["noise_bytes"] += len(stray)

    def _transact(self, exchange: Exchange, request: bytes) -> bytes:
        exchange.sent = request
        self._port.send(request)
        started = time.monotonic()
        deadline = started + self._monitor.profile.timeout
        while True:
            received = self._port.receive(deadline)
            exchange.received += received
            final = not received or len(exchange.received) > MAX_BYTES
            if reply := self._reply_in(exchange, final=final):
                exchange.seconds = time.monotonic() - started
                exchange.noise = len(exchange.received) - len(reply) - len(request) * exchange.echoed
                return reply
            if final:
                raise self._no_reply(exchange)

    def _shapes(self, exchange: Exchange) -> list[Shape]:
        return reply_shapes(self._monitor.endpoint.framing, exchange.sent, self._monitor.unit, exchange.span)

    def _reply_in(self, exchange: Exchange, *, final: bool) -> bytes | None:
        framing, shapes, received = self._monitor.endpoint.framing, self._shapes(exchange), exchange.received
        if framing == "ascii":
            received = received.upper()
        elif framing == "tcp" and (quirks := self._monitor.profile.quirks):
            received = mended(without_echo(received, exchange.sent), shapes, quirks)
        return find_reply(received, exchange.sent, shapes, final=final)

    def _no_reply(self, exchange: Exchange) -> RequestError:
        quirks, received = self._monitor.profile.quirks, without_echo(exchange.received, exchange.sent)
        if self._monitor.endpoint.framing == "tcp" and (
            faults := header_faults(received, self._shapes(exchange), quirks)
        ):
            return BadHeaderError(faults, quirks)
        if received.strip(b"\0"):
            if self._monitor.endpoint.framing == "tcp":
                return BadReplyError("what came back was not the reply; for a serial server, try a rtu+tcp:// url")
            return BadReplyError("what came back was not the reply; check baud, parity, wiring and for a second master")
        echo = ", only the adapter's echo of the request" if exchange.echoed else ""
        return NoReplyError(f"no reply within {self._monitor.profile.timeout:g} s{echo}")

    def _recover(self, exchange: Exchange, error: RequestError) -> RequestError:
        exchange.received += self._start_afresh()
        if exchange.seconds is None and self._reply_in(exchange, final=True):
            return LateReplyError(f"the reply came after the timeout of {self._monitor.profile.timeout:g} s")
        return error

    def _start_afresh(self) -> bytes:
        """Stay quiet for one more timeout, then close: a serial reply does not say which request it answers."""
        late = self._port.wait_until(time.monotonic() + self._monitor.profile.timeout)
        self._port.close()
        return late

    def _record(self, exchange: Exchange) -> None:
        self.counters["noise_bytes"] += exchange.noise
        self._round_trip = max(self._round_trip, exchange.seconds or 0)
        if exchange.failure:
            self.counters[exchange.failure.counter] += 1
        if self._observe:
            self._observe(exchange)
