"""`edgephm schema`."""

import json
from typing import Annotated

import typer


def schema(
    record: Annotated[
        str | None, typer.Argument(help="status, reading, event, alarm, command or result; by default all, by name.")
    ] = None,
) -> None:
    """Print the JSON Schema of an MQTT record."""
    from edgephm.outputs.schemas import RECORDS, schema_of

    print(json.dumps(schema_of(record) if record else {name: schema_of(name) for name in RECORDS}, indent=2))
