#!/usr/bin/env python3
"""Posts the event on standard input to WEBHOOK_URL. For `edgephm watch --exec`, which tries again unless this exits 0.

The body is the event with one more field, `text`, for chat services. WEBHOOK_TOKEN, if set, is sent as a bearer token.
SSL_CERT_FILE names a private certificate authority.
"""

import html
import json
import os
import sys
import urllib.request
from http.client import HTTPException

from wording import read_call, required, tls_context

TIMEOUT = 20


class NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirected POST becomes a GET, which would report success for an alarm that nobody received."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post() -> None:
    call = read_call()
    text = html.escape(f"{call.subject}\n{call.body}", quote=False)  # chat services read <...> as links and mentions
    headers = {"Content-Type": "application/json"}
    if token := os.environ.get("WEBHOOK_TOKEN"):
        headers["Authorization"] = f"Bearer {token}"
    request = urllib.request.Request(required("WEBHOOK_URL"), json.dumps(call.event | {"text": text}).encode(), headers)
    opener = urllib.request.build_opener(NoRedirects, urllib.request.HTTPSHandler(context=tls_context()))
    opener.open(request, timeout=TIMEOUT).close()


if __name__ == "__main__":
    try:
        post()
    except OSError as error:
        sys.exit(f"cannot post to the webhook: {error}")
    except (ValueError, HTTPException) as error:  # their text can quote the URL or the token, which are secrets
        sys.exit(f"cannot post to the webhook ({type(error).__name__}); check WEBHOOK_URL and WEBHOOK_TOKEN")
