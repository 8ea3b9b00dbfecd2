"""`edgephm hub user` and `edgephm hub token`."""

import getpass
import sys
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from edgephm.cli.hub.options import DEFAULT_HUB_CONFIG, HubConfigOption, opened_hub
from edgephm.cli.printing import tell
from edgephm.errors import InputError, did_you_mean

if TYPE_CHECKING:
    from django.forms import BaseForm

    from edgephm.hub.accounts.models import User

user = typer.Typer(no_args_is_help=True, help="Add and manage the people who may sign in.")

RoleName = Literal["viewer", "operator", "administrator"]
_ROLES = "A viewer reads, an operator also acts and uploads, and an administrator also manages accounts."
_Name = Annotated[str, typer.Argument(metavar="NAME", help="The name that they sign in with.")]


@user.command()
def add(
    name: _Name,
    role: Annotated[RoleName, typer.Option(help=_ROLES)] = "viewer",
    no_password: Annotated[bool, typer.Option("--no-password", help="For single sign-on only.")] = False,
    config: HubConfigOption = DEFAULT_HUB_CONFIG,
) -> None:
    """Add a person. The password is asked for, or read from standard input."""
    opened_hub(config)
    from edgephm.hub.accounts.forms import AccountForm

    _require_valid(AccountForm({"username": name, "role": role}))  # before asking for anything
    form = AccountForm({"username": name, "role": role, "new_password": "" if no_password else _new_password()})
    _require_valid(form)
    tell(f"Added {form.save().username}, as {role}")


@user.command("list")
def list_users(config: HubConfigOption = DEFAULT_HUB_CONFIG) -> None:
    """List the accounts."""
    opened_hub(config)
    from edgephm.hub.accounts.models import User

    for each in User.objects.order_by("username"):
        state = f"last signed in {_when(each.last_login)}" if each.is_active else "disabled"
        print(f"{each.username:24} {each.role:14} {state}")


@user.command()
def password(name: _Name, config: HubConfigOption = DEFAULT_HUB_CONFIG) -> None:
    """Give a person a new password, which signs them out everywhere and ends any lock-out."""
    opened_hub(config)
    from axes.utils import reset

    from edgephm.hub.accounts.forms import AccountForm

    account = _account(name)
    _require_valid(form := AccountForm({"role": account.role, "new_password": _new_password()}, instance=account))
    reset(username=form.save().username)
    tell(f"Changed the password of {account.username}")


@user.command()
def role(
    name: _Name, role: Annotated[RoleName, typer.Argument(help=_ROLES)], config: HubConfigOption = DEFAULT_HUB_CONFIG
) -> None:
    """Change what a person may do, from their next click."""
    opened_hub(config)
    account = _account(name)
    if role != "administrator":
        _require_another_administrator(account)
    account.role = role
    account.save()
    tell(f"{account.username} is now: {role}")


@user.command()
def disable(name: _Name, config: HubConfigOption = DEFAULT_HUB_CONFIG) -> None:
    """End a person's access at once. Their name stays in the logbooks."""
    opened_hub(config)
    account = _account(name)
    _require_another_administrator(account)
    account.set_active(False)
    account.save()
    tell(f"Disabled {account.username}")


@user.command()
def enable(name: _Name, config: HubConfigOption = DEFAULT_HUB_CONFIG) -> None:
    """Let a person sign in again, after `disable` or too many wrong passwords."""
    opened_hub(config)
    from axes.utils import reset

    account = _account(name)
    account.set_active(True)
    account.save()
    reset(username=account.username)
    tell(f"Enabled {account.username}")


def token(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="What will use it, such as grafana.")] = None,
    revoke: Annotated[bool, typer.Option("--revoke", help="End every token of that name, at once.")] = False,
    list_them: Annotated[bool, typer.Option("--list", help="List the tokens' names.")] = False,
    config: HubConfigOption = DEFAULT_HUB_CONFIG,
) -> None:
    """Print a new read-only token for the API and metrics. It cannot be shown again."""
    if list_them == bool(name) or (list_them and revoke):
        raise InputError("give a name for a new token, a name with --revoke, or --list")
    opened_hub(config)
    from edgephm.hub.accounts.forms import TokenForm
    from edgephm.hub.accounts.models import Token

    if not name:
        for each in Token.objects.order_by("name", "created"):
            print(f"{each.name:24} made {_when(each.created)}, last used {_when(each.last_used)}")
    elif revoke:
        count, _ = Token.objects.filter(name=name).delete()
        if not count:
            names = Token.objects.values_list("name", flat=True)
            raise InputError(f"there is no token called {name}{did_you_mean(name, names)}")
        tell(f"Revoked {count} token{'s' * (count > 1)}")
    else:
        _require_valid(TokenForm({"name": name}))
        print(Token.issue(name))


def _account(name: str) -> "User":
    from edgephm.hub.accounts.models import User

    try:
        return User.objects.get_by_natural_key(name)
    except User.DoesNotExist:
        names = User.objects.values_list("username", flat=True)
        raise InputError(f"there is no account called {name}{did_you_mean(name, names)}") from None


def _require_another_administrator(account: "User") -> None:
    from edgephm.hub.accounts.models import Role, User

    if list(User.objects.filter(role=Role.ADMINISTRATOR, is_active=True)) == [account]:
        raise InputError(
            f"{account.username} is the only administrator; make another first, or to sign them out now, "
            "change their password"
        )


def _new_password() -> str:
    if not sys.stdin.isatty():
        given = sys.stdin.readline().rstrip("\r\n")
    elif (given := getpass.getpass("New password: ")) != getpass.getpass("Again: "):
        raise InputError("the two passwords differ")
    if not given:
        raise InputError("the password is empty; type it when asked, or give it on standard input")
    return given


def _require_valid(form: "BaseForm") -> None:
    if not form.is_valid():
        raise InputError(" ".join(str(message) for messages in form.errors.values() for message in messages))


def _when(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M} UTC" if moment else "never"
