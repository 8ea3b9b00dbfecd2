"""A test that asks for `hub` runs twice: on SQLite and on PostgreSQL. Each has a copy of a migrated, empty database."""

import contextlib
import shutil
import uuid

import pytest

from edgephm.hub import project
from tests.support.hub import Hub, HubProcess
from tests.support.postgres import Postgres


def _migrated(folder, database=None):
    with contextlib.closing(Hub(folder, database)) as template:
        project.prepare_database()
    return template


@pytest.fixture(scope="session")
def sqlite_template(tmp_path_factory):
    return _migrated(tmp_path_factory.mktemp("template")).settings.state_dir


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with contextlib.closing(Postgres("shared_buffers=32MB")) as server:
        server.start()
        _migrated(tmp_path_factory.mktemp("template"), server.create("migrated"))
        yield server


@pytest.fixture
def sqlite_hub(tmp_path, sqlite_template):
    shutil.copytree(sqlite_template, tmp_path / "hub")
    with contextlib.closing(Hub(tmp_path)) as hub:
        yield hub


@pytest.fixture
def postgres_hub(tmp_path, postgres):
    name = f"test_{uuid.uuid4().hex}"
    with contextlib.closing(Hub(tmp_path, postgres.create(name, "migrated"))) as hub:
        yield hub
    postgres.drop(name)


@pytest.fixture(params=["sqlite", "postgres"])
def hub(request):
    return request.getfixturevalue(f"{request.param}_hub")


@pytest.fixture
def start_hub(tmp_path_factory):
    """Runs the real `edgephm hub run` on the database of a `hub`, with further TOML and further keys of `[web]`."""
    processes = []

    def start(hub, toml="", web="", only=None, waits=True):
        processes.append(process := HubProcess(tmp_path_factory.mktemp("process"), hub, toml, web, only))
        process.start() if waits else process.spawn()
        return process

    yield start
    for process in processes:
        process.close()
        print(process.log)
