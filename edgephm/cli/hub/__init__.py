"""`edgephm hub`."""

import typer

from edgephm.cli.hub import accounts, import_

app = typer.Typer(no_args_is_help=True, help="One place for a whole fleet: pages, API and laboratory files.")
app.callback()(lambda: None)
app.command()(accounts.token)
app.command("import")(import_.import_)
