"""A hub in this process. Django is set up once, on import, and then pointed at one database after another."""

import contextlib
from pathlib import Path

from django.conf import settings
from django.contrib.auth.hashers import PBKDF2PasswordHasher
from django.db import connections
from django.test.utils import override_settings

from edgephm.config.hub import HubSettings
from edgephm.config.section import load
from edgephm.hub import project
from tests.support.daemon import Daemon
from tests.support.ports import free_port

if not settings.configured:
    project.configure(HubSettings())


class QuickHasher(PBKDF2PasswordHasher):
    iterations = 1


class Hub:
    """`config` is its file, for commands in other processes. What is written through the models is committed."""

    def __init__(self, folder, database=None):
        self.config = folder / "hub.toml"
        self.database = database
        self._overrides = contextlib.ExitStack()
        self.configure()

    def configure(self, toml=""):
        """Rewrite the file, with these lines after `state_dir` and `database`, and take it up in this process."""
        database = f'database = "{self.database}"\n' if self.database else ""
        self.config.write_text(f'state_dir = "hub"\n{database}{toml}')
        self.settings = load(HubSettings, self.config)
        self.close()
        own = project.django_settings(self.settings)
        connections.settings = connections.configure_settings(own.pop("DATABASES"))
        self._overrides.enter_context(override_settings(**own, PASSWORD_HASHERS=[f"{__name__}.QuickHasher"]))

    def close(self):
        for connection in connections.all(initialized_only=True):
            connection.close()
            del connections[connection.alias]
        self._overrides.close()


class HubProcess(Daemon):
    """`edgephm hub run`, with a stand-in for systemd's notify socket."""

    def __init__(self, folder, hub, toml="", web="", only=None, **options):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.arguments = ["hub", "run", *(["--only", only] if only else [])]
        own = f'state_dir = "{hub.settings.state_dir}"\n' + (f'database = "{hub.database}"\n' if hub.database else "")
        super().__init__(folder, f'{own}{toml}\n[web]\nlisten = "127.0.0.1:{self.port}"\n{web}', **options)

    def configure(self, toml):
        self.config.write_text(toml)

    @property
    def peak_mib(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024
