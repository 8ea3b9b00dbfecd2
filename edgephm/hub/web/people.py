"""Signing in and out, one's own password, and the administrator's pages."""

from collections.abc import Mapping
from typing import Any

from axes.models import AccessAttempt
from axes.utils import reset
from django.conf import settings
from django.contrib import auth, messages
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.utils import timezone
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.http import require_POST

from edgephm.hub.accounts.forms import AccountForm, TokenForm
from edgephm.hub.accounts.models import Token, User
from edgephm.hub.web.rendering import page, person


class _SignInForm(AuthenticationForm):
    error_messages = {"invalid_login": "That name and password do not match an account."}


def name_tried(request: HttpRequest, credentials: Mapping[str, Any] | None) -> str:
    """Wrong passwords count against a name however it is spelled."""
    return User.normalize_username(str((credentials or request.POST).get("username", "")).strip())


def posted(request: HttpRequest) -> Mapping[str, Any] | None:
    return request.POST if request.method == "POST" else None


def sign_in(request: HttpRequest) -> HttpResponse:
    form = _SignInForm(request, posted(request))
    if form.is_valid():
        auth.login(request, form.get_user())
    elif form.is_bound or not request.user.is_authenticated:
        return page(request, "sign_in.html", title="Sign in", form=form, is_first=not User.objects.exists())
    wanted = request.GET.get("next", "")
    return redirect(wanted if wanted.startswith("/") and url_has_allowed_host_and_scheme(wanted, None) else "/")


@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    auth.logout(request)
    return redirect("sign-in")


def own_account(request: HttpRequest) -> HttpResponse:
    form = PasswordChangeForm(person(request), posted(request))
    form.fields["new_password1"].help_text = AccountForm.base_fields["new_password"].help_text
    form.fields["new_password2"].help_text, form.fields["new_password2"].label = "", "New password again"
    del form.fields["old_password"].widget.attrs["autofocus"]
    if form.is_valid():
        auth.update_session_auth_hash(request, form.save())
        messages.success(request, "Your password is changed, and you are signed out everywhere else.")
        return redirect("account")
    return page(request, "account.html", title="Your account", form=form, by_proxy="edgephm.by_proxy" in request.META)


def accounts(request: HttpRequest) -> HttpResponse:
    form = AccountForm(posted(request))
    if form.is_valid():
        messages.success(request, f"Added {form.save().username}.")
        return redirect("accounts")
    recent = AccessAttempt.objects.filter(attempt_time__gt=timezone.now() - settings.AXES_COOLOFF_TIME)
    locked = set(
        recent.filter(failures_since_start__gte=settings.AXES_FAILURE_LIMIT).values_list("username", flat=True)
    )
    people = User.objects.order_by("-is_active", "username")
    return page(request, "accounts.html", title="People", form=form, people=people, locked=locked)


def account(request: HttpRequest, number: int) -> HttpResponse:
    """Saving it also ends a lock-out."""
    whose = get_object_or_404(User, pk=number)
    if whose == person(request):  # so there is always an administrator left
        return redirect("account")
    form = AccountForm(posted(request), instance=whose)
    if form.is_valid():
        whose.set_active("is_active" in request.POST)
        reset(username=form.save().username)
        messages.success(request, f"Saved the account of {whose.username}.")
        return redirect("accounts")
    return page(request, "edit_account.html", title=whose.username, form=form, whose=whose)


def tokens(request: HttpRequest) -> HttpResponse:
    form, secret = TokenForm(posted(request)), None
    if form.is_valid():
        form, secret = TokenForm(), Token.issue(form.cleaned_data["name"])
    listed = Token.objects.order_by("name", "created")
    return page(request, "tokens.html", title="Tokens", form=form, tokens=listed, secret=secret)


@require_POST
def revoke(request: HttpRequest, number: int) -> HttpResponse:
    token = get_object_or_404(Token, pk=number)
    token.delete()
    messages.success(request, f"Revoked {token.name}.")
    return redirect("tokens")
