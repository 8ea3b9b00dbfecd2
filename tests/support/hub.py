"""A hub in this process. Django is set up once, on import, and then pointed at one database after another."""

import contextlib

from django.conf import settings
from django.db import connections
from django.test.utils import override_settings

from edgephm.config.hub import HubSettings
from edgephm.config.section import load
from edgephm.hub import project

if not settings.configured:
    project.configure(HubSettings())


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
        quick = ["django.contrib.auth.hashers.MD5PasswordHasher", *settings.PASSWORD_HASHERS]
        self._overrides.enter_context(override_settings(**own, PASSWORD_HASHERS=quick))

    def close(self):
        for connection in connections.all(initialized_only=True):
            connection.close()
            del connections[connection.alias]
        self._overrides.close()
