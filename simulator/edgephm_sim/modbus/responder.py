"""What can be wrong with a simulated line, and what it then sends back for each request. It does no I/O."""

import random
import struct
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, NamedTuple

from pydantic import Field

from edgephm.config.modbus import MAX_REGISTERS, Framing, Quirk
from edgephm.config.section import Duration, Section
from edgephm.errors import InputError
from edgephm.sources.modbus.profile import DISCRETE_INPUTS, HOLDING_REGISTERS, INPUT_REGISTERS, RegisterSpan
from edgephm_sim.modbus.frames import RawRequest, reply_frame, with_quirks
from edgephm_sim.modbus.monitor import SimulatedMonitor

_Chance = Annotated[float, Field(ge=0, le=1)]

_ILLEGAL_FUNCTION, _ILLEGAL_ADDRESS, _ILLEGAL_VALUE, _DEVICE_FAILURE, _BUSY, _GATEWAY_HEARD_NOTHING = 1, 2, 3, 4, 6, 11
_READ = struct.Struct(">BBHH")  # unit, function, address, count
_BETWEEN_PIECES = 0.001


class LineFaults(Section):
    """A chance is drawn for each request. Durations are real seconds, however fast a scenario plays."""

    delay: _Chance = 0  # the reply comes `delay_by` late, and the unit's later replies queue behind it
    delay_by: Duration = 3
    echo: _Chance = 0  # the request comes back: whole, in pieces, or joined to the reply
    noise: _Chance = 0  # one to three zero bytes before the reply, after it, or both
    bad_crc: _Chance = 0  # a bit flips; on Modbus TCP, which has no checksum, the gateway reports exception 0B
    silence: _Chance = 0
    exceptions: _Chance = 0  # device failure, or busy
    busy: _Chance = 0
    sentinels: _Chance = 0  # one value in the reply reads "no value"
    unplug: _Chance = 0  # the port or the server vanishes for `unplug_for`
    unplug_for: Duration = 5

    # Standing limits of a device, rather than accidents.
    needs_pause: Duration = 0  # it ignores a request this soon after a reply or a new connection
    max_registers: int = Field(MAX_REGISTERS, ge=1, le=MAX_REGISTERS)
    max_connections: int = Field(16, ge=1, le=256)
    baud: int | None = Field(None, gt=0)  # on a pseudo-terminal, it hears only a master set to this speed
    quirks: list[Quirk] = []  # on Modbus TCP: it swaps the id's bytes, answers as unit 0, or gives a length one short


class Output(NamedTuple):
    time: float
    content: bytes


class Responder:
    def __init__(self, framing: Framing, monitors: Iterable[SimulatedMonitor], faults: LineFaults, seed: int) -> None:
        self.faults = faults
        self.injected: Counter[str] = Counter()  # how often each fault has struck
        self._framing = framing
        self._random = random.Random(seed)
        self._monitors: dict[int, SimulatedMonitor] = {}
        self._free_at: dict[int, float] = {}
        for monitor in monitors:
            if self._monitors.setdefault(monitor.unit, monitor) is not monitor:
                raise InputError(f"two simulated monitors on one line are both unit {monitor.unit}")

    def strikes(self, fault: str) -> bool:
        struck: bool = self._random.random() < getattr(self.faults, fault)
        self.injected[fault] += struck
        return struck

    def respond(self, request: RawRequest, now: float) -> list[Output]:
        *echo, joined = self._echo(request.frame) if self.strikes("echo") else [b""]
        outputs = [Output(now + index * _BETWEEN_PIECES, piece) for index, piece in enumerate(echo)]
        now += len(echo) * _BETWEEN_PIECES
        monitor = self._monitors.get(request.message[0]) if len(request.message) >= 2 else None
        if not monitor or monitor.silent or self.strikes("silence"):
            return [*outputs, Output(now, joined)]
        at = max(now, self._free_at.get(monitor.unit, now)) + (self.faults.delay_by if self.strikes("delay") else 0)
        if at > now:
            self._free_at[monitor.unit] = at + _BETWEEN_PIECES
        return [*outputs, Output(at, joined + self._noisy(self._reply(monitor, request)))]

    def _echo(self, frame: bytes) -> list[bytes]:
        """Cut the echo into pieces, of which the last is joined to the reply."""
        cut = self._random.randrange(1, len(frame))
        return self._random.choice([[frame, b""], [frame[:cut], frame[cut:], b""], [frame]])

    def _reply(self, monitor: SimulatedMonitor, request: RawRequest) -> bytes:
        damaged = self.strikes("bad_crc")
        outcome = _GATEWAY_HEARD_NOTHING if damaged and self._framing == "tcp" else self._data(monitor, request.message)
        unit, function = request.message[:2]
        if isinstance(outcome, int):
            message = bytes([unit, function | 0x80, outcome])
        else:
            message = bytes([unit, function, len(outcome)]) + outcome
        frame = bytearray(reply_frame(self._framing, request, message))
        if damaged and self._framing != "tcp":
            frame[self._random.randrange(len(frame))] ^= 1 << self._random.randrange(4)
        return with_quirks(bytes(frame), self.faults.quirks) if self._framing == "tcp" else bytes(frame)

    def _data(self, monitor: SimulatedMonitor, message: bytes) -> bytes | int:
        """Return the data that was asked for, or an exception code."""
        if message[1] not in (DISCRETE_INPUTS, HOLDING_REGISTERS, INPUT_REGISTERS) or len(message) != _READ.size:
            return _ILLEGAL_FUNCTION
        span = RegisterSpan(*_READ.unpack(message)[1:])
        if self.strikes("exceptions"):
            return self._random.choice([_DEVICE_FAILURE, _BUSY])
        if self.faults.busy and self.strikes("busy"):
            return _BUSY
        if not 1 <= span.size <= self.faults.max_registers:
            return _ILLEGAL_VALUE
        asked = [value for value in monitor.profile.values.values() if span.holds(monitor.profile.span(value))]
        words = monitor.read(span, self._random.choice(asked) if asked and self.strikes("sentinels") else None)
        if words is None:
            return _ILLEGAL_ADDRESS
        if span.function == DISCRETE_INPUTS:
            return sum(bit << index for index, bit in enumerate(words)).to_bytes((span.size + 7) // 8, "little")
        return struct.pack(f">{span.size}H", *words)

    def _noisy(self, frame: bytes) -> bytes:
        if not self.strikes("noise"):
            return frame
        zeros = bytes(self._random.randint(1, 3))
        return self._random.choice([zeros + frame, frame + zeros, zeros + frame + zeros])
