"""The hub's commands, as an administrator runs them."""

import contextlib
import http.client
import io
import ssl
import sys

import pytest
from typer.testing import CliRunner

from edgephm.cli.hub import app, options
from edgephm.errors import InputError
from edgephm.hub import backup, project
from edgephm.hub.accounts.models import Token, User
from tests.hub.web.visiting import PASSWORD, Visitor, add_user
from tests.support.command import edgephm
from tests.support.hub import Hub
from tests.support.waiting import wait_for


@pytest.fixture
def command(sqlite_hub, monkeypatch):
    """Runs `edgephm hub ...` in this process, where Django is set up already."""
    monkeypatch.setattr(project, "configure", lambda _: None)

    def run(*arguments, typed=None):
        return CliRunner().invoke(app, [*arguments, "-c", sqlite_hub.config], typed, catch_exceptions=False).stdout

    return run


def test_accounts_and_tokens_are_managed_from_the_command_line(command):
    for typed, cause in (("", "is empty"), ("password1234", "too common")):
        with pytest.raises(InputError, match=cause):
            command("user", "add", "ana", typed=typed)
    command("user", "add", "Ana", typed=f"{PASSWORD}\n")
    (visitor := Visitor()).sign_in("ana")
    command("user", "role", "ana", "operator")
    assert visitor.get("/upload").status_code == 200
    command("user", "password", "ana", typed="another long phrase\n")
    assert not visitor.is_in
    command("user", "disable", "ana")
    assert command("user", "list").split() == ["ana", "operator", "disabled"]
    command("user", "enable", "ana")
    assert visitor.sign_in("ana", "another long phrase").status_code == 302
    with pytest.raises(InputError, match="did you mean ana"):
        command("user", "disable", "anna")

    secret = command("token", "grafana").strip()
    assert secret not in str(Token.objects.values().get())
    assert command("token", "--list").startswith("grafana")
    command("token", "grafana", "--revoke")
    assert Visitor(HTTP_AUTHORIZATION=f"Bearer {secret}").get("/metrics").status_code == 401


def test_the_only_administrator_stays_one(command):
    for name in ("ana", "ben"):
        command("user", "add", name, "--role", "administrator", "--no-password")
    command("user", "disable", "ben")
    for change in (("disable", "ana"), ("role", "ana", "operator")):
        with pytest.raises(InputError, match="only administrator"):
            command("user", *change)
    command("user", "enable", "ben")
    command("user", "role", "ana", "operator")
    assert "ana operator" in " ".join(command("user", "list").split())


def test_check_reads_the_files_and_report_writes_one(command, sqlite_hub, tmp_path):
    command("report", "-o", tmp_path / "week.html")
    assert "Weekly fleet report" in (tmp_path / "week.html").read_text()
    for toml, cause in (
        ('[web]\ncert_file = "absent.pem"', "web.cert_file: cannot use"),
        ('[web]\nproxies = ["127.0.0.1"]\nsso.password_file = "absent"', "cannot read the password"),
        ('[web]\nsso.password = "x"', "needs the address of the proxy"),
        ('database = "mysql://db/fleet"', "postgresql://"),
        ('database = "postgresql://db"', "name of a database"),
    ):
        sqlite_hub.config.write_text(toml)
        with pytest.raises(InputError, match=cause):
            command("check")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr(options, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'edgephm\[hub\]'"):
        options.require_extra()


def test_the_gateways_commands_import_nothing_of_the_hub():
    imported = edgephm("--help", env={"PYTHONPROFILEIMPORTTIME": "1", "PYTHONPATH": ":".join(sys.path)}).stderr
    assert "edgephm.cli.hub" in imported
    assert "django" not in imported


def test_a_backup_restores_histories_and_accounts_but_no_session(hub, tmp_path, request):
    (operator := Visitor.of_role("operator")).enter()
    readings = operator.api("transformers/hub/Arcing/readings")
    backup.back_up(hub.settings, copy := tmp_path / "copy")
    with pytest.raises(InputError, match="overwrites nothing"):
        backup.back_up(hub.settings, copy)
    add_user("later", "viewer")
    if hub.database:
        with pytest.raises(InputError, match="empty database"):
            backup.restore(hub.settings, copy)
        hub.database = request.getfixturevalue("postgres").create("restored")
    hub.configure()
    (junk := tmp_path / "junk").write_text("no database")
    with pytest.raises(InputError):
        backup.restore(hub.settings, junk)
    replaced = backup.restore(hub.settings, copy)
    assert hub.database or replaced.exists()
    assert not operator.is_in
    operator.sign_in("operator")
    assert operator.api("transformers/hub/Arcing/readings") == readings
    assert not User.objects.filter(username="later").exists()


def test_processes_that_start_together_migrate_once_and_serve_over_tls(postgres, start_hub, tmp_path, pki):
    tls = f'cert_file = "{pki}/broker.pem"\nkey_file = "{pki}/broker.key"\nmax_upload_mb = 1\n'
    with contextlib.closing(Hub(tmp_path, postgres.create("unmigrated"))) as hub:
        ingest = start_hub(hub, only="ingest", waits=False)
        web = start_hub(hub, web=tls, only="web")
        secret = edgephm("hub", "token", "test", "-c", web.config).stdout.strip()
    context = ssl.create_default_context(cafile=pki / "ca.pem")
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    with contextlib.closing(http.client.HTTPSConnection("127.0.0.1", web.port, context=context)) as client:

        def ask(*request, **options):
            client.request(*request, **options)
            return (answer := client.getresponse()).status, answer.read()

        assert ask("POST", "/upload", bytes(3_000_000))[0] == 302
        assert ask("HEAD", "/sign-in") == (200, b"")
        assert ask("GET", "/healthz") == (200, b"ok\n")
        asked = ask("GET", "/api/v1/transformers", headers={"Authorization": f"Bearer {secret}"})
        assert asked == (200, b'{"items":[],"count":0}')
        assert ask("POST", "/sign-in", io.BytesIO(), headers={"Transfer-Encoding": "chunked"})[0] == 413
    for process in (ingest, web):
        wait_for(lambda process=process: "WATCHDOG=1" in process.notifications)
        process.stop()
        assert "Traceback" not in process.log
