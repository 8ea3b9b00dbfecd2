"""`edgephm hub import`."""

import os
import time
from collections import Counter
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.cli.file_options import FileArgument, with_file_options
from edgephm.cli.hub.options import DEFAULT_HUB_CONFIG, HubConfigOption, opened_hub
from edgephm.cli.options import EVENT_COLUMNS, Format, FormatOption
from edgephm.cli.printing import print_records, tell
from edgephm.cli.progress import Progress
from edgephm.config.files import FileOptions
from edgephm.errors import InputError

if TYPE_CHECKING:
    from edgephm.hub.laboratory.importing import ImportPlan

_MATCHED_BY = {"serial": "by its serial number", "site": "by its site", "spelling": "though it is spelled otherwise"}


@with_file_options
def import_(
    file: FileArgument,
    config: HubConfigOption = DEFAULT_HUB_CONFIG,
    match: Annotated[
        list[str] | None, typer.Option(metavar="NAME=GATEWAY/NAME", help="Which transformer a name in the file is.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how the file is understood.")] = False,
    skip_problems: Annotated[
        bool, typer.Option("--skip-problems", help="Leave out the transformers that cannot be imported.")
    ] = False,
    output: FormatOption = Format.TABLE,
    *,
    file_options: FileOptions,
) -> None:
    """Load laboratory results for any number of transformers, which need no configuration.

    Those of a gateway's transformer are sent to it. A second import of the same rows changes nothing.
    """
    opened_hub(config)
    from django.db import Error

    from edgephm.daemon.control import user_name
    from edgephm.hub.laboratory import importing

    chosen, by = dict(map(_name_and_choice, match or ())), os.environ.get("SUDO_USER") or user_name(os.getuid())
    try:
        with Progress() as progress:
            progress.begin("Reading and assessing", 2)
            options = replace(file_options, ask=progress.ask, advance=progress.advance)
            if dry_run:
                plan = importing.plan(file, options, time.time(), chosen)
            else:
                plan = importing.commit(file, options, by, time.time(), chosen, skip_problems, progress.advance)
    except Error as error:
        raise InputError(f"nothing was imported, as the database failed: {' '.join(str(error).split())}") from None
    _tell_of(plan)
    if dry_run:
        tell("Nothing was changed.")
    else:
        print_records(plan.events, output, EVENT_COLUMNS)


def _name_and_choice(text: str) -> tuple[str, str]:
    name, _, choice = text.rpartition("=")
    if not name or "/" not in choice:
        raise InputError(f"--match {text}: write NAME=GATEWAY/NAME, as in --match 'North 1=north/T1'")
    return name.strip(), choice.strip()


def _tell_of(plan: "ImportPlan") -> None:
    taken = [each for each in plan.found if not each.problem]
    for each in taken:
        if each.has_gateway or each.how in _MATCHED_BY:
            sent = f"; {each.new} new samples go to its gateway" if each.has_gateway else ""
            tell(f"{each.in_file} is {each.gateway}/{each.transformer} {_MATCHED_BY.get(each.how, '')}".strip() + sent)
        if "monitor" in each.origins:
            tell(f"{each.in_file}: taken for a monitor's readings; if they are samples, give --origin lab")
    for problem in plan.problems:
        tell(f"Left out {problem}")
    new = Counter(each.how for each in taken)["new"]
    old = sum(each.readings for each in taken) - plan.new
    tell(f"{len(taken):,} transformers, {new:,} of them new: {plan.new:,} new readings, {old:,} already stored")
