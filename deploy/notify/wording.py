"""What the sample commands share: reading a call from `edgephm watch --exec`, putting it into words, and TLS."""

import json
import os
import ssl
import sys
from dataclasses import dataclass


@dataclass(frozen=True)
class Call:
    event: dict[str, object]
    subject: str
    body: str


def read_call() -> Call:
    event = json.load(sys.stdin.buffer)
    unit, fault = f"{event['gateway']}/{event['transformer']}", event.get("fault")
    called = ", ".join(filter(None, (event.get("description"), event.get("site"))))
    rating = ", ".join(f"{event[field]:g} {name}" for field, name in (("kv", "kV"), ("mva", "MVA")) if event.get(field))
    words = (
        f"Reminder {event['reminder']}:" if event.get("reminder") else "",
        event["severity"].upper(),
        f"{unit} ({called}):" if called else f"{unit}:",
        event["alarm"],
        event["event"],
        f"(fault {fault})" if fault else "",  # a transformer may be called T3 too
    )
    heading = f"{', '.join(filter(None, (unit, called, rating)))}\n\n" if called or rating else ""
    body = f"{heading}{event['message']}\n\n{event['advice']}\n\nAt {event['time']}, event {event['id']}\n"
    return Call(event, " ".join(" ".join(words).split()), body)  # one line, whatever the names hold


def required(variable: str) -> str:
    return os.environ.get(variable) or sys.exit(f"set the variable {variable}")


def tls_context() -> ssl.SSLContext:
    """Verifies the certificate and its name. From Python 3.13 the default also refuses a CA without a key usage."""
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
