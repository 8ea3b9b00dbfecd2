"""What one input makes of each read of its node. It does no I/O and reads no clock."""

from typing import NamedTuple

from edgephm.config.inputs import Iec61850Settings, split_input
from edgephm.reading import GASES, Invalid
from edgephm.sources.contract import Alive, Measured, News, SaveState
from edgephm.sources.polling import Sampler
from edgephm.times import HOUR


class NodeError(Exception):
    """The server answers, but the settings do not say what to take from it."""


class NodeValue(NamedTuple):
    object: str
    value: float | Invalid
    stamped: float | None = None  # when it last changed or was measured, by the monitor's clock
    is_true_time: bool = False


class Snapshot(NamedTuple):
    node: str
    description: str
    values: dict[str, NodeValue]  # by quantity
    unused: list[str]  # its other measurements

    def require_gas(self, name: str) -> None:
        if self.values.keys().isdisjoint(GASES) and not split_input(name)[1]:
            raise NodeError(f"{self.node} has no gas; an instrument for other quantities goes in `inputs`")

    @property
    def latest(self) -> NodeValue | None:
        """The value whose time says when the gases were last measured.

        A server may stamp only changes. Several gases never all stand still, but one alone can, so there the rest of
        the node vouches for it.
        """
        gases = [value for quantity, value in self.values.items() if quantity in GASES]
        candidates = gases if len(gases) > 1 else self.values.values()
        timed = [each for each in candidates if each.stamped and not isinstance(each.value, Invalid)]
        return max(timed, key=lambda each: each.stamped or 0, default=None)


class _Rules(NamedTuple):
    cycle: float
    rolling_mean: bool
    leading: frozenset[str] = frozenset(GASES)


class NodeSampler:
    """`now` is monotonic, and `wall` is Unix time."""

    def __init__(self, name: str, table: Iec61850Settings, saved: bytes | None, now: float, wall: float) -> None:
        self._name = name
        self._sampler = Sampler(_Rules(table.cycle or HOUR, table.rolling_mean), saved, now, wall)
        self._seen = self._sampler.stamped

    def news(self, snapshot: Snapshot, now: float, wall: float) -> list[News]:
        name, sampler, latest = self._name, self._sampler, snapshot.latest
        found = {quantity: each.value for quantity, each in snapshot.values.items()}
        if found.keys().isdisjoint(GASES):
            return [Measured(name, found, "polled")]  # a meter, whose samples are thinned
        stamped = latest and latest.stamped
        is_renewed, self._seen = stamped is None or stamped != self._seen, stamped
        if not sampler.is_reading(found, now, stamped):
            return [Alive(name)] if is_renewed and sampler.valid(found) else []
        # What has changed under an old time, or under one that has gone back, is news all the same.
        is_own = latest and latest.is_true_time and stamped and stamped > (sampler.stamped or 0)
        state = sampler.state_with(found, wall, stamped)
        sampler.taken(found, state, now)
        measured = Measured(name, found, "own", stamped) if is_own else Measured(name, found, "polled")
        return [measured, SaveState(name, state)]
