"""What the hub's commands share: finding its file, and opening its database."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.errors import InputError

if TYPE_CHECKING:
    from edgephm.config.hub import HubSettings

DEFAULT_HUB_CONFIG = Path("/etc/edgephm/hub.toml")

HubConfigOption = Annotated[Path, typer.Option("--config", "-c", metavar="FILE", help="The hub's configuration file.")]


def require_extra() -> None:
    if not all(find_spec(package) for package in ("django", "axes", "ninja")):
        raise InputError("the hub needs the `hub` extra: pip install 'edgephm[hub]'")


def hub_settings(config: Path, listen: str | None = None) -> "HubSettings":
    from edgephm.config.hub import HubSettings
    from edgephm.config.location import read_toml
    from edgephm.config.section import validated

    require_extra()
    content = read_toml(config)
    if listen and isinstance(web := content.setdefault("web", {}), dict):
        web["listen"] = listen
    return validated(HubSettings, content, config)


def opened_hub(config: Path) -> "HubSettings":
    """After this, and not before, modules with models can be imported."""
    hub = hub_settings(config)
    from edgephm.hub.project import open_hub

    open_hub(hub)
    return hub
