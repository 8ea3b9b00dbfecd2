"""`edgephm evaluate`: compare methods on labelled cases."""

from pathlib import Path
from typing import Annotated

import typer

from edgephm.cli.file_options import FileArgument, with_file_options
from edgephm.cli.options import Format, FormatOption
from edgephm.cli.printing import print_records
from edgephm.cli.train import FAULT_COLUMNS, QuickOption, require_train_extra
from edgephm.config.files import FileOptions
from edgephm.errors import InputError

_COLUMNS = [
    *("method", "held_out", "accuracy", "spread", "family", "coarse_too", "mean", *FAULT_COLUMNS),
    *("d2_as_d1", "train_mse", "test_mse", "ece", "coverage", "candidates", "seconds"),
]


@with_file_options
def evaluate(
    file: FileArgument,
    seeds: Annotated[int, typer.Option(min=1, max=100, help="How many shuffles into five folds.")] = 3,
    only: Annotated[
        list[str] | None, typer.Option(metavar="TEXT", help="Run only the methods whose name holds this text.")
    ] = None,
    plots: Annotated[Path | None, typer.Option(metavar="DIR", help="Draw the papers' figures here.")] = None,
    quick: QuickOption = False,
    output_format: FormatOption = Format.TABLE,
    *,
    file_options: FileOptions,
) -> None:
    """Compare edgephm's model, the papers' networks and the standard methods on the same folds."""
    require_train_extra()
    from edgephm.training import comparison
    from edgephm.training.cases import load_cases
    from edgephm.training.recipe import QUICK, THOROUGH

    tell, effort = file_options.tell, QUICK if quick else THOROUGH
    methods = comparison.chosen_methods(effort, only or ())
    cases, normal = load_cases(file, file_options)
    validations = comparison.validations(cases, seeds)
    try:
        if plots:
            plots.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"--plots {plots}: {error.strerror}") from None

    evaluations = list(comparison.evaluations(cases, methods, validations, tell))
    print_records(map(comparison.summarise, evaluations), output_format, _COLUMNS)
    tell(f"{cases.exact.sum()} cases have an exact label, and {(~cases.exact).sum()} a coarse one")
    if len(normal):
        tell(f"{comparison.percent_named(normal)}% of the {len(normal)} normal cases get a fault's name")
    if plots:
        from edgephm.training.plots import draw_all

        tell(f"drawing in {plots}")
        draw_all(cases, evaluations, effort, plots)
