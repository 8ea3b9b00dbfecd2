"""Reads the configuration file and lays the `EDGEPHM_*` variables over it."""

from pathlib import Path
from typing import Any

from pydantic_settings import BaseSettings, EnvSettingsSource

from edgephm.config.location import DEFAULT_CONFIG, read_toml
from edgephm.config.section import keys_at, validated
from edgephm.config.settings import Settings
from edgephm.errors import InputError, did_you_mean

_PREFIX = "EDGEPHM_"
_NESTING = "__"


def load_settings(config: Path | None) -> Settings:
    """Load the given file, or the installed one."""
    path = config or DEFAULT_CONFIG
    content = read_toml(path)
    # The case is kept, or T1 would come back as a second transformer, t1.
    for variable, value in EnvSettingsSource(BaseSettings, case_sensitive=True).env_vars.items():
        if variable.startswith(_PREFIX):
            _override(content, variable, value)
    return validated(Settings, content, path)


def _override(content: dict[str, Any], variable: str, value: str | None) -> None:
    parts = variable.removeprefix(_PREFIX).split(_NESTING)
    location: tuple[str, ...] = ()
    table = content
    for depth, part in enumerate(parts, 1):
        key = _key(table, location, part, variable)
        location += (key,)
        if depth == len(parts):
            table[key] = value
        elif not isinstance(table := table.setdefault(key, {}), dict):
            raise InputError(f"{variable}: {'.'.join(location)} is not a table")


def _key(table: dict[str, Any], location: tuple[str, ...], part: str, variable: str) -> str:
    """Return the key of `table` that one part of a variable's name means."""
    if location == ("transformers",):
        spelled = {name.upper().replace("-", "_").replace(".", "_"): name for name in table}
        if name := (part if part in table else spelled.get(part.upper())):
            return name
        raise InputError(f"{variable}: the file has no transformer {part}{did_you_mean(part, table)}")
    known = keys_at(Settings, location)
    if known and part.lower() not in known:
        raise InputError(f"unknown variable {variable}{did_you_mean(part, map(str.upper, known))}")
    return part.lower()
