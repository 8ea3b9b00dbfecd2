"""`edgephm hub user` and `edgephm hub token`."""

from typing import Annotated

import typer

from edgephm.cli.hub.options import DEFAULT_HUB_CONFIG, HubConfigOption, opened_hub


def token(
    name: Annotated[str, typer.Argument(help="What it is for.")], config: HubConfigOption = DEFAULT_HUB_CONFIG
) -> None:
    """Print a new read-only token for the API and metrics."""
    opened_hub(config)
    from edgephm.hub.accounts.models import Token

    print(Token.issue(name))
