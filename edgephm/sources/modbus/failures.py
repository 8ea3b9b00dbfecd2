"""The ways in which a request fails. Each message is a cause that users see in logs, alarms and `probe`."""


class RequestError(Exception):
    counter: str  # the one that this failure adds to


class PortError(RequestError):
    """The port or connection cannot be opened, or has gone."""

    counter = "port_errors"

    def __init__(self, cause: str, errno: int | None = None) -> None:
        super().__init__(cause)
        self.errno = errno


class NoReplyError(RequestError):
    counter = "timeouts"


class LateReplyError(NoReplyError):
    pass


class BadReplyError(RequestError):
    counter = "bad_replies"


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
    def is_from_gateway(self) -> bool:
        return self.code in (10, 11)
