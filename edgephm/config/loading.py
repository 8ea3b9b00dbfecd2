"""Reads the configuration file and lays the `EDGEPHM_*` variables over it."""

import os
import re
from pathlib import Path
from typing import Any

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
    if variables := [variable for variable in os.environ if variable.startswith(_PREFIX)]:
        content = _overlaid(content, _overrides({_spelled(name, content): os.environ[name] for name in variables}))
    return validated(Settings, content, path)


def _overrides(variables: dict[str, str]) -> dict[str, Any]:
    """Nest the variables into tables, reading lists and tables as JSON."""
    from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError  # slow, and seldom needed

    class Variables(BaseSettings, Settings):
        model_config = BaseSettings.model_config

    source = EnvSettingsSource(Variables, case_sensitive=True, env_nested_delimiter=_NESTING)
    source.env_vars = variables
    try:
        return source()
    except SettingsError as error:
        raise InputError(f"an {_PREFIX} variable should be JSON: {error}") from None


def _overlaid(base: Any, override: Any) -> Any:
    if isinstance(base, dict) and isinstance(override, dict):
        return base | {key: _overlaid(base.get(key), value) for key, value in override.items()}
    return override


def _spelled(variable: str, content: dict[str, Any]) -> str:
    """Spell a variable as the file's keys are spelled. Left alone, T1 would become a second transformer, t1."""
    location: tuple[str, ...] = ()
    table: object = content
    for part in variable.removeprefix(_PREFIX).split(_NESTING):
        in_file = table if isinstance(table, dict) else {}
        known = keys_at(Settings, location) or list(in_file)
        by_variable = {re.sub(r"[.-]", "_", key).upper(): key for key in known}
        key = part if part in known else by_variable.get(part.upper())
        if not key and (known or location == ("transformers",)):
            raise InputError(f"unknown variable {variable}{did_you_mean(part, by_variable)}")
        location += (key or part.lower(),)
        table = in_file.get(location[-1])
    return _NESTING.join(location)
