"""Numbers, names and times as the templates write them."""

import re
from collections.abc import Iterable
from datetime import datetime, time, tzinfo

import msgspec
from markupsafe import Markup, escape

from edgephm.reading import GASES, LABELS
from edgephm.times import iso


def amount(value: float) -> str:
    """As many digits as a monitor can stand behind."""
    if abs(value) >= 99.5:
        return f"{value:,.0f}"
    return f"{round(value, 3) + 0.0:.{3 if abs(value) >= 10 else 2}g}"


def signed(value: float) -> str:
    return f"{'−' if value < 0 else '+'}{amount(abs(value))}"


def days(count: float) -> str:
    return amount(count) if count < 3 else f"{count:,.0f}"


def label(quantity: str) -> str:
    words = LABELS.get(quantity, quantity)
    return words[0].upper() + words[1:]


def formula(quantity: str) -> Markup:
    return Markup(re.sub(r"\d", r"<sub>\g<0></sub>", label(quantity))) if quantity in GASES else escape(label(quantity))


def with_code(words: str) -> Markup:
    """Advice marks its commands as a terminal's reader would expect."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(words))))


def when(moment: datetime, sampled: bool = False, seconds: bool = False, *, zone: tzinfo) -> Markup:
    """A sample at midnight has only a date, which the script leaves alone. It puts other times in the reader's zone."""
    local = moment.astimezone(zone)
    if sampled and local.time() == time():
        return day(moment, zone=zone)
    local = local.replace(second=local.second if seconds else 0, microsecond=0)
    words = f"{local.day} {local:%b %Y}, {local:{'%H:%M:%S' if seconds else '%H:%M'}}"
    return Markup(f'<time datetime="{iso(local.timestamp())}">{words}</time>')


def day(moment: datetime, *, zone: tzinfo) -> Markup:
    local = moment.astimezone(zone)
    return Markup(f'<time datetime="{local.date()}">{local.day} {local:%b %Y}</time>')


def points(corners: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:.2f},{y:.2f}" for x, y in corners)


def in_script(data: object) -> Markup:
    """JSON that cannot end the element which holds it."""
    return Markup(msgspec.json.encode(data).decode().replace("<", "\\u003c"))
