"""What a source of live readings is to the daemon. It reports what the instrument said, and derives nothing.

Inputs go by the names of `config.inputs.input_name`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from msgspec import Struct

from edgephm.config.inputs import SourceSettings, split_input
from edgephm.config.settings import Settings
from edgephm.health.inputs import Stamp
from edgephm.reading import Instrument, Invalid
from edgephm.sources.units import Rating

if TYPE_CHECKING:
    from edgephm.broker.session import Session

Found = dict[str, float | Invalid]  # by quantity
_Table = TypeVar("_Table", bound=SourceSettings)


def rating_of(settings: Settings, name: str) -> Rating:
    """Return the rating of an input's transformer."""
    return Rating.of(settings.transformers[split_input(name)[0]])


class Measured(Struct, frozen=True):
    """A new measurement. One with no usable value says why, and is no sign of life."""

    input: str
    found: Found
    stamp: Stamp
    time: float | None = None  # the instrument's own, with that stamp


class Alive(Struct, frozen=True):
    """The instrument has valid values, but no new measurement."""

    input: str


class LinkChange(Struct, frozen=True):
    """The link's confirmed state: told when it is first known, and then on each change."""

    input: str
    up: bool
    cause: str  # empty when it is up


class Unreadable(Struct, frozen=True):
    """What the instrument sends keeps being refused; with no cause, it is understood again."""

    input: str
    cause: str | None
    may_be_harmless: bool = False  # as heartbeats are, so long as readings come too


class SaveState(Struct, frozen=True):
    """What the source needs back after a restart. It is committed with the news that it came with."""

    input: str
    state: bytes


News = Measured | Alive | LinkChange | Unreadable | SaveState


class InputSessions:
    """The sessions that take input from a broker, and whether it has kept them."""

    def __init__(self, known: Collection[str], remember: Callable[[str], None], forgot: Callable[[str], None]) -> None:
        """`known` is all that `remember` has ever been given. `forgot` is given a broker that has lost a session."""
        self.sessions: list[Session] = []
        self._known = set(known)
        self._remember = remember
        self._forgot = forgot

    def subscribed(self, session: "Session", resumed: bool) -> None:
        name = f"{session.broker} {session.client_id}"
        if name not in self._known:
            self._known.add(name)
            self._remember(name)
        elif not resumed:
            self._forgot(str(session.broker))


class Host(NamedTuple):
    """What the daemon gives a source. Call it on the event loop."""

    tell: Callable[[News], None]
    settle: Callable[[], None]  # all that was to hand has been told, and may be committed
    saved: Mapping[str, bytes]  # by input: the state in its last SaveState
    numbers: Mapping[str, int]  # of the transformers; unlike their names, these survive a rename
    sessions: InputSessions  # for those that a broker keeps, so that the loss of one is noticed


class Source(Generic[_Table]):
    """All the inputs of one protocol. Making it checks them, raising InputError, and opens nothing."""

    def __init__(self, inputs: Mapping[str, _Table], settings: Settings) -> None:
        self.inputs = inputs

    @staticmethod
    def instrument(table: _Table) -> Instrument:
        return Instrument(table.cycle)

    def quantities(self, name: str) -> Collection[str]:
        """Those that an input is known to give before it has spoken."""
        return ()

    def warnings(self) -> Iterable[str]:
        """What is allowed, but probably not meant."""
        return ()

    def start(self, host: Host) -> None:
        """It may be started again after `stop`."""
        raise NotImplementedError

    def stop(self) -> None:
        """Close at once, and tell nothing more."""
        raise NotImplementedError

    def committed(self, whole: bool) -> None:
        """All that was told is on disk. Unless `whole`, some had to be left out, and should be fetched again."""

    def tick(self) -> None:
        """Called every few seconds."""

    def hurry(self) -> None:
        """The network seems to be back: try now whatever is waiting to be tried again."""

    # The rest is asked from any thread.

    def connections(self) -> dict[str, bool]:
        """Whether each server that it depends on is connected, by that server's table in the configuration."""
        return {}

    def troubles(self) -> Iterable[str]:
        """What is wrong now, though it may be too soon for an alarm."""
        return ()

    def stalled(self) -> Iterable[str]:
        """Its parts that make no progress, which only a restart will cure."""
        return ()

    def counters(self, name: str) -> Mapping[str, int]:
        return {}
