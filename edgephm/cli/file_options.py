"""The flags of every command that reads a user's file."""

import inspect
import math
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, cast
from zoneinfo import ZoneInfo

import typer
from typer.models import OptionInfo

from edgephm.cli.options import DECIMAL_MARKS, DecimalMark
from edgephm.config.files import DateOrder, FileOptions
from edgephm.errors import InputError, did_you_mean
from edgephm.outputs.text import printable
from edgephm.reading import QUANTITIES, Origin

_PANEL = "Reading the file"
FILE_HELP = "CSV, TSV, a workbook or JSON lines; - for standard input."
FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help=FILE_HELP, show_default=False)]


def _flag(help_text: str, metavar: str | None = None) -> OptionInfo:
    return cast(OptionInfo, typer.Option(help=help_text, metavar=metavar, rich_help_panel=_PANEL))


def _switch(name: str, help_text: str) -> OptionInfo:
    return cast(OptionInfo, typer.Option(name, help=help_text, rich_help_panel=_PANEL))


def _file_options(
    transformer: Annotated[str | None, _flag("Name the file's transformer, or pick one of several.", "NAME")] = None,
    column: Annotated[
        list[str] | None, _flag("Take a field from this header or column number, as in h2=Gas1.", "FIELD=HEADER")
    ] = None,
    columns_with: Annotated[str | None, _flag("Take gases only from headers that hold this text.", "TEXT")] = None,
    units: Annotated[
        list[str] | None, _flag("A column's unit, as in furfural=ppb, load=A or oil_temp=F.", "QUANTITY=UNIT")
    ] = None,
    rated_load: Annotated[float | None, _flag("The rating, in whatever unit the column of load has.", "N")] = None,
    sheet: Annotated[str | None, _flag("Read only this sheet of a workbook.", "NAME")] = None,
    origin: Annotated[Origin | None, _flag("Who measured the gases; by default, told from the intervals.")] = None,
    date_order: Annotated[DateOrder | None, _flag("The order of day, month and year in 01/02/2026.")] = None,
    swap_dates: Annotated[bool, _switch("--swap-dates", "Swap back day and month where both are 12 or less.")] = False,
    timezone: Annotated[str | None, _flag("The zone of times that state none, such as Asia/Shanghai.", "ZONE")] = None,
    decimal: Annotated[DecimalMark | None, _flag("The decimal mark, where 1,234 could be read either way.")] = None,
    encoding: Annotated[str | None, _flag("The text's encoding, such as cp1252 or gbk.", "NAME")] = None,
    strict: Annotated[bool, _switch("--strict", "Refuse a file whose result would have a caveat.")] = False,
) -> FileOptions:
    if rated_load is not None and not 0 < rated_load < math.inf:
        raise InputError("--rated-load should be a number above 0")
    return FileOptions(
        columns=dict(map(_field_and_header, column or ())),
        columns_with=columns_with,
        units=dict(map(_quantity_and_unit, units or ())),
        rated_load=rated_load,
        sheet=sheet,
        transformer=transformer,
        origin=origin,
        date_order=date_order,
        swap_dates=swap_dates,
        zone=_zone(timezone) if timezone else None,
        decimal=DECIMAL_MARKS[decimal],
        encoding=encoding,
        strict=strict,
        tell=lambda remark: print(printable(remark), file=sys.stderr),
    )


def with_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the shared flags in place of its parameter `file_options`, which receives them as one value."""
    flags = inspect.signature(_file_options).parameters
    own = [parameter for name, parameter in inspect.signature(command).parameters.items() if name != "file_options"]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *flags.values())]
    gather: Callable[..., FileOptions] = _file_options

    @wraps(command)
    def run(**arguments: object) -> None:
        file_options = gather(**{name: arguments.pop(name) for name in flags})
        command(**arguments, file_options=file_options)

    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _field_and_header(text: str) -> tuple[str, str]:
    field, equals, header = text.partition("=")
    if not equals:
        raise InputError(f"--column {text}: write FIELD=HEADER, as in --column 'h2=Gas 1'")
    return field.strip().lower(), header.strip()


def _quantity_and_unit(text: str) -> tuple[str, str]:
    from edgephm.sources.units import declared_unit

    quantity, _, unit = (part.strip() for part in text.partition("="))
    if (quantity := quantity.lower()) not in QUANTITIES or not unit:
        hint = did_you_mean(quantity, QUANTITIES) if unit else ""
        raise InputError(f"--units {text}: write QUANTITY=UNIT, as in --units furfural=ppb{hint}")
    try:
        declared_unit(unit, quantity)
    except InputError as error:
        raise InputError(f"--units: {error}") from None
    return quantity, unit


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise InputError(f"--timezone {name}: should be a time zone such as UTC or Europe/Madrid") from None
