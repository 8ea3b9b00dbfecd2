"""`edgephm sample`, `note`, `void` and `logbook`."""

import inspect
import math
import re
from collections.abc import Callable, Iterable
from datetime import datetime, tzinfo
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.cli.actions import By, Insist, Name, Note, Reason, do, now
from edgephm.cli.options import DECIMAL_MARKS, ConfigOption, DecimalMark, Format, FormatOption
from edgephm.cli.printing import print_records
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import QUANTITY, Origin
from edgephm.records.event import GATEWAY, Action
from edgephm.records.logbook import LogEntry
from edgephm.times import as_datetime, parse_iso

if TYPE_CHECKING:
    from edgephm.config.asset import Nameplate
    from edgephm.config.settings import Settings

Decimal = Annotated[DecimalMark | None, typer.Option(help="The decimal mark, if 1,234 leaves it open.")]

_FOR_PEOPLE = ("time", "transformer", "by", "what", "text")
_DATE = re.compile(r"\d{4}-?\d\d-?\d\d")
_TO_THE_MINUTE = re.compile(r".{8,10}[T ]\d\d:?\d\d(?:Z|[-+].*)?")


def _with_quantities(panel: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a flag for each quantity in place of its parameter `texts`, which receives their texts."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        parameters = [each for name, each in inspect.signature(command).parameters.items() if name != "texts"]
        for name, quantity in QUANTITY.items():
            words = f"{quantity.words.capitalize()}, {quantity.unit}."
            flag = Annotated[str | None, typer.Option(help=words, metavar="VALUE", rich_help_panel=panel)]
            parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=flag))

        @wraps(command)
        def run(**arguments: object) -> None:
            texts = {name: text for name in QUANTITY if (text := arguments.pop(name)) is not None}
            command(**arguments, texts=texts)

        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


@_with_quantities("Results, as the report has them: 12.5, '<0.5', ND, or with another unit, as in '340 ppb'")
def sample(
    transformer: Name,
    at: Annotated[
        str, typer.Option("--at", "--date", metavar="TIME", help="When the oil was drawn, as in 2026-03-01; or `now`.")
    ],
    note: Note = None,
    decimal: Decimal = None,
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
    *,
    texts: dict[str, str],
) -> None:
    """Enter one laboratory result: gases, water and oil tests."""
    settings = _settings(config)
    taken = now().replace(microsecond=0) if at == "now" else as_datetime(parse_iso(at, settings.zone))
    values = _values(texts, decimal, settings.transformers.get(transformer))
    do(
        Action(action="sample", transformer=transformer, by=by, time=now(), at=taken, values=values, note=note),
        config,
        output,
    )


def note(
    transformer: Name,
    words: Annotated[list[str], typer.Argument(metavar="TEXT", show_default=False)],
    at: Annotated[str | None, typer.Option(metavar="TIME", help="The moment that it is about, if not now.")] = None,
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Write in a transformer's logbook."""
    about = as_datetime(parse_iso(at, _settings(config).zone)) if at else None
    do(
        Action(action="note", transformer=transformer, by=by, time=now(), at=about, note=" ".join(words)),
        config,
        output,
    )


@_with_quantities("Only a reading with these values")
def void(
    transformer: Name,
    at: Annotated[str, typer.Argument(metavar="TIME", help="The reading's date, or its date and time.")],
    reason: Reason = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Every reading from TIME up to this one.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every reading that fits, if there are several.")] = False,
    origin: Annotated[Origin | None, typer.Option(help="Only the monitor's, or only a sample.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Restore what was voided by mistake.")] = False,
    insist: Insist = False,
    decimal: Decimal = None,
    by: By = "",
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
    *,
    texts: dict[str, str],
) -> None:
    """Withdraw a wrong reading, and any alarm that rested on it alone. It stays on record."""
    settings = _settings(config)
    values = _values(texts, decimal, settings.transformers.get(transformer))
    if empty := texts.keys() - values.keys():  # to pass it over would void more than was meant
        raise InputError(f"--{min(empty).replace('_', '-')} {texts[min(empty)]!r} is no value to choose a reading by")
    action = Action(
        action="undo-void" if undo else "void",
        transformer=transformer,
        by=by,
        time=now(),
        reason=reason,
        at=as_datetime(parse_iso(at, settings.zone)),
        until=_end_of(until or at, settings.zone),
        every=every or until is not None,
        origin=origin,
        values=values or None,
        insist=insist,
    )
    do(action, config, output)


def logbook(
    transformer: Annotated[str | None, typer.Argument(metavar="TRANSFORMER", help="By default, all.")] = None,
    since: Annotated[str | None, typer.Option(metavar="TIME", help="From this date or time.")] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Up to this one, included.")] = None,
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
) -> None:
    """Read the logbook: alarms, samples, notes and actions, with who and why, oldest first."""
    from edgephm.store.database import DATABASE
    from edgephm.store.history import History

    settings = _settings(config)
    start = parse_iso(since, settings.zone) if since else -math.inf
    end = _end_of(until, settings.zone).timestamp() if until else math.inf
    if end < start:
        raise InputError("--until is before --since")
    with History.open(settings.state_dir / DATABASE) as history:
        stored = [*history.transformers(), GATEWAY]
        if transformer and transformer not in stored:
            raise InputError(f"the history has no transformer {transformer!r}{did_you_mean(transformer, stored)}")
        found = (
            entry for name in ([transformer] if transformer else stored) for entry in history.logbook(name, start, end)
        )
        entries = sorted(found, key=lambda entry: entry.time)
    if output is Format.TABLE:
        print_records(_for_people(entries, settings.zone), output, _FOR_PEOPLE)
    else:
        print_records(entries, output, LogEntry.__struct_fields__)


def _for_people(entries: Iterable[LogEntry], zone: tzinfo) -> Iterable[dict[str, object]]:
    def when(time: datetime) -> str:
        return f"{time.astimezone(zone):%Y-%m-%d %H:%M %Z}"

    for entry in entries:
        is_alarm = entry.kind == "alarm"
        parts = (
            entry.text,
            f"{'From' if entry.until else 'Dated'} {when(entry.at)}." if entry.at and not is_alarm else None,
            f"Until {when(entry.until)}." if entry.until else None,
            entry.why and f"Why: {entry.why}",
        )
        yield {
            "time": when(entry.time),
            "transformer": entry.transformer,
            "by": entry.by,
            "what": f"{entry.alarm} {entry.what} ({entry.severity})" if is_alarm else entry.what,
            "text": " ".join(" ".join(filter(None, parts)).split()),
        }


def _values(texts: dict[str, str], decimal: str | None, nameplate: "Nameplate | None") -> dict[str, float]:
    from edgephm.sources.files.typed import typed_values
    from edgephm.sources.units import NO_RATING, Rating

    return typed_values(texts, DECIMAL_MARKS[decimal], rating=Rating.of(nameplate) if nameplate else NO_RATING)


def _settings(config: Path | None) -> "Settings":
    from edgephm.config.loading import load_settings

    return load_settings(config)


def _end_of(text: str, zone: tzinfo) -> datetime:
    """A date stands for that whole day, and a time for its whole minute or second."""
    start, text = parse_iso(text, zone), text.strip()
    if _DATE.fullmatch(text):
        return as_datetime(parse_iso(f"{text}T23:59:59.999", zone))
    return as_datetime(start if start % 1 else start + (60 if _TO_THE_MINUTE.fullmatch(text) else 1) - 1e-3)
