"""What polling tells the daemon."""

from msgspec import Struct

from edgephm.reading import Invalid


class Measured(Struct, frozen=True):
    """A new reading, yet to be stamped. `memory` is committed with it, and given back to the poller after a restart.

    A monitor that has no usable gas gives one of these a cycle, to say why. That is no sign of life.
    """

    transformer: str
    values: tuple[float, ...]
    invalid: dict[str, Invalid] | None
    memory: bytes


class Alive(Struct, frozen=True):
    """The monitor has valid gases, but no new measurement."""

    transformer: str


class LinkChange(Struct, frozen=True):
    """The link's confirmed state: sent when it is first known, and then on each change."""

    transformer: str
    up: bool
    cause: str  # empty when it is up


Polled = Measured | Alive | LinkChange
