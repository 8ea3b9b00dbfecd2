"""The registers of one simulated monitor."""

import math
import struct
from collections.abc import Mapping

from edgephm.reading import GASES, QUANTITY
from edgephm.sources.modbus.profile import Location, Profile, Register, RegisterSpan, ValueRegister

_Cells = dict[tuple[int, int], int]  # (function, address on the wire): content
_FLOAT32_MAX = 3.4e38


class SimulatedMonitor:
    """Has the addresses that its profile names, and no others. It is not ready until it is first `set`."""

    def __init__(self, profile: Profile, unit: int | None = None) -> None:
        self.profile = profile
        self.unit = next(given for given in (unit, profile.unit, 1) if given is not None)
        self.silent = False  # as if its power were off
        self.set({}, ready=False)

    def set(self, values: Mapping[str, float], *, ready: bool = True) -> None:
        """Show these values, encoded as in a Reading. One that is NaN or left out reads as "no value".

        Unless `ready`, the status flags say that nothing is valid. Any thread may call this.
        """
        profile = self.profile
        cells: _Cells = {}
        for block in profile.blocks:
            cells |= self._cells(block, [0] * block.count)
        if profile.constant:
            cells |= self._encoded(profile.constant, profile.constant.value)
        inexpressible = set()
        for quantity, value in profile.values.items():
            number = values.get(quantity, math.nan) if ready or profile.flags else math.nan
            blank = self.no_value(value)
            if not math.isnan(number):
                number, unit = (
                    max(number, 0) if QUANTITY[quantity].is_concentration else number,
                    profile.unit_of(quantity),
                )
                cells |= self._measured(value, (number - unit.offset) / unit.scale)
            else:
                cells |= blank or self._encoded(value, 0)
                inexpressible |= set() if blank else {quantity} & set(GASES)
        for flag in profile.flags:
            function, address, _ = profile.span(flag)
            bad = not ready or any(map(flag.guards, inexpressible))
            bits = flag.good ^ flag.mask if bad else flag.good
            cells[function, address] = cells.get((function, address), 0) | bits
        self.cells = cells

    def read(self, span: RegisterSpan, blanked: ValueRegister | None = None) -> list[int] | None:
        """Return the contents of a span, or None if it has a gap. `blanked` reads as "no value" this once."""
        cells = self.cells | self.no_value(blanked) if blanked else self.cells
        keys = [(span.function, address) for address in range(span.start, span.end)]
        return [cells[key] for key in keys] if all(key in cells for key in keys) else None

    def no_value(self, value: ValueRegister) -> _Cells:
        """Return the registers that mean "no value", or none if the profile gives no way to say it."""
        if value.type == "float32":
            return self._encoded(value, math.nan)
        codes = [code for code in value.sentinels if math.isfinite(code)]
        return self._encoded(value, codes[0]) if codes else {}

    def _measured(self, value: ValueRegister, number: float) -> _Cells:
        if value.range and number > value.range[1]:
            if value.clipped_high and value.type != "float32":
                return self._encoded(value, value.clipped_high[0])
            number = value.range[1]
        raw = (number - value.offset) / value.scale
        bits = 16 * value.size
        low, high = (0, 2**bits - 1) if value.type.startswith("u") else (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)
        return self._encoded(value, raw if value.type == "float32" else min(max(raw, low), high))

    def _encoded(self, register: Register, raw: float) -> _Cells:
        if register.type == "float32":
            content = struct.pack(">f", math.copysign(math.inf, raw) if abs(raw) > _FLOAT32_MAX else raw)
        else:
            content = (round(raw) % 2 ** (16 * register.size)).to_bytes(2 * register.size)
        words = struct.unpack(f"{'<' if self.profile.swap_bytes else '>'}{register.size}H", content)
        return self._cells(register, list(words[::-1] if self.profile.word_order == "low-first" else words))

    def _cells(self, place: Location, words: list[int]) -> _Cells:
        function, start, _ = self.profile.span(place)
        return {(function, address): word for address, word in enumerate(words, start)}
