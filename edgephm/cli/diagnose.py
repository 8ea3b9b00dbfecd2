"""`edgephm diagnose`."""

import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated, cast

import typer
from typer.models import OptionInfo

from edgephm.cli.file_options import FILE_HELP, with_file_options
from edgephm.cli.options import Format, FormatOption, OptionalConfigOption
from edgephm.cli.progress import Progress
from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import GASES

_FLUIDS = "mineral, soybean-ester, sunflower-ester, synthetic-ester or silicone"


def _gas(name: str) -> OptionInfo:
    return cast(OptionInfo, typer.Option(help=name, metavar="PPM", rich_help_panel="One reading, in place of a file"))


def _trait(*flags: str, words: str, metavar: str | None = None) -> OptionInfo:
    return cast(OptionInfo, typer.Option(*flags, help=words, metavar=metavar, rich_help_panel="The transformer"))


@with_file_options
def diagnose(
    file: Annotated[Path | None, typer.Argument(metavar="FILE", help=FILE_HELP, show_default=False)] = None,
    h2: Annotated[str | None, _gas("Hydrogen; any gas may also be '<0.5' or ND.")] = None,
    ch4: Annotated[str | None, _gas("Methane.")] = None,
    c2h6: Annotated[str | None, _gas("Ethane.")] = None,
    c2h4: Annotated[str | None, _gas("Ethylene.")] = None,
    c2h2: Annotated[str | None, _gas("Acetylene.")] = None,
    co: Annotated[str | None, _gas("Carbon monoxide.")] = None,
    co2: Annotated[str | None, _gas("Carbon dioxide.")] = None,
    o2: Annotated[str | None, _gas("Oxygen.")] = None,
    n2: Annotated[str | None, _gas("Nitrogen.")] = None,
    fluid: Annotated[str | None, _trait(words=f"One of {_FLUIDS}.", metavar="NAME")] = None,
    built: Annotated[int | None, _trait(words="The year in which it was built.", metavar="YEAR")] = None,
    sealed: Annotated[bool | None, _trait("--sealed/--breathing", words="Picks the limits without O2 and N2.")] = None,
    shared_oil: Annotated[bool, _trait("--tap-changer-shares-oil", words="Its gas reaches the main tank.")] = False,
    model: Annotated[Path | None, typer.Option(metavar="FILE", help="A model made by `edgephm train`.")] = None,
    config: OptionalConfigOption = None,
    output: FormatOption = Format.TABLE,
    *,
    file_options: FileOptions,
) -> None:
    """Diagnose each row of a file, or one reading given by its gases."""
    texts = zip(GASES, (h2, ch4, c2h6, c2h4, c2h2, co, co2, o2, n2), strict=True)
    given = {gas: text for gas, text in texts if text is not None}
    if bool(file) == bool(given):
        raise InputError("give either a FILE (- for standard input) or gases, as in --h2 310 --ch4 95 --c2h2 180")

    from edgephm.cli.diagnosers import Diagnosers
    from edgephm.cli.diagnosis_printing import print_diagnoses
    from edgephm.sources.files import read_batches, typed_batch

    traits = {"fluid": fluid, "built": built, "sealed": sealed, "tap_changer_shares_oil": shared_oil or None}
    fleet = Diagnosers(
        config, model, {key: value for key, value in traits.items() if value is not None}, file_options.tell
    )
    with Progress(wanted=not sys.stdout.isatty()) as progress:  # there the diagnoses themselves show it
        progress.begin("Diagnosing", 1)
        options = replace(file_options.configured(fleet.zone, fleet.assets), advance=progress.advance)
        print_diagnoses(read_batches(file, options) if file else [typed_batch(given, options)], fleet, output)
