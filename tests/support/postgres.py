"""Debian's PostgreSQL, on a free loopback port."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg

from tests.support.ports import free_port
from tests.support.waiting import wait_for


def program(name):
    versions = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return versions[-1] if versions else name


class Postgres:
    """Unless `durable`, it survives being killed but not a power cut, and is much quicker for it."""

    def __init__(self, *options, durable=False):
        self.port = free_port()
        self.options = [*options, *([] if durable else ["fsync=off", "full_page_writes=off"])]
        self.process = None
        # It refuses to run as root, and its own user cannot enter root's temporary folders.
        self.folder = Path(tempfile.mkdtemp(prefix="edgephm-postgres-"))
        self.owner = {"user": "postgres", "group": "postgres", "extra_groups": []} if os.geteuid() == 0 else {}
        if self.owner:
            shutil.chown(self.folder, "postgres", "postgres")
        initdb = [program("initdb"), "-D", "data", "-U", "edgephm", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"]
        subprocess.run(initdb, cwd=self.folder, check=True, capture_output=True, **self.owner)

    def url(self, database):
        return f"postgresql://edgephm@127.0.0.1:{self.port}/{database}"

    def execute(self, statement):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(statement)

    def create(self, database, template="template1"):
        self.execute(f"CREATE DATABASE {database} TEMPLATE {template}")
        return self.url(database)

    def drop(self, database):
        self.execute(f"DROP DATABASE {database} WITH (FORCE)")

    def start(self):
        options = ["listen_addresses=127.0.0.1", f"port={self.port}", "unix_socket_directories=", *self.options]
        command = [program("postgres"), "-D", "data", *(f"--{option}" for option in options)]
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, **self.owner)
        wait_for(self._answers, "PostgreSQL")

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        try:
            self.execute("SELECT 1")
        except psycopg.OperationalError:
            return False
        return True

    def stop(self):
        """As in a crash: no checkpoint, and recovery at the next start."""
        if self.process:
            self.process.send_signal(signal.SIGQUIT)
            self.process.wait()
            self.process = None

    def close(self):
        self.stop()
        shutil.rmtree(self.folder)
