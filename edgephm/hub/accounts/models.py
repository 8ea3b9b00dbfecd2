"""People, API tokens, and the key that signs sessions."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import ClassVar, Final, Self

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.core.validators import RegexValidator
from django.db import models
from django.utils import timezone
from django.utils.crypto import salted_hmac

_PLAIN_NAME: Final = RegexValidator(r"^\w[\w.@+-]*\Z", "A name is letters, digits and . @ + - _, with no spaces.")
_USE_NOTED_EVERY: Final = timedelta(minutes=10)


class Role(models.TextChoices):
    """Each may do all that those before it may."""

    VIEWER = "viewer"
    OPERATOR = "operator"
    ADMINISTRATOR = "administrator"


class Users(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username=User.normalize_username(username or ""))


class User(AbstractBaseUser):
    username = models.CharField("name", max_length=64, unique=True, validators=[_PLAIN_NAME])
    role = models.CharField(max_length=16, choices=Role, default=Role.VIEWER)
    is_active = models.BooleanField(default=True)
    times_disabled = models.PositiveIntegerField(default=0)

    objects: ClassVar[Users] = Users()
    USERNAME_FIELD = "username"

    @classmethod
    def normalize_username(cls, username: str) -> str:
        return super().normalize_username(username).lower()

    def has_role(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    def set_active(self, is_active: bool) -> None:
        self.times_disabled += self.is_active and not is_active
        self.is_active = is_active

    def get_session_auth_hash(self) -> str:
        """Sessions end with the password, and do not come back to life when an account is enabled again."""
        return salted_hmac(__name__, f"{self.password} {self.times_disabled}", algorithm="sha256").hexdigest()


class Token(models.Model):
    """Read-only access to the API and metrics. Only its digest is kept."""

    name = models.CharField(max_length=64, validators=[_PLAIN_NAME])
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now)
    last_used = models.DateTimeField(null=True, blank=True)

    @classmethod
    def issue(cls, name: str) -> str:
        secret = f"edgephm_{secrets.token_urlsafe(32)}"
        cls.objects.create(name=name, digest=_digest(secret))
        return secret

    @classmethod
    def presented(cls, secret: str, now: datetime) -> Self | None:
        token = cls.objects.filter(digest=_digest(secret)).first()
        if token and not (token.last_used and now - token.last_used < _USE_NOTED_EVERY):
            cls.objects.filter(pk=token.pk).update(last_used=now)
        return token


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class SigningKey(models.Model):
    """Kept with the sessions that it signs, so that processes on several machines share nothing but the database."""

    key = models.CharField(max_length=100)

    @classmethod
    def shared(cls) -> str:
        return cls.objects.get_or_create(pk=1, defaults={"key": secrets.token_urlsafe(50)})[0].key
