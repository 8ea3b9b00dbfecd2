"""Operators' actions over MQTT."""

from datetime import datetime
from typing import Annotated, Final, Self

from msgspec import Meta, Struct

from edgephm.errors import MustInsistError
from edgephm.reading import Origin
from edgephm.records.event import LONGEST_NOTE, CommandName, Kind, Severity

EXPIRED: Final = "it has expired"
USED: Final = "its id has been used"

Words = Annotated[str, Meta(min_length=1, max_length=200)]
Moment = Annotated[datetime, Meta(tz=True)]


class Command(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An action on the transformer that the topic names. It runs once, and not after it expires."""

    id: Words
    expires: Moment
    action: CommandName
    by: Words
    alarm: Kind | None = None
    event: Words | None = None  # required for an ack
    reason: Words | None = None
    until: Moment | None = None
    at: Moment | None = None
    severity: Severity | None = None
    insist: bool = False
    note: Annotated[str, Meta(max_length=LONGEST_NOTE)] | None = None
    # sample, void: by quantity, a number in its unit or a text such as "<0.5" or "340 ppb"
    values: Annotated[dict[str, float | Words], Meta(max_length=100)] | None = None
    origin: Origin | None = None
    every: bool = False
    number: int | None = None  # the transformer's, in the journal; if given, no other that has its name obeys


class Result(Struct, frozen=True, kw_only=True):
    """The gateway's answer to a command."""

    schema: int = 1
    id: str | None  # none if the command could not be read
    done: bool
    error: str | None = None
    must_insist: bool = False  # it would be done if it were sent again with `insist`
    done_before: bool | None = None  # if its id has been used, whether it was done that time

    @classmethod
    def refusal(cls, id: str | None, error: Exception) -> Self:
        if isinstance(error, MustInsistError):
            return cls(id=id, done=False, error=error.risk, must_insist=True)
        return cls(id=id, done=False, error=str(error))
