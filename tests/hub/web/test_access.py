import re
from itertools import chain

import pytest
from django.conf import settings
from django.db import OperationalError
from django.urls import resolve

from edgephm.config.hub import HubSettings
from edgephm.config.section import load
from edgephm.errors import InputError
from edgephm.hub.accounts.models import Role, Token, User
from edgephm.hub.data import queries
from edgephm.hub.web import api, urls
from edgephm.hub.web.forms import FORMS
from tests.hub.web.visiting import ARCING, PASSWORD, SAMPLES, Visitor, add_user, words

FOR_PROGRAMS = ["/metrics", "/api/v1/openapi.json", "/api/v1/gateways", "/api/v1/transformers"]
FOR_PROGRAMS += [f"/api/v1{ARCING}{tail}" for tail in ("", "/readings", "/events", "/logbook")]
FOR_VIEWERS = ["/", "/fleet.csv", "/changes", "/report", "/gateways", "/account", ARCING, f"{ARCING}/sisters"]
FOR_VIEWERS += [f"{ARCING}?format={kind}" for kind in ("json", "csv", "sparkline")]
FOR_OPERATORS = ["/upload", *(f"{ARCING}/{action}" for action in (*FORMS, "describe"))]
FOR_ADMINISTRATORS = ["/people", "/people/1", "/tokens"]
PROXIED = '[web]\nproxies = ["127.0.0.1"]\n'
THROUGH_PROXY = {"HTTP_X_FORWARDED_PROTO": "https", "HTTP_X_FORWARDED_FOR": "192.0.2.7"}


def test_each_role_against_each_page_and_action(hub):
    operator = Visitor.of_role("operator")
    operator.enter()
    preview, secret = operator.upload(SAMPLES), Token.issue("grafana")
    visitors = {
        "stranger": Visitor(),
        "token": Visitor(HTTP_AUTHORIZATION=f"Bearer {secret}"),
        "viewer": Visitor.of_role("viewer"),
        "operator": operator,
        "administrator": Visitor.of_role("administrator"),
    }
    revoke = f"/tokens/{Token.objects.create(name='other', digest='-').pk}/revoke"
    least_rank = {"token": FOR_PROGRAMS, "viewer": FOR_VIEWERS, "operator": FOR_OPERATORS}
    least_rank["administrator"] = [*FOR_ADMINISTRATORS, revoke]
    ranks = list(visitors)
    for least, addresses in least_rank.items():
        for address in addresses:
            for who, visitor in visitors.items():
                asked = [visitor.post(address)] if address == revoke else [visitor.get(address), visitor.post(address)]
                if ranks.index(who) >= ranks.index(least):
                    assert asked[0].status_code == (302 if address == revoke else 200), (who, address)
                    continue
                refusal = 401 if least == "token" else 403 if who in Role.values else 302
                assert {each.status_code for each in asked} == {refusal}, (who, address)
                assert all(each["Location"].startswith("/sign-in") for each in asked if refusal == 302)
    assert visitors["viewer"].post(preview).status_code == 403
    visitors["administrator"].post(preview)  # an upload is its owner's alone, so it is still waiting
    assert "has no new reading" in operator.submit(preview)

    tried = {resolve(each.partition("?")[0]).route for each in chain([preview], *least_rank.values())}
    assert {str(each.pattern) for each in urls.urlpatterns} - tried == {"sign-in", "sign-out", "healthz", "api/v1/"}
    assert len(api.api.get_openapi_schema()["paths"]) == len(FOR_PROGRAMS) - 2


def test_a_viewer_is_offered_no_action_and_a_refused_one_changes_nothing(sqlite_hub):
    Visitor.of_role("operator").enter()
    viewer = Visitor.of_role("viewer")
    assert "<form" not in viewer.get(ARCING).text
    assert "needs the role of operator" in viewer.submit(f"{ARCING}/note", note="Unwanted")
    assert "Unwanted" not in viewer.read(ARCING)


def test_access_ends_at_once(hub):
    administrator, user = Visitor.of_role("administrator"), add_user("ana", "operator")

    def session(password=PASSWORD):
        (visitor := Visitor()).sign_in("Ana", password)
        assert visitor.is_in
        return visitor

    signed_out, copy = session(), Visitor()
    copy.cookies[settings.SESSION_COOKIE_NAME] = signed_out.cookies[settings.SESSION_COOKIE_NAME].value
    signed_out.post("/sign-out")
    assert not copy.is_in

    demoted = session()
    administrator.submit(f"/people/{user.pk}", role="viewer", is_active="on")
    assert demoted.get("/upload").status_code == 403

    disabled, dormant = session(), session()
    administrator.submit(f"/people/{user.pk}", role="viewer")
    assert not disabled.is_in
    assert "do not match" in words(Visitor().sign_in("ana"))
    administrator.submit(f"/people/{user.pk}", role="viewer", is_active="on")
    assert not dormant.is_in

    here, elsewhere, new = session(), session(), "another long phrase"
    here.submit("/account", old_password=PASSWORD, new_password1=new, new_password2=new)
    assert (here.is_in, elsewhere.is_in) == (True, False)

    program = Visitor(
        HTTP_AUTHORIZATION="Bearer " + re.search(r"edgephm_\S+", administrator.submit("/tokens", name="x"))[0]
    )
    assert program.get("/metrics").status_code == 200
    administrator.post(f"/tokens/{Token.objects.get().pk}/revoke")
    assert program.get("/metrics").status_code == 401


def test_there_is_no_account_until_one_is_made_and_no_weak_password(sqlite_hub):
    assert "There is no account yet" in Visitor().read("/sign-in")
    administrator = Visitor.of_role("administrator")
    assert "too short" in administrator.submit("/people", username="ana", role="viewer", new_password="x7!k")
    assert "already exists" in administrator.submit("/people", username="Administrator", role="viewer")
    administrator.submit("/people", username="ana", role="viewer")
    assert not User.objects.get(username="ana").has_usable_password()
    administrator.submit(f"/people/{User.objects.get(role='administrator').pk}", role="viewer")
    assert administrator.get("/people").status_code == 200


def test_guessing_locks_out_one_name_from_one_address(hub):
    hub.configure(PROXIED)
    administrator, user = Visitor.of_role("administrator"), add_user("ana", "viewer")
    add_user("ben", "viewer")
    assert Visitor().sign_in("ana", "wrong\0").status_code == 400
    for attempt, name in enumerate(["ana", "ANA", " ana", "Ana", "ａna"]):
        Visitor(**THROUGH_PROXY | {"HTTP_X_FORWARDED_FOR": f"198.51.100.{attempt}, 192.0.2.7"}).sign_in(name, "wrong")
    assert Visitor(**THROUGH_PROXY).sign_in("ana").status_code == 429
    assert Visitor(**THROUGH_PROXY).sign_in("ben").status_code == 302
    assert Visitor(**THROUGH_PROXY | {"HTTP_X_FORWARDED_FOR": "192.0.2.8"}).sign_in("ana").status_code == 302
    assert Visitor(**THROUGH_PROXY).sign_in("ana").status_code == 429
    assert "Locked out" in administrator.read("/people")
    administrator.submit(f"/people/{user.pk}", role="viewer", is_active="on")
    assert Visitor(**THROUGH_PROXY).sign_in("ana").status_code == 302


def test_tls_is_required_beyond_loopback(sqlite_hub):
    sqlite_hub.config.write_text('[web]\nlisten = "192.0.2.1:8443"')
    with pytest.raises(InputError, match="needs TLS"):
        load(HubSettings, sqlite_hub.config)
    sqlite_hub.configure(PROXIED)
    add_user("ana", "viewer")
    assert "needs HTTPS" in words(Visitor(HTTP_X_FORWARDED_FOR="192.0.2.7").sign_in("ana"))
    cookie = Visitor(**THROUGH_PROXY).sign_in("ana").cookies[settings.SESSION_COOKIE_NAME]
    assert (cookie["secure"], cookie["httponly"], cookie["samesite"]) == (True, True, "Lax")


def test_single_sign_on_is_opt_in_and_believes_only_the_proxy(sqlite_hub):
    add_user("ana", "operator")
    vouched = THROUGH_PROXY | {"HTTP_REMOTE_USER": "Ana", "HTTP_EDGEPHM_PROXY": "shared"}
    sqlite_hub.configure(PROXIED)
    assert not Visitor(**vouched).is_in
    sqlite_hub.configure(f'{PROXIED}[web.sso]\npassword = "shared"\n')
    assert Visitor(**vouched).get("/upload").status_code == 200
    for change in ({"HTTP_EDGEPHM_PROXY": "guess"}, {"REMOTE_ADDR": "127.0.0.2"}, {"HTTP_REMOTE_USER": "ben"}):
        assert not Visitor(**vouched | change).is_in
    sqlite_hub.configure(f'{PROXIED}[web.sso]\npassword = "shared"\nnew_users = "viewer"\n')
    newcomer = Visitor(**vouched | {"HTTP_REMOTE_USER": "ben"})
    assert (newcomer.is_in, newcomer.get("/upload").status_code) == (True, 403)
    User.objects.update(is_active=False)
    assert not newcomer.is_in


def test_forms_from_elsewhere_other_hosts_and_redirects_away_are_refused(sqlite_hub):
    operator = Visitor.of_role("operator")
    assert operator.get("/sign-in", {"next": "//example.net/"})["Location"] == "/"
    assert operator.get("/sign-in", {"next": "/changes"})["Location"] == "/changes"
    assert Visitor(HTTP_HOST="example.net").get("/sign-in").status_code == 400
    operator.handler.enforce_csrf_checks = True
    assert "came from another site" in operator.submit("/sign-out")
    policy = operator.get("/")["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'")
    assert not re.search(r"unsafe|http|\*", re.sub(r"'sha256-\S+", "", policy))


def test_a_database_that_is_away_is_said_to_be(sqlite_hub, monkeypatch):
    def away(*_):
        raise OperationalError

    viewer = Visitor.of_role("viewer")
    monkeypatch.setattr(queries, "tally", away)
    viewer.raise_request_exception = False
    assert (viewer.get("/").status_code, words(viewer.get("/"))) == (503, "The hub cannot reach its database.")
