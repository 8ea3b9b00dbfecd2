"""The ways in which a request fails. Each message is a cause that users see in logs, alarms and `probe`."""

import json
from collections.abc import Iterable, Mapping

from edgephm.config.modbus import Quirk


class RequestError(Exception):
    counter: str  # the one that this failure adds to


class PortError(RequestError):
    """The port or connection cannot be opened, or has gone."""

    counter = "port_errors"

    def __init__(self, cause: str, errno: int | None = None) -> None:
        super().__init__(cause)
        self.errno = errno


class SharedPortError(PortError):
    """Another program is using the serial port."""


class NoReplyError(RequestError):
    counter = "timeouts"


class LateReplyError(NoReplyError):
    pass


class BadReplyError(RequestError):
    counter = "bad_replies"


class BadHeaderError(BadReplyError):
    """A reply over Modbus TCP is as it should be, but for its header."""

    def __init__(self, faults: Mapping[str, Quirk | None], allowed: Iterable[Quirk]) -> None:
        self.quirks = [] if None in faults.values() else [*allowed, *faults.values()]  # that would let it through
        remedy = f"; if the device always does that, set quirks = {json.dumps(self.quirks)}" if self.quirks else ""
        super().__init__(f"the reply has {' and '.join(faults)}{remedy}")


class ExceptionReplyError(RequestError):
    """The monitor, or a gateway before it, answered with a Modbus exception."""

    counter = "exceptions"
    _MEANINGS = {
        1: "illegal function",
        2: "illegal address",
        3: "illegal value or count",
        4: "device failure",
        5: "still working",
        6: "busy",
        10: "the gateway has no path to the unit",
        11: "the gateway got no reply from the unit",
    }

    def __init__(self, code: int) -> None:
        super().__init__(f"exception {code:02X} ({self._MEANINGS.get(code, 'not a standard code')})")
        self.code = code

    @property
    def is_refusal(self) -> bool:
        """Whether the request itself is at fault, so that the next one may well succeed."""
        return self.code in (1, 2, 3)

    @property
    def is_busy(self) -> bool:
        """Whether the same request may well succeed in a moment."""
        return self.code in (5, 6)

    @property
    def is_from_gateway(self) -> bool:
        return self.code in (10, 11)
