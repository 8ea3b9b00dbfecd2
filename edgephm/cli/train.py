"""`edgephm train`: fit a model to labelled cases."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from edgephm.cli.file_options import FileArgument, with_file_options
from edgephm.cli.options import Format, FormatOption
from edgephm.cli.printing import print_records
from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import FAULTS

QuickOption = Annotated[bool, typer.Option("--quick", help="Fit roughly, to try a file out.")]
FAULT_COLUMNS = [f"faults.{fault}" for fault in FAULTS]


@with_file_options
def train(
    file: FileArgument,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Where to write the model.")],
    seed: Annotated[int, typer.Option(min=0, help="The same cases and seed give the same model.")] = 0,
    borrow: Annotated[
        bool, typer.Option("--borrow", help="Learn faults that have too few cases from the built-in model.")
    ] = False,
    quick: QuickOption = False,
    output_format: FormatOption = Format.TABLE,
    *,
    file_options: FileOptions,
) -> None:
    """Fit a model to your own labelled cases, and compare it with the built-in one."""
    require_train_extra()
    _check_output(output, file)
    from edgephm.training import own_model
    from edgephm.training.cases import load_cases
    from edgephm.training.recipe import QUICK, THOROUGH

    tell = file_options.tell
    cases, _ = load_cases(file, file_options)
    model, new, built_in = own_model.train(cases, seed, QUICK if quick else THOROUGH, borrow, tell)
    own_model.save(model, output)
    columns = ["model", "version", "tested_on", "accuracy", "family", "coarse_too", *FAULT_COLUMNS]
    print_records([new, built_in], output_format, columns)
    tell(f'wrote {output}; to use it, set model = "{output.resolve()}" in the configuration')
    if (built_in.coarse_too or 0) >= (new.coarse_too or 0):
        tell("the built-in model did at least as well: keep it, unless these are published cases that it learned from")


def require_train_extra() -> None:
    if missing := [package for package in ("scipy", "sklearn", "niapy", "matplotlib") if not find_spec(package)]:
        raise InputError(f"this command needs {', '.join(missing)}: in the checkout, run pip install '.[train]'")


def _check_output(output: Path, file: Path) -> None:
    """Refuse before the fitting rather than after it."""
    if os.path.realpath(output) == os.path.realpath(file):
        raise InputError(f"-o {output} is the file of cases; give the model another name")
    if not os.access(output.parent, os.W_OK | os.X_OK) or (output.exists() and not output.is_file()):
        raise InputError(f"cannot write {output}: name a file in a folder that exists and that you may write to")
