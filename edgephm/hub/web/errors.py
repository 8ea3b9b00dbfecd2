"""Refusals and failures, as a page for people and as JSON for programs."""

import sys
from http import HTTPStatus

from django.db import InterfaceError, OperationalError
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse

from edgephm.hub.web.rendering import page
from edgephm.outputs.web.replies import PLAIN

_HEADINGS = {
    HTTPStatus.FORBIDDEN: "Not allowed",
    HTTPStatus.NOT_FOUND: "Not found",
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE: "Too large",
    HTTPStatus.TOO_MANY_REQUESTS: "Too many wrong passwords",
}


def in_plain_words(status: HTTPStatus, words: str) -> HttpResponse:
    return HttpResponse(f"{words}\n", content_type=PLAIN, status=status)


def refusal(request: HttpRequest, status: HTTPStatus, words: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": words}, status=status)
    if "text/html" not in request.headers.get("Accept", ""):  # a page's script, or Prometheus
        return in_plain_words(status, words)
    return page(request, "refusal.html", status, title=_HEADINGS.get(status, "That cannot be done"), words=words)


def not_found(request: HttpRequest, exception: Http404) -> HttpResponse:
    has_words = exception.args and isinstance(exception.args[0], str)
    return refusal(request, HTTPStatus.NOT_FOUND, exception.args[0] if has_words else "There is no such page.")


def malformed(request: HttpRequest, exception: Exception) -> HttpResponse:
    return in_plain_words(
        HTTPStatus.BAD_REQUEST, "The request is malformed, or has too many parts. Nothing was changed."
    )


def forged(request: HttpRequest, reason: str = "") -> HttpResponse:
    words = "The form is out of date or came from another site, so nothing was changed. Reload it and try again."
    if request.headers.get("Origin", "").startswith("https:") and not request.is_secure():
        words = "The hub is behind a proxy that it does not know. Give the proxy's address in web.proxies."
    return refusal(request, HTTPStatus.FORBIDDEN, words)


def locked_out(request: HttpRequest, *_: object) -> HttpResponse:
    words = "This name cannot sign in from here for 15 minutes. An administrator can end that sooner."
    return refusal(request, HTTPStatus.TOO_MANY_REQUESTS, words)


def failed(request: HttpRequest) -> HttpResponse:
    """A page would ask the database who is signed in."""
    if isinstance(sys.exception(), OperationalError | InterfaceError):
        return in_plain_words(HTTPStatus.SERVICE_UNAVAILABLE, "The hub cannot reach its database.")
    return in_plain_words(HTTPStatus.INTERNAL_SERVER_ERROR, "The hub has failed at this. Its log says why.")
