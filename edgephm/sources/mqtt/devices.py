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

    def admit(self, group: ValueGroup) -> None:
        """Note the device of a group, or raise an error if it is another."""
        steps = group.context.steps
        path = tuple(step.name for step in steps if step.kind == "path")
        other = Device(path, {step.key: step.name for step in steps if step.kind == "device"}, group.has_gas)
        if self.rivals and str(other):
            raise InputError(f"the topic carries several devices ({self.rivals}); say which in `device` or `fields`")
        differs = any(squeezed(self.names.get(key, name)) != squeezed(name) for key, name in other.names.items())
        if self.has_gas and not other.has_gas:
            if differs or path != self.path[: len(path)]:
                raise NothingToReadError(f"the payload has no gas, and is of {other}")
        elif other.has_gas and not self.has_gas:
            self.path, self.names, self.has_gas = path, other.names, True
        elif differs or (path != self.path and (self.path or self.has_gas) and (path or not group.overrules)):
            was, now = (str(each) or _UNNAMED for each in (self, other))
            raise TwoDevicesError(f"the topic has carried {was}, and now {now} too; say which in `device` or `fields`")
        else:
            self.path, self.names = path or self.path, self.names | other.names


def of_one_device(groups: list[ValueGroup], wanted: tuple[str, ...], so_far: Device) -> list[ValueGroup]:
    """Return the groups that are of the wanted device, or of the only one. Those with gases come first."""
    if wanted:
        if not (chosen := [group for group in groups if _is_of(group.context.steps, wanted)]):
            others = _listed([_identity(group) for group in groups])
            raise OtherDeviceError(f"the payload has nothing of the `device` {'/'.join(wanted)}, only of {others}")
        groups = chosen
    if len(groups) == 1:
        return groups
    values = [group for group in groups if not group.overrules]
    leading = next(
        filter(None, ([group for group in some if group.has_gas] for some in (values, groups))), values or groups
    )
    depths: dict[_Identity, int] = {}
    for group in leading:
        depths[_identity(group)] = min(depths.get(_identity(group), group.context.depth), group.context.depth)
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
    around = (group for group in groups if group.overrules or not group.has_gas)
    own = {id(group): group for group in leading if _identity(group) == device}
    own |= {id(group): group for group in around if (identity := _identity(group)) == device[: len(identity)]}
    return list(own.values())


def _identity(group: ValueGroup) -> _Identity:
    return tuple(step for step in group.context.steps if step.kind != "nameless")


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
