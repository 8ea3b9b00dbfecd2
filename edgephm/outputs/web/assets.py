"""The style sheets and scripts, which go inside each page, and the policy that lets nothing else load or run."""

import base64
import hashlib
from pathlib import Path
from typing import Final

_HERE: Final = Path(__file__).parent


def _joined(pattern: str, names: str) -> str:
    return "\n".join((_HERE / pattern.format(name)).read_text(encoding="utf-8") for name in names.split())


TEMPLATES: Final = _HERE / "templates"
STYLE: Final = _joined("styles/{}.css", "base fleet verdict trends evidence print")
SCRIPT: Final = '"use strict";\n' + _joined(
    "scripts/{}.js", "dom clock period series chart duval cursor gestures trends filters forms live start"
)


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def content_policy(form_action: str = "'none'", further_style: str | None = None) -> str:
    styles = " ".join(_source(style) for style in (STYLE, further_style) if style)
    return (
        f"default-src 'none'; style-src {styles}; script-src {_source(SCRIPT)}; "
        f"connect-src 'self'; img-src data:; base-uri 'none'; form-action {form_action}"
    )
