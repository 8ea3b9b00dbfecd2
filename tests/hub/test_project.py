import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.recorder import MigrationRecorder

from edgephm.config.hub import HubSettings
from edgephm.errors import InputError
from edgephm.hub import project


def test_the_migrations_make_what_the_models_say(hub):
    assert connection.vendor == ("postgresql" if hub.database else "sqlite")
    assert project.pending_migrations() == 0
    call_command("makemigrations", check=True, dry_run=True, skip_checks=True)


def test_a_database_from_a_later_release_is_refused(hub):
    MigrationRecorder(connection).record_applied("accounts", "9999_later")
    with pytest.raises(InputError, match="later release"):
        project.prepare_database()


def test_only_the_service_can_read_its_database(sqlite_template):
    assert sqlite_template.stat().st_mode & 0o777 == 0o700
    assert (sqlite_template / "hub.db").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("url", "mode"),
    [
        ("postgresql://db.example.net/fleet", "verify-full"),
        ("postgresql://db.example.net/fleet?sslmode=require", "require"),
        ("postgresql://127.0.0.1/fleet", None),
        ("postgresql:///fleet", None),
    ],
)
def test_a_database_beyond_loopback_must_prove_its_name(url, mode):
    assert project.connection_parameters(HubSettings(database=url)).get("sslmode") == mode
