"""The gateway's WSGI application: who may see it, and what each path answers."""

import base64
import contextlib
import gzip
import hmac
import ipaddress
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import tzinfo
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING, Final
from urllib.parse import parse_qsl, urlsplit
from wsgiref.types import StartResponse, WSGIEnvironment

from msgspec import structs

from edgephm.config.network import HttpSettings, WebSettings, is_loopback
from edgephm.errors import InputError
from edgephm.outputs.web.assets import content_policy
from edgephm.outputs.web.replies import HTML, JSON, BadQueryError, Reply, in_words
from edgephm.records.status import GatewayStatus
from edgephm.store.history import History

MAX_WRONG_PASSWORDS: Final = 10  # from one address in one spell
_SPELL_SECONDS: Final = 60

if TYPE_CHECKING:
    from edgephm.outputs.web.pages import Pages

_HEADERS: Final = (
    ("Content-Security-Policy", f"{content_policy()}; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Cache-Control", "no-store"),
)


class SiteAccess:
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


def knows_host(settings: HttpSettings, host: str) -> bool:
    """A hostile site can point its own name at this machine, but cannot make a browser send an address."""
    own = settings.address[0]
    names = {name.lower().rstrip(".") for name in (*settings.hosts, own)}
    try:
        name = (urlsplit(f"//{host}").hostname or "").rstrip(".")
        return name in names or is_loopback(name) or (not is_loopback(own) and bool(ipaddress.ip_address(name)))
    except ValueError:
        return False


class Site:
    """The page and the metrics are imported when first asked for, so that they cost no memory until then."""

    def __init__(self, access: SiteAccess, status: Callable[[], GatewayStatus], database: Path, zone: tzinfo) -> None:
        self._access, self._status, self._database, self._zone = access, status, database, zone
        self._drawing = threading.Lock()  # one page at a time bounds memory, and leaves the core its share of CPU

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterator[bytes]:
        with contextlib.ExitStack() as until_sent:
            reply = self._reply(environ, until_sent)
            body, headers = reply.body, [*reply.headers, *_HEADERS]
            if reply.status == HTTPStatus.METHOD_NOT_ALLOWED:
                headers.append(("Allow", "GET, HEAD"))
            # A challenge would hold the page's own script at a prompt, when it should say what has happened.
            if reply.status == HTTPStatus.UNAUTHORIZED and environ.get("HTTP_X_REQUESTED_WITH") != "edgephm":
                headers.append(("WWW-Authenticate", 'Basic realm="edgephm", charset="UTF-8"'))
            if isinstance(body, bytes):
                if reply.content_type in (HTML, JSON) and "gzip" in environ.get("HTTP_ACCEPT_ENCODING", ""):
                    body = gzip.compress(body, compresslevel=4)
                    headers.append(("Content-Encoding", "gzip"))
                headers.append(("Content-Length", str(len(body))))
                body = iter([body])
                until_sent.close()
            start_response(f"{reply.status.value} {reply.status.phrase}", headers)
            if environ["REQUEST_METHOD"] != "HEAD":
                yield from body

    def _reply(self, environ: WSGIEnvironment, until_sent: contextlib.ExitStack) -> Reply:
        host, authorization = environ.get("HTTP_HOST", ""), environ.get("HTTP_AUTHORIZATION", "")
        if refusal := self._access.refusal(host, authorization, environ["REMOTE_ADDR"], time.monotonic()):
            return in_words(*refusal)
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return in_words(HTTPStatus.METHOD_NOT_ALLOWED, "This site is read-only.")
        match environ["PATH_INFO"]:
            case "/":
                try:
                    with self._drawing, contextlib.ExitStack() as opened:
                        reply = self._page(dict(parse_qsl(environ["QUERY_STRING"])), opened)
                        until_sent.push(opened.pop_all())
                        return reply
                except BadQueryError as error:
                    return in_words(HTTPStatus.BAD_REQUEST, str(error))
                except InputError as error:  # the history is unreadable; the overview does not need it
                    return in_words(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
            case "/healthz":
                return self._health()
            case "/metrics":
                from edgephm.outputs import metrics

                return Reply(metrics.render(self._status()), metrics.CONTENT_TYPE)
        return in_words(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _health(self) -> Reply:
        status = self._status()
        verdict = "unhealthy" if not status.healthy else "degraded" if status.problems else "ok"
        code = HTTPStatus.OK if status.healthy else HTTPStatus.SERVICE_UNAVAILABLE
        return in_words(code, "\n".join([verdict, *status.problems]))

    @cached_property
    def _pages(self) -> "Pages":
        from edgephm.outputs.web.pages import Pages

        return Pages(self._zone)

    def _page(self, query: Mapping[str, str], opened: contextlib.ExitStack) -> Reply:
        gateway, name = self._status(), query.get("transformer")
        if name is None:
            summaries = [each.summary for each in gateway.transformers]
            return self._pages.overview(gateway.gateway, summaries, gateway=gateway, now=gateway.time)
        if not (found := next((each for each in gateway.transformers if each.name == name), None)):
            words = f"{gateway.gateway} has no transformer {name[:64]}: it may have been removed or renamed."
            return in_words(HTTPStatus.NOT_FOUND, words)
        history = opened.enter_context(History.open(self._database))
        summary = structs.replace(found.summary, time=gateway.time)
        return self._pages.transformer(summary, history, query, gateway=gateway, counters=found.counters)
