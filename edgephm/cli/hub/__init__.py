"""`edgephm hub`."""

import typer

from edgephm.cli.hub import accounts, import_, service

app = typer.Typer(no_args_is_help=True, help="One place for a whole fleet: pages, API and laboratory files.")
app.command()(service.run)
app.command("import")(import_.import_)
for command in (service.check, service.report, service.backup, service.restore, accounts.token):
    app.command()(command)
app.add_typer(accounts.user, name="user")
