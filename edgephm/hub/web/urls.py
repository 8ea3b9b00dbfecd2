"""Every address, and who may use it. One that names no `access` needs a signed-in viewer."""

from django.urls import path

from edgephm.hub.accounts.models import Role
from edgephm.hub.web import actions, api, errors, fleet, laboratory, metrics, people, transformer
from edgephm.hub.web.guard import Permission

_ANYBODY = {"access": Permission(role=None)}
_PROGRAMS = {"access": Permission(takes_tokens=True)}
_OPERATORS = {"access": Permission(Role.OPERATOR)}
_ADMINISTRATORS = {"access": Permission(Role.ADMINISTRATOR)}
_TRANSFORMER = "transformers/<gateway>/<name>"

urlpatterns = [
    path("sign-in", people.sign_in, _ANYBODY, name="sign-in"),
    path("healthz", metrics.health, _ANYBODY),
    path("metrics", metrics.metrics, _PROGRAMS),
    path("api/v1/", api.api.urls, _PROGRAMS),
    path("", fleet.ranking, name="fleet"),
    path("fleet.csv", fleet.export, name="export"),
    path("changes", fleet.changes, name="changes"),
    path("report", fleet.report, name="report"),
    path("gateways", fleet.gateways, name="gateways"),
    path(_TRANSFORMER, transformer.overview),
    path(f"{_TRANSFORMER}/sisters", transformer.sisters),
    path("account", people.own_account, name="account"),
    path("sign-out", people.sign_out, name="sign-out"),
    path(f"{_TRANSFORMER}/describe", laboratory.describe, _OPERATORS),
    path(f"{_TRANSFORMER}/<action>", actions.act, _OPERATORS),
    path("upload", laboratory.upload, {"access": Permission(Role.OPERATOR, takes_files=True)}, name="upload"),
    path("upload/<uuid:key>", laboratory.preview, _OPERATORS, name="preview"),
    path("people", people.accounts, _ADMINISTRATORS, name="accounts"),
    path("people/<int:number>", people.account, _ADMINISTRATORS, name="edit-account"),
    path("tokens", people.tokens, _ADMINISTRATORS, name="tokens"),
    path("tokens/<int:number>/revoke", people.revoke, _ADMINISTRATORS, name="revoke"),
]
handler400, handler404, handler500 = errors.malformed, errors.not_found, errors.failed
