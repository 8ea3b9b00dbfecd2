"""People at the hub's pages, without a browser."""

import html
import re

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from edgephm.hub.accounts.models import User

PASSWORD = "a rather long phrase"
SAMPLES = """\
transformer,time,h2,ch4,c2h6,c2h4,c2h2,co,co2
Arcing,2024-03-14,12,8,4,5,<0.5,300,2500
Arcing,2025-03-14,14,9,4,5,<0.5,310,2600
Arcing,2026-03-14,310,95,14,140,180,320,2650
Sound,2025-03-15,10,7,5,4,<0.5,280,2400
Sound,2026-03-15,11,7,5,4,<0.5,285,2450
"""
ARCING, SOUND = "/transformers/hub/Arcing", "/transformers/hub/Sound"


def add_user(name, role):
    user = User(username=name, role=role)
    user.set_password(PASSWORD)
    user.save()
    return user


def words(response):
    """What a page says."""
    body = re.sub(r"(?s)<(style|script).*?</\1>", "", response.getvalue().decode())
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


class Visitor(Client):
    def __init__(self, **environ):
        super().__init__(**{"HTTP_HOST": "127.0.0.1", "HTTP_ACCEPT": "text/html"} | environ)

    @classmethod
    def of_role(cls, role):
        (visitor := cls()).sign_in(add_user(role, role).username)
        return visitor

    def sign_in(self, name, password=PASSWORD, **options):
        return self.post("/sign-in", {"username": name, "password": password}, **options)

    @property
    def is_in(self):
        return self.get("/account").status_code == 200

    def read(self, address, **query):
        response = self.get(address, query)
        assert response.status_code == 200, words(response)
        return words(response)

    def submit(self, address, **fields):
        """Return what the page that follows says."""
        return words(self.post(address, fields, follow=True))

    def upload(self, content, name="samples.csv"):
        """Return the address of the preview."""
        return self.post("/upload", {"file": SimpleUploadedFile(name, content.encode())})["Location"]

    def enter(self, content=SAMPLES):
        return self.submit(self.upload(content))

    def api(self, path, **query):
        return self.get(f"/api/v1/{path}", query).json()
