"""Files that wait between their preview and their import."""

import uuid
from datetime import datetime, timedelta
from typing import Final

from django.conf import settings
from django.db import models
from django.utils import timezone

_KEPT_FOR: Final = timedelta(days=1)


class Upload(models.Model):
    """It is in the database because the next request may reach another process."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, on_delete=models.CASCADE)
    name = models.CharField(max_length=255)
    content = models.BinaryField()  # compressed, since PostgreSQL's driver holds several copies of it in hexadecimal
    created = models.DateTimeField(default=timezone.now)

    @classmethod
    def drop_abandoned(cls, now: datetime) -> None:
        cls.objects.filter(created__lt=now - _KEPT_FOR).delete()
