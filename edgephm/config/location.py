"""Where the configuration and the state are. Light enough for `status`, which must not wait for pydantic."""

import os
import tomllib
from pathlib import Path
from typing import Any

from edgephm.errors import InputError

DEFAULT_CONFIG = Path("/etc/edgephm/edgephm.toml")
DEFAULT_STATE_DIR = "/var/lib/edgephm"
MAX_TOML_BYTES = 1 << 20


def read_toml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
        if len(content) > MAX_TOML_BYTES:
            raise InputError(f"{path} is larger than {MAX_TOML_BYTES} bytes")
        return tomllib.loads(content.decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid UTF-8 TOML: {error}") from None


def state_dir(config: Path | None) -> Path:
    """Find the state directory without checking the rest, so that a daemon stays reachable past a bad edit."""
    path = config or DEFAULT_CONFIG
    content = read_toml(path) if config or path.exists() else {}
    folder = os.environ.get("EDGEPHM_STATE_DIR") or content.get("state_dir", DEFAULT_STATE_DIR)
    return path.absolute().parent / str(folder)
