"""What a server sends, whatever kind of server it is."""

from collections.abc import Iterator
from http import HTTPStatus
from typing import Final, NamedTuple
from urllib.parse import quote

HTML: Final = "text/html; charset=utf-8"
PLAIN: Final = "text/plain; charset=utf-8"
CSV: Final = "text/csv; charset=utf-8"
JSON: Final = "application/json"


class BadQueryError(Exception):
    """The address asks for something that cannot be given. The message is for the reader."""


class Reply(NamedTuple):
    body: bytes | Iterator[bytes]  # a stream reads the history as it is sent
    content_type: str
    file_name: str | None = None  # of a download
    status: HTTPStatus = HTTPStatus.OK

    @property
    def headers(self) -> list[tuple[str, str]]:
        headers = [("Content-Type", self.content_type)]
        if self.file_name:
            headers.append(("Content-Disposition", f"attachment; filename*=UTF-8''{quote(self.file_name, safe='')}"))
        return headers


def in_words(status: HTTPStatus, words: str) -> Reply:
    return Reply(f"{words}\n".encode(), PLAIN, status=status)
