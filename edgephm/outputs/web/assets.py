"""The style sheet and script, which go inside each page, and the policy that lets nothing else load or run."""

import base64
import hashlib
from pathlib import Path
from typing import Final

TEMPLATES: Final = Path(__file__).with_name("templates")
STYLE: Final = (TEMPLATES / "page.css").read_text(encoding="utf-8")
SCRIPT: Final = (TEMPLATES / "page.js").read_text(encoding="utf-8")


def _source(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


CONTENT_POLICY: Final = (
    f"default-src 'none'; style-src {_source(STYLE)}; script-src {_source(SCRIPT)}; "
    "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'"
)
