"""The gateway's pages, in the hub's frame and as Django's responses."""

from datetime import tzinfo
from functools import cache, partial
from http import HTTPStatus
from pathlib import Path
from typing import Any, Final
from urllib.parse import quote

from django.contrib.messages import get_messages
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse
from django.middleware.csrf import get_token
from django.urls import reverse
from django.utils import timezone

from edgephm.hub.accounts.models import Role, User
from edgephm.hub.project import current
from edgephm.outputs.web.assets import content_policy
from edgephm.outputs.web.pages import Pages
from edgephm.outputs.web.replies import Reply
from edgephm.records.summary import Summary

_HERE: Final = Path(__file__).parent
STYLE: Final = (_HERE / "hub.css").read_text(encoding="utf-8")
POLICY: Final = content_policy("'self'", STYLE)


def link(summary: Summary) -> str:
    return f"/transformers/{quote(summary.gateway, safe='')}/{quote(summary.transformer, safe='')}"


@cache
def _pages_in(zone: tzinfo) -> Pages:
    return Pages(zone, link, [_HERE / "templates"])


def pages() -> Pages:
    return _pages_in(current().zone)


def person(request: HttpRequest) -> User:
    """Whom the guard let in."""
    assert isinstance(request.user, User)
    return request.user


def surroundings(request: HttpRequest) -> dict[str, Any]:
    """What the frame needs."""
    user = request.user if isinstance(request.user, User) else None
    return {
        "user": user,
        "may_act": user and user.has_role(Role.OPERATOR),
        "may_manage": user and user.has_role(Role.ADMINISTRATOR),
        "path": request.path,
        "now": timezone.now(),
        "messages": get_messages(request),
        "csrf_token": partial(get_token, request),
        "url": reverse,
        "with_query": partial(_with_query, request),
        "hub_name": current().gateway,
        "hub_style": STYLE,
    }


def _with_query(request: HttpRequest, **changes: object) -> str:
    """This page's query, with changes. What is empty is left out."""
    query = request.GET.copy()
    for name, value in (request.GET.dict() | changes).items():
        if value:
            query[name] = str(value)
        else:
            query.pop(name, None)
    return f"?{query.urlencode()}"


def page(request: HttpRequest, template: str, status: HTTPStatus = HTTPStatus.OK, **context: object) -> HttpResponse:
    return HttpResponse(pages().render(template, **surroundings(request) | context), status=status)


def respond(reply: Reply) -> HttpResponseBase:
    kind = HttpResponse if isinstance(reply.body, bytes) else StreamingHttpResponse
    return kind(reply.body, status=reply.status, headers=dict(reply.headers))
