"""What people ask of a transformer, and what has become of it. Its gateway decides; with none, the hub does."""

import secrets
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, Final, Literal, NamedTuple, cast

import msgspec
from django.db import transaction
from django.db.models import QuerySet
from msgspec import structs

from edgephm.errors import InputError
from edgephm.hub import models
from edgephm.hub.data.histories import as_text
from edgephm.hub.data.queries import presence_of
from edgephm.records.command import EXPIRED, USED, Command, Result
from edgephm.sources.cells import spell_value
from edgephm.times import HOUR, as_datetime

# `unanswered`: it was sent and its time is up, so it has run already or never will. The gateway is asked until it says.
State = Literal["pending", "done", "refused", "expired", "unanswered"]

MOST_PENDING: Final = 20_000  # of one gateway
_LASTS: Final = HOUR  # an old decision about an alarm may no longer be meant
_RECORDS_LAST: Final = 20 * HOUR  # a gateway takes nothing that expires over a day ahead, by its own clock
_RECORDS: Final = ("note", "sample", "void", "undo-void")


class CommandStatus(NamedTuple):
    gateway: str
    transformer: str
    command: Command
    time: datetime
    state: State
    error: str | None  # why it was refused, or what else is known
    must_insist: bool = False

    @property
    def id(self) -> str:
        return self.command.id


def submit(gateway: str, name: str, by: str, action: str, now: float, **fields: Any) -> CommandStatus:
    """`fields` are those of a Command. Raises InputError if it cannot even be sent."""
    found = models.Transformer.objects.select_related("gateway").filter(is_retired=False)
    if not (transformer := found.filter(gateway__name=as_text(gateway), name=as_text(name)).first()):
        raise InputError(f"there is no transformer {gateway[:64]}/{name[:64]}")
    command = command_of(by, action, now, **fields)
    if not transformer.gateway.is_hub:
        (row,) = queue(transformer, [command], now)
        return _order(row, now)
    from edgephm.hub.laboratory.actions import carry_out  # most processes never need the kernels

    with transaction.atomic():
        row = _row(transformer, command, now)
        try:
            carry_out(name, command, now)
            row.outcome = "done"
        except InputError as error:
            refusal = Result.refusal(command.id, error)
            row.outcome, row.error, row.must_insist = "refused", as_text(refusal.error or "", 2000), refusal.must_insist
        row.save()
    return _order(row, now)


def command_of(by: str, action: str, now: float, **fields: Any) -> Command:
    expires = as_datetime(int(now + (_RECORDS_LAST if action in _RECORDS else _LASTS)))
    try:
        own = {"id": f"hub-{secrets.token_hex(10)}", "expires": expires, "by": by, "action": action}
        return msgspec.convert(fields | own, Command)
    except msgspec.ValidationError as error:
        raise InputError(f"that cannot be sent: {error}") from None


def spell_values(values: Mapping[str, float]) -> dict[str, float | str]:
    """A stored reading's values, as a command must give them to be read as the same."""
    return {name: spell_value(name, value) for name, value in values.items()}


def why_not(gateway: models.Gateway, action: str, has_note: bool = False) -> str | None:
    """Say why a gateway would not take a command, if that is known beforehand."""
    takes = presence.commands if (presence := presence_of(gateway)) else None
    if takes is False:
        return f"the gateway {gateway.name} takes no commands; give it commands = true under [mqtt]"
    if takes is None and (has_note or action in _RECORDS):
        return f"the gateway {gateway.name} has a release that takes no notes, samples or voids; upgrade it"
    return None


def queue(transformer: models.Transformer, commands: list[Command], now: float) -> list[models.Command]:
    gateway = transformer.gateway
    for action, has_note in {(command.action, bool(command.note)) for command in commands}:
        if cause := why_not(gateway, action, has_note):
            raise InputError(cause)
    if models.Command.objects.filter(transformer__gateway=gateway, outcome=None).count() + len(commands) > MOST_PENDING:
        raise InputError(f"at most {MOST_PENDING:,} commands can wait for the gateway {gateway.name}")
    number = _number_of(transformer)
    numbered = (structs.replace(command, number=number) for command in commands)
    return models.Command.objects.bulk_create(_row(transformer, command, now) for command in numbered)


def _number_of(transformer: models.Transformer) -> int | None:
    """Its number in the journal. Once a gateway gives none, that may be out of date, or a field that it refuses."""
    if not (presence := presence_of(transformer.gateway)) or not presence.journal:
        return None
    histories = models.History.objects.filter(gateway=transformer.gateway, name=transformer.name)
    return histories.exclude(number=None).values_list("number", flat=True).first()


def _row(transformer: models.Transformer, command: Command, now: float) -> models.Command:
    # A gateway refuses a field that it does not know, so none is sent that need not be.
    given = {
        field: value for field, value in structs.asdict(command).items() if value is not None and value is not False
    }
    record, expires = msgspec.json.encode(given).decode(), command.expires.timestamp()
    return models.Command(transformer=transformer, key=command.id, record=record, made_at=now, expires=expires)


def take_result(gateway: models.Gateway, name: str, result: Result) -> None:
    waiting = models.Command.objects.filter(outcome=None, transformer__gateway=gateway, transformer__name=name)
    waiting = waiting.filter(key=as_text(result.id or ""))
    # The first release does not remember how a command ended, and says that a late one has expired even if it has run.
    is_forgetful = not (presence := presence_of(gateway)) or presence.commands is None
    outcome, error = "done" if result.done else "refused", result.error
    if result.done_before:
        outcome, error = "done", None
    elif is_forgetful and (error == USED or (error == EXPIRED and waiting.filter(tries__gt=1).exists())):
        outcome, error = "unanswered", "the gateway's answer was lost; see whether it took effect"
    elif error == EXPIRED:
        outcome, error = "expired", None
    elif error == USED:
        error = "the gateway refused it, and the answer that said why was lost"
    waiting.update(outcome=outcome, error=error and as_text(error, 2000), must_insist=result.must_insist)


def get(id: str, now: float) -> CommandStatus | None:
    return next(iter(_orders(models.Command.objects.filter(key=as_text(id)), now, 1)), None)


def of(gateway: str, name: str, now: float, limit: int = 20) -> list[CommandStatus]:
    """A transformer's latest, newest first."""
    own = models.Command.objects.filter(transformer__gateway__name=as_text(gateway), transformer__name=as_text(name))
    return _orders(own, now, limit)


def _orders(found: QuerySet[models.Command], now: float, limit: int) -> list[CommandStatus]:
    rows: Iterable[models.Command] = found.select_related("transformer__gateway").order_by("-id")[:limit]
    return [_order(row, now) for row in rows]


def _order(row: models.Command, now: float) -> CommandStatus:
    state = row.outcome or ("pending" if now <= row.expires else "unanswered" if row.sent_at else "expired")
    command, time = msgspec.json.decode(row.record, type=Command), as_datetime(int(row.made_at))
    return CommandStatus(
        row.transformer.gateway.name,
        row.transformer.name,
        command,
        time,
        cast(State, state),
        row.error,
        row.must_insist,
    )
