"""The read-only page and metrics: `[web]`."""

from edgephm.config.section import Section


class WebSettings(Section):
    listen: str = "127.0.0.1:8080"
