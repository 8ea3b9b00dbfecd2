"""Finds which registers a device will give, by reading them."""

import re
from collections.abc import Callable, Iterable, Iterator

from edgephm.errors import InputError
from edgephm.sources.modbus.client import Exchange, ModbusClient
from edgephm.sources.modbus.failures import BadReplyError, ExceptionReplyError, NoReplyError
from edgephm.sources.modbus.monitor import ModbusMonitor
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.profile import HOLDING_REGISTERS, INPUT_REGISTERS, LAST_ADDRESS, RegisterSpan

DEFAULT_RANGE = "0-2999"  # takes in every map that is known
LONGEST_REQUEST = 64
_TRIES = 3
_ILLEGAL_FUNCTION, _DEVICE_FAILURE = 1, 4

Read = Callable[[RegisterSpan], list[int] | None]  # None if it is refused
ReadBlock = tuple[RegisterSpan, list[int]]


def parse_ranges(texts: Iterable[str]) -> list[RegisterSpan]:
    """Read such as `0-999`, which is of both tables, or `4:2000-2299`. Those that overlap are joined."""
    spans = []
    for text in texts:
        match = re.fullmatch(r"(?a)(?:0?([34]):)?(\d{1,5})-(\d{1,5})", text.replace(" ", "").replace("–", "-"))
        if not match or not int(match[2]) <= int(match[3]) <= LAST_ADDRESS:
            raise InputError(
                f"--range {text[:40]} should be addresses on the wire, from 0 to {LAST_ADDRESS}: such as 0-999, or "
                "4:2000-2299 for function 4 alone"
            )
        functions = [int(match[1])] if match[1] else [HOLDING_REGISTERS, INPUT_REGISTERS]
        spans += [RegisterSpan(function, int(match[2]), int(match[3]) - int(match[2]) + 1) for function in functions]
    joined: list[RegisterSpan] = []
    for span in sorted(spans):
        if joined and joined[-1].function == span.function and span.start <= joined[-1].end:
            joined[-1] = joined[-1]._replace(size=max(joined[-1].end, span.end) - joined[-1].start)
        else:
            joined.append(span)
    return joined


def survey(read: Read, within: RegisterSpan, longest: int, advance: Callable[[int], None]) -> Iterator[ReadBlock]:
    """Requests double while they are served and halve while they are refused.

    The first is short, so that a device which ignores unused addresses has answered one before it falls silent.
    An address is passed over only when refused both alone and with the next, as some refuse half of a 32-bit value.
    """
    address, size = within.start, 2
    while address < within.end:
        span = RegisterSpan(within.function, address, min(size, longest, within.end - address))
        words = read(span)
        if words is None and span.size > 1:
            size = 1 << ((span.size - 1).bit_length() - 1)
            continue
        if words is not None:
            yield span, words
        advance(span.size)
        address, size = span.end, 2 * span.size


class SurveyReader:
    """Tells a refusal, in any of the ways that devices have, from a line that has failed."""

    def __init__(self, port: Port, monitor: ModbusMonitor) -> None:
        self._client = ModbusClient(port, monitor, self._note)
        self._lacks: set[int] = set()  # functions
        self._answered: RegisterSpan | None = None

    def __call__(self, span: RegisterSpan) -> list[int] | None:
        if span.function in self._lacks:
            return None
        try:
            return self._read(span)
        except (ExceptionReplyError, NoReplyError) as error:
            if isinstance(error, ExceptionReplyError) and error.code == _DEVICE_FAILURE:
                return None
            if not self._answered or (isinstance(error, ExceptionReplyError) and not error.is_from_gateway):
                raise
        self._read(self._answered)  # if it still answers that, it only has nothing to say of this
        return None

    def _read(self, span: RegisterSpan) -> list[int] | None:
        for tries_left in reversed(range(_TRIES)):
            try:
                words = self._client.read_all([span])[span]
                break
            except (NoReplyError, BadReplyError):
                if not tries_left:
                    raise
        self._answered = span
        return None if isinstance(words, str) else list(words)

    def _note(self, exchange: Exchange) -> None:
        if isinstance(exchange.failure, ExceptionReplyError) and exchange.failure.code == _ILLEGAL_FUNCTION:
            self._lacks.add(exchange.span.function)
