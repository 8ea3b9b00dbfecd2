"""What the sample commands share: reading a call from `edgephm watch --exec`, putting it into words, and TLS."""

import json
import os
import ssl
import sys
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo, available_timezones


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
    body = f"{heading}{event['message']}\n\n{event['advice']}\n\n{_when(event)}, event {event['id']}\n"
    return Call(event, " ".join(" ".join(words).split()), body)  # one line, whatever the names hold


def _when(event: dict[str, Any]) -> str:
    """In the gateway's zone, if this machine knows it. A sample at midnight has only a date."""
    zone = ZoneInfo(event["timezone"]) if event.get("timezone") in available_timezones() else UTC
    local = datetime.fromisoformat(event["time"]).astimezone(zone)
    is_sample = (event.get("evidence") or {}).get("origin") == "lab"
    return f"{local:%Y-%m-%d}" if is_sample and not (local.hour or local.minute) else f"{local:%Y-%m-%d %H:%M %Z}"


def required(variable: str) -> str:
    return os.environ.get(variable) or sys.exit(f"set the variable {variable}")


def tls_context() -> ssl.SSLContext:
    """Verifies the certificate and its name. From Python 3.13 the default also refuses a CA without a key usage."""
    context = ssl.create_default_context()
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context
