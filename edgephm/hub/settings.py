"""Django's settings, as far as they are the same for every hub. `project` adds those that come from the hub's file.

After changing a model: `django-admin makemigrations --settings edgephm.hub.settings`.
"""

import secrets
from datetime import timedelta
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
    "edgephm.hub.web",
]
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False
LOGGING_CONFIG = None

AUTH_USER_MODEL = "accounts.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator", "OPTIONS": {"min_length": 12}},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.NumericPasswordValidator"},
    {"NAME": "django.contrib.auth.password_validation.UserAttributeSimilarityValidator"},
]
SESSION_COOKIE_NAME = "edgephm_session"
SESSION_COOKIE_AGE = 7 * 24 * 3600
CSRF_COOKIE_NAME = "edgephm_csrf"
CSRF_COOKIE_HTTPONLY = True
CSRF_FAILURE_VIEW = "edgephm.hub.web.errors.forged"

# Guessing locks one name out from one address, so that nobody can lock out another person, or everybody.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_USERNAME_CALLABLE = "edgephm.hub.web.people.name_tried"
AXES_CLIENT_IP_CALLABLE = "edgephm.hub.web.guard.client_address"
AXES_LOCKOUT_CALLABLE = "edgephm.hub.web.errors.locked_out"
AXES_SENSITIVE_PARAMETERS: list[str] = []  # the log says who was locked out; the password is always masked
AXES_DISABLE_ACCESS_LOG = True
AXES_VERBOSE = False

ROOT_URLCONF = "edgephm.hub.web.urls"
ALLOWED_HOSTS = ["*"]  # `guard.HttpPolicy` checks the host, by the gateway's rule
APPEND_SLASH = False
DATA_UPLOAD_MAX_NUMBER_FILES = 1
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
MIDDLEWARE = [
    "edgephm.hub.web.guard.HttpPolicy",
    "django.middleware.gzip.GZipMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "edgephm.hub.web.guard.AccessControl",  # before anything that reads a body
    "django.middleware.csrf.CsrfViewMiddleware",
    "axes.middleware.AxesMiddleware",
]
