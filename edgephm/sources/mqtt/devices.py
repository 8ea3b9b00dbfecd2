"""Keeps the values of one device apart from those of any other, within a message and from one to the next."""

from msgspec import Struct

from edgephm.errors import InputError
from edgephm.sources.mqtt.extraction import PathStep, ValueGroup
from edgephm.sources.mqtt.keys import squeezed, steps_of

_Identity = tuple[PathStep, ...]
_SHOWN = 4
_UNNAMED = "one with no name"


class NothingToReadError(InputError):
    """A message that may well be about something else, such as a heartbeat."""


class OtherDeviceError(NothingToReadError):
    """A message that is not of the device that the settings name."""


class TwoDevicesError(InputError):
    """The topic carries several devices, and the settings name none."""


class Device(Struct):
    """The device that a topic has carried so far."""

    path: tuple[str, ...] = ()
    names: dict[str, str] = {}  # by the key that gives each
    has_gas: bool = False
    rivals: str | None = None  # that came together before any had come alone

    def __str__(self) -> str:
        return "/".join((*self.names.values(), *self.path))

    def admit(self, part: ValueGroup) -> None:
        """Note the device of a part, or raise an error if it is another."""
        steps = part.place.steps
        path = tuple(step.name for step in steps if step.kind == "path")
        other = Device(path, {step.key: step.name for step in steps if step.kind == "device"}, part.has_gas)
        if self.rivals and str(other):
            raise InputError(f"the topic carries several devices ({self.rivals}); say which in `device` or `fields`")
        differs = any(squeezed(self.names.get(key, name)) != squeezed(name) for key, name in other.names.items())
        if self.has_gas and not other.has_gas:
            if differs or path != self.path[: len(path)]:
                raise NothingToReadError(f"the payload has no gas, and is of {other}")
        elif other.has_gas and not self.has_gas:
            self.path, self.names, self.has_gas = path, other.names, True
        elif differs or (path != self.path and (self.path or self.has_gas) and (path or not part.overrules)):
            was, now = (str(each) or _UNNAMED for each in (self, other))
            raise TwoDevicesError(f"the topic has carried {was}, and now {now} too; say which in `device` or `fields`")
        else:
            self.path, self.names = path or self.path, self.names | other.names


def of_one_device(parts: list[ValueGroup], wanted: tuple[str, ...], so_far: Device) -> list[ValueGroup]:
    """Return the parts that are of the wanted device, or of the only one. Those with gases come first."""
    if wanted:
        if not (chosen := [part for part in parts if _is_of(part.place.steps, wanted)]):
            others = _listed([_identity(part) for part in parts])
            raise OtherDeviceError(f"the payload has nothing of the `device` {'/'.join(wanted)}, only of {others}")
        parts = chosen
    if len(parts) == 1:
        return parts
    values = [part for part in parts if not part.overrules]
    leading = next(filter(None, ([part for part in some if part.has_gas] for some in (values, parts))), values or parts)
    depths: dict[_Identity, int] = {}
    for part in leading:
        depths[_identity(part)] = min(depths.get(_identity(part), part.place.depth), part.place.depth)
    outermost = [
        identity
        for identity, depth in depths.items()
        if not any(depths.get(identity[:end], depth) < depth for end in range(len(identity)))
    ]
    if len(outermost) > 1:
        listed = _listed(outermost)
        if not so_far.has_gas:
            so_far.rivals = listed
        raise InputError(f"the payload has several objects with gases ({listed}); say which in `device` or `fields`")
    (device,) = outermost
    around = (part for part in parts if part.overrules or not part.has_gas)
    own = {id(part): part for part in leading if _identity(part) == device}
    own |= {id(part): part for part in around if (identity := _identity(part)) == device[: len(identity)]}
    return list(own.values())


def _identity(part: ValueGroup) -> _Identity:
    return tuple(step for step in part.place.steps if step.kind != "nameless")


def _is_of(steps: tuple[PathStep, ...], wanted: tuple[str, ...]) -> bool:
    """A path must end with the device, since TX1/OLTC is not TX1."""
    named = [step for step in steps if step.kind != "nameless" or step.name.casefold() in wanted]
    words = [(word, step.kind) for step in named for word in steps_of(step.name.casefold())]
    for end in range(len(wanted), len(words) + 1):
        if tuple(word for word, _ in words[end - len(wanted) : end]) == wanted and (
            words[end - 1][1] in ("device", "record") or all(kind != "path" for _, kind in words[end:])
        ):
            return True
    return False


def _listed(identities: list[_Identity]) -> str:
    names = list(dict.fromkeys("/".join(step.name[:40] for step in each) or _UNNAMED for each in identities))
    return ", ".join(names[:_SHOWN]) + (" and others" if names[_SHOWN:] else "")
