"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from edgephm.config.location import DEFAULT_CONFIG


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSONL = "jsonl"


FormatOption = Annotated[Format, typer.Option("--format", help="How to print the records.")]
ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="The configuration file.", show_default=str(DEFAULT_CONFIG)),
]
OptionalConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", metavar="FILE", help="Take the model, zone and transformers' settings from here."),
]

DecimalMark = Literal["point", "comma"]
DECIMAL_MARKS = {"point": ".", "comma": ",", None: None}

EVENT_COLUMNS = ("time", "transformer", "alarm", "event", "severity", "fault", "message")
