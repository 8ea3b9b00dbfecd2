"""Renders the live pages and the report."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Final

import jinja2

from edgephm import __version__
from edgephm.diagnosis.answers import MEANINGS, METHOD_NAMES
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.duval import Point
from edgephm.outputs.web import assets
from edgephm.outputs.web.trends import SIZE
from edgephm.outputs.web.verdict import headline_of
from edgephm.outputs.web.view import MAX_EVENTS, SPANS, Detail, Summary, detail_of, fitting_span, summarise, worst_first
from edgephm.reading import GASES, KEY_GASES, LABELS, QUANTITY
from edgephm.records.status import GatewayStatus, TransformerStatus
from edgephm.store.history import History
from edgephm.times import spoken

_NAMES: Final = {gas: QUANTITY[gas].words for gas in GASES}
_SUBSCRIPTS: Final = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


def overview_page(gateway: GatewayStatus, diagnosers: Mapping[str, Diagnoser]) -> str:
    summaries = sorted((summarise(status, diagnosers[status.name]) for status in gateway.transformers), key=worst_first)
    return _render("live.html", gateway=gateway, summaries=summaries, detail=None)


def transformer_page(
    gateway: GatewayStatus, status: TransformerStatus, diagnoser: Diagnoser, database: Path, span: str | None
) -> str:
    latest = status.latest
    now = gateway.time.timestamp()
    if latest and latest.time and not latest.doubtful_time:
        now = max(now, latest.time.timestamp())  # the monitor's clock may run a little ahead
    with History.open(database) as history:
        if span is None or span not in SPANS:
            span = fitting_span(history, status, now)
        events = list(history.events(status.name, MAX_EVENTS))
        detail = detail_of(summarise(status, diagnoser), diagnoser, history, events, now, [span])
    return _render("live.html", gateway=gateway, detail=detail)


def report_page(
    title: str, summaries: Sequence[Summary], details: Sequence[Detail], written: datetime, caveats: Sequence[str]
) -> str:
    return _render("report.html", title=title, summaries=summaries, details=details, written=written, caveats=caveats)


def _render(template: str, **context: object) -> str:
    return _environment().get_template(template).render(context)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(assets.TEMPLATES),
        autoescape=True,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(amount=amount, brief=_brief, when=_when, spoken=spoken, headline=headline_of)
    environment.filters.update(days=_days, formula=_formula, percent=_percent, points=_points)
    environment.globals.update(
        assets=assets,
        version=__version__,
        KEY_GASES=KEY_GASES,
        MEANINGS=MEANINGS,
        METHOD_NAMES=METHOD_NAMES,
        NAMES=_NAMES,
        QUANTITY=QUANTITY,
        SIZE=SIZE,
        SPANS=SPANS,
    )
    return environment


def amount(value: float) -> str:
    """As many digits as a monitor can stand behind."""
    if abs(value) >= 99.5:
        return f"{value:,.0f}"
    return f"{round(value, 3) + 0.0:.{3 if abs(value) >= 10 else 2}g}"


def _days(days: float) -> str:
    return amount(days) if days < 3 else f"{days:,.0f}"


def _brief(value: float) -> str:
    return f"{value / 1000:g}k" if value >= 1000 else f"{value:g}"


def _when(moment: datetime) -> str:
    return f"{moment.day} {moment:%b %Y, %H:%M}"


def _formula(quantity: str) -> str:
    label = LABELS[quantity]
    return label.translate(_SUBSCRIPTS) if quantity in _NAMES else label.capitalize()


def _percent(place: float) -> str:
    return f"{100 * place / SIZE:.2f}%"


def _points(points: Iterable[Point]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
