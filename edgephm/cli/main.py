"""The `edgephm` command."""

import gc
import os
import sys
from importlib import import_module
from types import ModuleType
from typing import Annotated, cast

import typer

from edgephm import __version__
from edgephm.errors import InputError

# Heading in the help, then command: "module:function" in this package, or "module:group".
COMMANDS = {
    "Run": {"run": "run:run", "demo": "demo:demo", "simulate": "simulate:simulate", "watch": "watch:watch"},
    "Work on files": {"diagnose": "diagnose:diagnose", "replay": "replay:replay", "report": "report:report"},
    "Commission": {
        "check": "describe:check",
        "probe": "probe:probe",
        "status": "status:status",
        "points": "describe:points",
        "schema": "describe:schema",
    },
    "Act on alarms": {
        "ack": "actions:ack",
        "shelve": "actions:shelve",
        "service": "actions:service",
        "rebaseline": "actions:rebaseline",
        "test-alarm": "actions:send_test_alarm",
    },
    "Keep history": {
        "sample": "logbook:sample",
        "note": "logbook:note",
        "void": "logbook:void",
        "logbook": "logbook:logbook",
        "import": "import_:import_",
        "export": "export:export",
        "backup": "backup:backup",
        "restore": "backup:restore",
        "move-out": "backup:move_out",
        "move-in": "backup:move_in",
    },
    "Serve a fleet": {"hub": "hub:app"},
    "Fit models": {"train": "train:train", "evaluate": "evaluate:evaluate"},
}


def _print_version(asked: bool) -> None:
    if asked:
        print(f"edgephm {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Transformer fault alarms from dissolved-gas monitors."""


def build_app(only: str | None = None) -> typer.Typer:
    """Build the application; with `only`, just that command, which starts faster."""
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    known = any(only in commands for commands in COMMANDS.values())
    for heading, commands in COMMANDS.items():
        for name, target in commands.items():
            if name == only or not known:
                module, attribute = target.split(":")
                command = getattr(import_module(f"edgephm.cli.{module}"), attribute)
                if isinstance(command, typer.Typer):
                    app.add_typer(command, name=name, rich_help_panel=heading)
                else:
                    app.command(name, rich_help_panel=heading)(command)
    return app


def _travel_light(command: str | None) -> None:
    # BLAS starts a thread for each core when NumPy is imported, and nothing here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and long files make objects by the million, and hardly a cycle among them.
    gc.set_threshold(50_000)
    # Numba imports these wherever an extra has installed them, for features that no kernel uses. None blocks an import.
    if command not in (*COMMANDS["Fit models"], "demo"):
        for unused in ("scipy", "cffi") if command == "run" else ("scipy", "cffi", "yaml"):  # IEC 104's needs yaml
            sys.modules.setdefault(unused, cast(ModuleType, None))


def main() -> None:
    command = next(iter(sys.argv[1:]), None)
    _travel_light(command)
    try:
        build_app(only=command)(prog_name="edgephm")
    except InputError as error:
        print(f"edgephm: {error}", file=sys.stderr)
        sys.exit(2)
