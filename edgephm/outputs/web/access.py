"""Who may see the site: the Host header and the password."""

import base64
import hmac
import ipaddress
import threading
from collections import Counter
from http import HTTPStatus
from typing import Final
from urllib.parse import urlsplit

from edgephm.config.network import is_loopback
from edgephm.config.web import Listener, WebSettings

MAX_WRONG_PASSWORDS: Final = 10  # from one address in one spell
_SPELL_SECONDS: Final = 60


class Access:
    def __init__(self, settings: WebSettings) -> None:
        self._settings = settings
        password = settings.read_password()
        self._credentials = base64.b64encode(f"{settings.username}:{password}".encode()) if password else None
        self._wrong: Counter[str] = Counter()
        self._spell = 0.0
        self._lock = threading.Lock()

    def refusal(self, host: str, authorization: str, client: str, now: float) -> tuple[HTTPStatus, str] | None:
        """Say why a request may not be answered, if it may not. `now` is monotonic."""
        if not knows_host(self._settings, host):
            return HTTPStatus.BAD_REQUEST, "This host name is not among web.hosts in the configuration."
        if self._credentials is None:
            return None
        scheme, _, given = authorization.partition(" ")
        with self._lock:
            if now // _SPELL_SECONDS != self._spell:
                self._spell, self._wrong = now // _SPELL_SECONDS, Counter()
            if self._wrong[client] >= MAX_WRONG_PASSWORDS:
                return HTTPStatus.TOO_MANY_REQUESTS, "Too many wrong passwords; try again in a minute."
            if scheme.lower() == "basic" and hmac.compare_digest(given.strip().encode(), self._credentials):
                return None
            if authorization:
                self._wrong[client] += 1
        return HTTPStatus.UNAUTHORIZED, "A user name and password are needed."


def knows_host(settings: Listener, host: str) -> bool:
    """A hostile site can point its own name at this machine, but cannot make a browser send an address."""
    own = settings.address[0]
    names = {name.lower().rstrip(".") for name in (*settings.hosts, own)}
    try:
        name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
        return name in names or is_loopback(name) or (not is_loopback(own) and bool(ipaddress.ip_address(name)))
    except ValueError:
        return False
