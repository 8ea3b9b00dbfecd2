"""The WSGI application: what each path answers."""

import gzip
import threading
import time
from collections.abc import Callable, Mapping
from http import HTTPStatus
from pathlib import Path
from typing import Final, NamedTuple
from urllib.parse import parse_qs
from wsgiref.types import StartResponse, WSGIEnvironment

from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.errors import InputError
from edgephm.outputs.web.access import Access
from edgephm.outputs.web.assets import CONTENT_POLICY
from edgephm.records.status import GatewayStatus

_HTML: Final = "text/html; charset=utf-8"
_HEADERS: Final = (
    ("Content-Security-Policy", f"{CONTENT_POLICY}; frame-ancestors 'none'"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Cache-Control", "no-store"),
)
_STATUS_HEADERS: Final = {
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", 'Basic realm="edgephm", charset="UTF-8"')],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "GET, HEAD")],
}


class _Reply(NamedTuple):
    status: HTTPStatus
    body: bytes
    content_type: str = "text/plain; charset=utf-8"


def _text(status: HTTPStatus, words: str) -> _Reply:
    return _Reply(status, f"{words}\n".encode())


class Site:
    """The page and the metrics are imported when first asked for, so that they cost no memory until then."""

    def __init__(
        self, access: Access, status: Callable[[], GatewayStatus], database: Path, diagnosers: Mapping[str, Diagnoser]
    ) -> None:
        self._access, self._status, self._database, self._diagnosers = access, status, database, diagnosers
        self._drawing = threading.Lock()  # one page at a time bounds memory, and leaves the core its share of CPU

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        status, body, content_type = self._reply(environ)
        headers = [("Content-Type", content_type), *_HEADERS, *_STATUS_HEADERS.get(status, ())]
        if content_type == _HTML and "gzip" in environ.get("HTTP_ACCEPT_ENCODING", ""):
            body = gzip.compress(body, compresslevel=4)
            headers.append(("Content-Encoding", "gzip"))
        start_response(f"{status.value} {status.phrase}", [*headers, ("Content-Length", str(len(body)))])
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    def _reply(self, environ: WSGIEnvironment) -> _Reply:
        host, authorization = environ.get("HTTP_HOST", ""), environ.get("HTTP_AUTHORIZATION", "")
        if refusal := self._access.refusal(host, authorization, environ["REMOTE_ADDR"], time.monotonic()):
            return _text(*refusal)
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _text(HTTPStatus.METHOD_NOT_ALLOWED, "This site is read-only.")
        match environ["PATH_INFO"]:
            case "/":
                query = {key: values[-1] for key, values in parse_qs(environ["QUERY_STRING"]).items()}
                try:
                    return self._page(query.get("transformer"), query.get("span"))
                except InputError as error:  # the history is unreadable; the overview does not need it
                    return _text(HTTPStatus.SERVICE_UNAVAILABLE, str(error))
            case "/healthz":
                return self._health()
            case "/metrics":
                from edgephm.outputs import metrics

                return _Reply(HTTPStatus.OK, metrics.render(self._status()), metrics.CONTENT_TYPE)
        return _text(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _health(self) -> _Reply:
        status = self._status()
        verdict = "unhealthy" if not status.healthy else "degraded" if status.problems else "ok"
        code = HTTPStatus.OK if status.healthy else HTTPStatus.SERVICE_UNAVAILABLE
        return _text(code, "\n".join([verdict, *status.problems]))

    def _page(self, name: str | None, span: str | None) -> _Reply:
        from edgephm.outputs.web import pages

        with self._drawing:
            gateway = self._status()
            if name is None:
                html = pages.overview_page(gateway, self._diagnosers)
            elif found := [transformer for transformer in gateway.transformers if transformer.name == name]:
                html = pages.transformer_page(gateway, found[0], self._diagnosers[name], self._database, span)
            else:
                return _text(HTTPStatus.NOT_FOUND, "There is no such transformer.")
        return _Reply(HTTPStatus.OK, html.encode(), _HTML)
