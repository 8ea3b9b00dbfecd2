"""What every request passes. A view needs a signed-in viewer unless `urls` gives it another `Permission`."""

import hmac
import ipaddress
from collections.abc import Callable
from http import HTTPStatus
from typing import Any, Final, NamedTuple
from urllib.parse import urlencode

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.urls import reverse
from django.utils import timezone

from edgephm.config.network import is_loopback
from edgephm.hub.accounts.models import Role, Token, User
from edgephm.hub.project import current
from edgephm.hub.web.errors import in_plain_words, refusal
from edgephm.hub.web.rendering import POLICY
from edgephm.outputs.web.server import lift_deadline
from edgephm.outputs.web.site import knows_host

MEGABYTE: Final = 1_000_000
_LARGEST_FORM: Final = 100_000
_HEADERS: Final = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # with none, a browser hides the origin of a form from the check on forgery
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_Next = Callable[[HttpRequest], HttpResponseBase]


class Permission(NamedTuple):
    role: Role | None = Role.VIEWER  # None for what anybody may ask
    takes_tokens: bool = False
    takes_files: bool = False


def client_address(request: HttpRequest) -> str:
    """Each proxy appends whom it heard from. Whatever comes before the first stranger is that stranger's word."""
    address: str = request.META["REMOTE_ADDR"]
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    while forwarded and _is_proxy(address):
        try:
            address = str(ipaddress.ip_address(forwarded.pop().strip()))
        except ValueError:
            break
    return address


def _is_proxy(address: str) -> bool:
    known = ipaddress.ip_address(address)
    known = getattr(known, "ipv4_mapped", None) or known
    return any(known in network for network in current().web.proxies)


class HttpPolicy:
    """Refuses what should not have come at all, and gives every answer its headers."""

    def __init__(self, get_response: _Next) -> None:
        self._next = get_response

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if _is_proxy(request.META["REMOTE_ADDR"]) and "X-Forwarded-For" in request.headers:
            is_secure = request.headers.get("X-Forwarded-Proto") == "https"
        else:
            is_secure = bool(current().web.cert_file)
        request.META["wsgi.url_scheme"] = "https" if is_secure else "http"
        response = self._refusal(request) or self._next(request)
        while request.read(1 << 16):  # or Cheroot would hold the rest in memory
            pass
        for name, value in _HEADERS.items():
            response.headers[name] = value
        for cookie in response.cookies.values():
            cookie["secure"] = is_secure
        if isinstance(response, HttpResponse):
            response.headers["Content-Length"] = len(response.content)
        if request.method == "HEAD":  # Django leaves it to the server to drop the body, and Cheroot does not
            return HttpResponse(status=response.status_code, headers=response.headers)
        return response

    def _refusal(self, request: HttpRequest) -> HttpResponseBase | None:
        if "Transfer-Encoding" in request.headers:  # after this status, Cheroot hangs up rather than read on
            return in_plain_words(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "A request with a body must state its length.")
        if not knows_host(current().web, request.headers.get("Host", "")):
            return in_plain_words(HTTPStatus.BAD_REQUEST, "This host name is not among web.hosts in the configuration.")
        if not (request.is_secure() or is_loopback(client_address(request))):
            words = "Beyond its own machine the hub needs HTTPS, and a proxy must say so in X-Forwarded-Proto."
            return in_plain_words(HTTPStatus.FORBIDDEN, words)
        return None


class AccessControl:
    """Decides who is asking, and whether they may. Nothing is cached, so access ends as soon as it is taken away."""

    def __init__(self, get_response: _Next) -> None:
        self._next = get_response
        self._sign_on = current().web.sso
        self._proxys_secret = (self._sign_on and self._sign_on.read_password()) or ""

    def __call__(self, request: HttpRequest) -> HttpResponseBase:
        if name := self._vouched_for(request):
            if not (user := self._account(name)):
                words = f"{name[:64]} has no account on this hub, or it is disabled. Ask an administrator."
                return in_plain_words(HTTPStatus.FORBIDDEN, words)
            request.user = user
            request.META["edgephm.by_proxy"] = True
        return self._next(request)

    def process_view(
        self, request: HttpRequest, view: object, arguments: object, keywords: dict[str, Any]
    ) -> HttpResponseBase | None:
        access: Permission = keywords.pop("access", Permission())
        if access.role:
            if refused := _refuse_anonymous(request, access) or _refuse_lower_role(request, access.role):
                return refused
            lift_deadline()
        return _refuse_body(request, access)

    def _vouched_for(self, request: HttpRequest) -> str | None:
        if not (self._sign_on and _is_proxy(request.META["REMOTE_ADDR"])):
            return None
        given = request.headers.get("Edgephm-Proxy", "").encode("latin-1")
        if not hmac.compare_digest(given, self._proxys_secret.encode()):
            return None
        return request.headers.get(self._sign_on.header, "").encode("latin-1").decode(errors="replace")

    def _account(self, name: str) -> User | None:
        assert self._sign_on
        try:
            name = User._meta.get_field("username").clean(User.normalize_username(name), None)
        except ValidationError:
            return None
        if self._sign_on.new_users:
            unusable = "!"
            User.objects.get_or_create(username=name, defaults={"role": self._sign_on.new_users, "password": unusable})
        return User.objects.filter(username=name, is_active=True).first()


def _refuse_anonymous(request: HttpRequest, access: Permission) -> HttpResponseBase | None:
    if request.user.is_authenticated:
        return None
    if not access.takes_tokens:
        asked = {"next": request.get_full_path()} if request.method == "GET" and request.path != "/" else {}
        return HttpResponseRedirect(reverse("sign-in") + (f"?{urlencode(asked)}" if asked else ""))
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer" and Token.presented(secret.strip(), timezone.now()):
        return None
    words = "Send `Authorization: Bearer TOKEN`, with a token from `edgephm hub token NAME`."
    response = refusal(request, HTTPStatus.UNAUTHORIZED, words)
    response.headers["WWW-Authenticate"] = 'Bearer realm="edgephm"'
    return response


def _refuse_lower_role(request: HttpRequest, role: Role) -> HttpResponseBase | None:
    if role == Role.VIEWER or (isinstance(request.user, User) and request.user.has_role(role)):
        return None
    return refusal(request, HTTPStatus.FORBIDDEN, f"This needs the role of {role}. An administrator can give you it.")


def _refuse_body(request: HttpRequest, access: Permission) -> HttpResponseBase | None:
    length, limit = request.headers.get("Content-Length", ""), current().web.max_upload_mb
    if length.isdecimal() and int(length) > _LARGEST_FORM + access.takes_files * limit * MEGABYTE:
        words = too_large() if access.takes_files else "That is more text than any form takes."
        return refusal(request, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, words)
    # PostgreSQL stores no NUL, so a wrong password that came with one would fail before it was counted.
    texts = [
        text for fields in (request.GET, request.POST) for name, given in fields.lists() for text in (name, *given)
    ]
    if any("\0" in text for text in (request.path, *texts, *request.headers.values())):
        return refusal(request, HTTPStatus.BAD_REQUEST, "Text cannot hold a NUL character.")
    return None


def too_large() -> str:
    return (
        f"The file is larger than the limit of {current().web.max_upload_mb} MB, so nothing was imported. "
        "Split it, or use `edgephm hub import` on the server."
    )
