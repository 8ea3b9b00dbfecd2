"""Django's settings, as far as they are the same for every hub. `project` adds those that come from the hub's file.

After changing a model: `django-admin makemigrations --settings edgephm.hub.settings`.
"""

import secrets
from typing import Any

from edgephm.config.hub import HubSettings

HUB = HubSettings()
SECRET_KEY = secrets.token_urlsafe()  # until the database gives the one that all processes share
DATABASES: dict[str, dict[str, Any]] = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "axes",
    "edgephm.hub",
    "edgephm.hub.accounts",
]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING_CONFIG = None

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
MIDDLEWARE = ["axes.middleware.AxesMiddleware"]
AXES_VERBOSE = False
