"""`edgephm check`, `points` and `schema`: what a gateway would read, serve and publish, without starting it."""

import json
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from edgephm.cli.options import ConfigOption, Format, FormatOption
from edgephm.cli.printing import print_records, tell
from edgephm.config.location import DEFAULT_CONFIG
from edgephm.errors import InputError, did_you_mean

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def check(config: ConfigOption = None) -> None:
    """Check the configuration and the files that it names, without touching a monitor or a broker."""
    from edgephm.config.inputs import input_name
    from edgephm.config.loading import load_settings
    from edgephm.daemon.startup import Plan

    plan = Plan(load_settings(config))
    for name, transformer in plan.settings.transformers.items():
        for label, (_, table) in transformer.sources.items():
            tell(f"{input_name(name, label)}: {table.place}")
        if not transformer.sources:
            tell(f"{name}: imported readings only")
    for warning in plan.warnings():
        tell(f"warning: {warning}")
    tell("The configuration is valid. `edgephm probe` tries the monitors and the broker.")


def points(
    config: ConfigOption = None,
    output: FormatOption = Format.TABLE,
    protocol: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose addresses, such as modbus or dnp3.", show_default="the first served"),
    ] = None,
    scl: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the IEC 61850 model here, such as edgephm.icd.")
    ] = None,
) -> None:
    """List the SCADA points, for whoever sets up the station RTU or the control room."""
    from edgephm.config.loading import load_settings
    from edgephm.config.scada import PROTOCOLS
    from edgephm.outputs.scada.addresses import columns, point_list
    from edgephm.outputs.scada.scl import scl_file

    if protocol is not None and protocol not in PROTOCOLS:
        raise InputError(f"--protocol should be one of {', '.join(PROTOCOLS)}")
    if not (scada := load_settings(config).scada):
        raise InputError(f"{config or DEFAULT_CONFIG} has no [scada] table; add one to serve points")
    listed = protocol or ("iec61850" if scl else next(iter(scada.served)))
    if scl:
        if listed != "iec61850":
            raise InputError(f"--scl is for --protocol iec61850, not {listed}")
        try:
            scl.write_bytes(scl_file(scada))
        except OSError as error:
            raise InputError(f"cannot write {scl}: {error.strerror}") from None
    elif listed == "iec61850":
        tell("Add --scl FILE to write the SCL file too.")
    rows = list(point_list(scada, listed))
    print_records(rows, output, columns(rows))


def schema(
    record: Annotated[
        str | None, typer.Argument(help="status, summary, reading, event, alarm, command or result; by default all.")
    ] = None,
) -> None:
    """Print the JSON Schema of an MQTT record."""
    from edgephm.records.command import Command, Result
    from edgephm.records.diagnosis import Diagnosis
    from edgephm.records.event import Alarm, Event
    from edgephm.records.status import Presence
    from edgephm.records.summary import Summary

    records = {  # each is named for the last fixed level of its topic
        "status": Presence,
        "summary": Summary,
        "reading": Diagnosis,
        "event": Event,
        "alarm": Alarm,
        "command": Command,
        "result": Result,
    }
    if record and record not in records:
        hint = did_you_mean(record, records) or f"; choose from {', '.join(records)}"
        raise InputError(f"there is no record {record[:40]!r}{hint}")
    schemas = {name: {"$schema": _DIALECT, **msgspec.json.schema(kind)} for name, kind in records.items()}
    print(json.dumps(schemas[record] if record else schemas, indent=2))
