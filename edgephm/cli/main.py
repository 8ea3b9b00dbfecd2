"""The `edgephm` command."""

import atexit
import gc
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from edgephm import __version__
from edgephm.cli.help import CommandWithHeadings, GroupWithHeadings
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
    app = typer.Typer(
        cls=GroupWithHeadings,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"max_content_width": 120},
    )
    app.callback()(_root)
    known = any(only in commands for commands in COMMANDS.values())
    for heading, commands in COMMANDS.items():
        for name, target in commands.items():
            if name == only or not known:
                module, attribute = target.split(":")
                command = getattr(import_module(f"edgephm.cli.{module}"), attribute)
                if isinstance(command, typer.Typer):
                    app.add_typer(command, name=name, cls=GroupWithHeadings, rich_help_panel=heading)
                else:
                    app.command(name, cls=CommandWithHeadings, rich_help_panel=heading)(command)
    return app


def main() -> None:
    # BLAS starts a thread for each core when NumPy is imported, and nothing here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Imports and long files make objects by the million, and hardly a cycle among them. Nor need an exit look for any.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    command = next(iter(sys.argv[1:]), None)
    try:
        build_app(only=command)(prog_name="edgephm")
    except InputError as error:
        print(f"edgephm: {error}", file=sys.stderr)
        sys.exit(2)
