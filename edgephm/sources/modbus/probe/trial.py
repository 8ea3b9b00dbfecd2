"""One poll, with all that was sent and received."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from edgephm.reading import Invalid
from edgephm.sources.modbus.client import Exchange, ModbusClient
from edgephm.sources.modbus.failures import RequestError
from edgephm.sources.modbus.monitor import ModbusMonitor
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.profile import Constant, Flag, RegisterSpan, plan_requests
from edgephm.sources.modbus.registers import Replies, constant_fault, decode, flag_fault, value_of, words_at


class ProfileLine(NamedTuple):
    """One line of the profile, as the monitor answered it."""

    name: str
    function: int
    address: int
    registers: str
    value: float | Invalid | None  # none for a flag or a constant that is as it should be
    overruled: bool = False  # a sound number that a flag, the constant or an absurd neighbour makes invalid


@dataclass
class TrialPoll:
    monitor: ModbusMonitor
    exchanges: list[Exchange] = field(default_factory=list)
    replies: Replies = field(default_factory=dict)
    failure: RequestError | None = None  # what ended the poll

    @property
    def passed(self) -> bool:
        return not self.failure and not any(
            entry.overruled or isinstance(entry.value, Invalid) for entry in self.entries()
        )

    def entries(self) -> Iterator[ProfileLine]:
        profile, replies = self.monitor.profile, self.replies
        found = decode(profile, replies)
        for key, place in profile.places():
            words = words_at(profile, replies, place)
            registers = "" if isinstance(words, str) else " ".join(f"{word:04X}" for word in words)
            name, where = key.removeprefix("values."), (profile.span(place).function, place.address, registers)
            if isinstance(place, Constant):
                yield ProfileLine(name, *where, _as_invalid(constant_fault(profile, replies, place)))
            elif isinstance(place, Flag):
                yield ProfileLine(name, *where, _as_invalid(flag_fault(profile, replies, place)))
            else:
                value = value_of(profile, replies, name)
                yield ProfileLine(
                    name, *where, value, isinstance(found[name], Invalid) and not isinstance(value, Invalid)
                )


def _as_invalid(fault: str | None) -> Invalid | None:
    return Invalid("", fault) if fault else None


def try_reading(port: Port, monitor: ModbusMonitor, requests: Iterable[RegisterSpan] | None = None) -> TrialPoll:
    """Make the given requests, or those of a whole poll."""
    trial = TrialPoll(monitor)
    try:
        client = ModbusClient(port, monitor, trial.exchanges.append)
        trial.replies = client.read_all(plan_requests(monitor.profile) if requests is None else requests)
    except RequestError as error:
        trial.failure = error
    return trial
