import pytest
from django.core.management import call_command
from django.db import connection, migrations
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder

from edgephm.config.hub import HubSettings
from edgephm.errors import InputError
from edgephm.hub import models, project
from edgephm.hub.migrations._operations import add_quantity
from edgephm.reading import QUANTITY


def test_the_migrations_make_what_the_models_say(hub):
    assert connection.vendor == ("postgresql" if hub.database else "sqlite")
    assert project.pending_migrations() == 0
    call_command("makemigrations", check=True, dry_run=True, skip_checks=True)


def test_one_operation_adds_a_quantity_to_the_table_and_the_view(hub, monkeypatch):
    def columns():
        with connection.cursor() as cursor:
            cursor.execute("SELECT * FROM edgephm_readings")
            return [column[0] for column in cursor.description]

    for day, width in ((5, 3600), (5, 86400), (6, 86400)):
        models.Rollup.objects.create(history_id=1, width=width, day=day, points=b"")
    models.ChangedDay.objects.create(history_id=1, day=6)
    before, state = columns(), MigrationLoader(connection).project_state()
    monkeypatch.setitem(QUANTITY, "methanol", QUANTITY["furfural"])
    migration = migrations.Migration("methanol", "hub")
    migration.operations = add_quantity("methanol")
    with connection.schema_editor() as editor:
        migration.apply(state, editor)
    assert columns() == [*before, "methanol"]
    assert sorted(models.ChangedDay.objects.values_list("day", flat=True)) == [5, 6]
    assert not models.Rollup.objects.exists()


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
