"""Operators' actions that arrive on the MQTT command topics."""

import logging
from typing import TYPE_CHECKING

import msgspec

from edgephm.daemon import changes
from edgephm.daemon.core import Core
from edgephm.daemon.requests import Act
from edgephm.errors import InputError
from edgephm.records.command import EXPIRED, USED, Command, Result
from edgephm.records.event import Action
from edgephm.sources.mqtt.payload import decode
from edgephm.sources.units import NO_RATING, Rating
from edgephm.times import DAY, as_datetime

if TYPE_CHECKING:
    from paho.mqtt.client import MQTTMessage

LONGEST_EXPIRY = DAY

log = logging.getLogger(__name__)


def run_command(core: Core, name: str, message: "MQTTMessage") -> Result:
    """Run a command if it is fresh. A bridge can strip the retain flag, so the id and the expiry are checked too.

    Its effect and the marks that tell of it wait for the same commit, so a kill leaves both or neither.
    """
    command = mark = None
    try:
        command = msgspec.convert(decode(message.payload), Command)
        if message.retain:
            raise InputError("a retained command is never run")
        mark, now = f"{name}/{command.id}", core.clock.now()
        if core.store.has_mark("command", mark):  # so whoever missed the answer can ask again, at any time
            return Result(id=command.id, done=False, error=USED, done_before=core.store.has_mark("done", mark))
        if command.expires.timestamp() < now:
            raise InputError(EXPIRED)
        if command.expires.timestamp() > now + LONGEST_EXPIRY:
            raise InputError("it must expire within a day")
        if command.number not in (None, *(entry.id for entry in core.store.entries if entry.name == name)):
            raise InputError(f"the name {name} has gone to another history since the command was made")
        nameplate = core.settings.transformers.get(name)
        rating = Rating.of(nameplate) if nameplate else NO_RATING
        action = action_of(command, name, f"{command.by} (over MQTT)", now, rating)
        next(changes.carry_out(core, Act(action)))  # any relearning goes on in the background
    except (InputError, msgspec.ValidationError) as error:
        log.warning("%s: refused a command: %s", name, error)
        return Result.refusal(command.id if command else None, error)
    finally:
        if mark:
            core.store.set_mark("command", mark)  # even if refused: it must not come good later
    core.store.set_mark("done", mark)
    return Result(id=command.id, done=True)


def action_of(command: Command, name: str, by: str, now: float, rating: Rating = NO_RATING) -> Action:
    if command.action == "ack" and not command.event:
        raise InputError("an ack must name the event that it answers")
    context = {"transformer": name, "time": as_datetime(now), "by": by}
    values = None
    if command.values:
        from edgephm.sources.files.typed import typed_values  # most daemons never need the readers of files

        values = typed_values(command.values, prefix="", rating=rating)
    return msgspec.convert(msgspec.structs.asdict(command) | context | {"values": values}, Action)
