"""How a hub asks a gateway for its journal, and how the gateway answers."""

from typing import Annotated, Final

from msgspec import Meta, Raw, Struct

from edgephm.reading import Invalid, Origin

SMALLEST_PAGE: Final = 1024  # bytes
LARGEST_PAGE: Final = 120 * 1024  # which a gateway makes in a few hundredths of a second, and AWS IoT Core takes
MOST_PARTS: Final = 1000

Count = Annotated[int, Meta(ge=0, le=1 << 53)]
Number = Annotated[int, Meta(ge=0, lt=1 << 31)]  # of a transformer in its store, which no rename changes
Time = Annotated[float, Meta(gt=-6.2e10, lt=2.534e11)]  # Unix seconds that a date can show
_Token = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,32}\Z")]


class Cursor(Struct, frozen=True, array_like=True):
    """A place in the journal, and the run of the daemon that vouched for all up to it."""

    run: _Token = ""
    place: Count = 0


class Ask(Struct, frozen=True, kw_only=True):
    """It stands until there is something to tell."""

    after: Cursor = Cursor()
    known: _Token = ""  # the digest of the last report
    most_bytes: Annotated[int, Meta(ge=SMALLEST_PAGE)] = LARGEST_PAGE


class Report(Struct, frozen=True, kw_only=True):
    """What the journal does not say."""

    transformers: dict[Number, str]  # every one that the store has, by its present name
    problems: list[str] = []


class Page(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="record", tag="page"):
    after: Cursor  # as asked
    to: Cursor
    digest: _Token
    anew: bool = False  # `after` is not of this journal, so the page starts at the beginning
    behind: Count = 0  # about how many entries follow
    rest: Annotated[float, Meta(ge=0)] = 0.0  # seconds until it will answer again
    report: Report | None = None  # if it has changed
    lines: Raw  # a list of Line


class Part(Struct, frozen=True, tag_field="record", tag="part"):
    """A piece of a page's JSON, where the least page is too large for the broker."""

    number: Count  # from 1
    of: Annotated[int, Meta(ge=1, le=MOST_PARTS)]
    content: bytes


class ReadingLine(Struct, array_like=True, omit_defaults=True, gc=False, tag="reading"):
    """The last word on a reading stands: it comes again when it is refiled, voided or restored."""

    place: Count
    owner: Number
    time: Time
    values: tuple[float | None, ...]  # in the order of QUANTITIES, less those that are absent at the end
    origin: Origin = "monitor"
    voided: bool = False
    doubtful_time: bool = False
    moved_to: Time | None = None
    invalid: dict[str, Invalid] | None = None


class EventLine(Struct, array_like=True, gc=False, tag="event"):
    place: Count
    owner: Number
    record: Raw  # an Event, with whatever fields a later release adds


class ActionLine(Struct, array_like=True, gc=False, tag="action"):
    place: Count
    owner: Number
    record: Raw  # an Action, likewise


Line = ReadingLine | EventLine | ActionLine
