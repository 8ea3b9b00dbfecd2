"""One transformer: the gateway's own page of it, and how it compares with its sisters."""

import math
from datetime import timedelta
from http import HTTPStatus
from statistics import median
from typing import Final, NamedTuple

import numpy as np
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.utils import timezone
from django.views.decorators.http import require_safe

from edgephm.hub.data import commands, queries
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.web.errors import refusal
from edgephm.hub.web.forms import offered
from edgephm.hub.web.rendering import page, pages, respond, surroundings
from edgephm.outputs.web.replies import BadQueryError
from edgephm.outputs.web.trends import leading_gas
from edgephm.reading import GASES, INDEX, N_GASES
from edgephm.records.event import GATEWAY
from edgephm.records.summary import Summary
from edgephm.store.trend import Floats
from edgephm.times import YEAR, as_datetime

# What was done goes on in the logbook. What was not has no other place.
_SHOWN_FOR: Final = {"done": timedelta(minutes=10), "refused": timedelta(days=1), "expired": timedelta(days=7)}
_COMPARED: Final = (*GASES[:N_GASES], "water", "furfural", "load", "oil_temp")
_LOOKS_BACK: Final = 15 * YEAR
_POINTS: Final = 120


def find(gateway: str, name: str) -> Summary:
    if not (summary := queries.summary(gateway, name, timezone.now().timestamp())):
        raise Http404(f"{gateway[:64]} has no transformer {name[:64]}: it may have been removed or renamed.")
    return summary


def owner_of(summary: Summary) -> queries.GatewayState:
    return queries.gateways(summary.time.timestamp(), summary.gateway)[0]


@require_safe
def overview(request: HttpRequest, gateway: str, name: str) -> HttpResponseBase:
    if name == GATEWAY:
        return redirect("gateways")
    summary, context = find(gateway, name), {}
    if "format" not in request.GET:
        owner, now = owner_of(summary), summary.time
        orders = commands.of(gateway, name, now.timestamp())
        context = surroundings(request) | {
            "owner": owner,
            "orders": [each for each in orders if now - each.time < _SHOWN_FOR.get(each.state, timedelta(days=30))],
            "offered": offered(summary),
        }
    try:
        return respond(pages().transformer(summary, HistoryQueries(gateway), request.GET.dict(), **context))
    except BadQueryError as error:
        return refusal(request, HTTPStatus.BAD_REQUEST, str(error))


class _Chart(NamedTuple):
    """Paths in a square of 100, on one scale for all."""

    paths: list[str]
    top: float
    since: float
    until: float


@require_safe
def sisters(request: HttpRequest, gateway: str, name: str) -> HttpResponse:
    summary = find(gateway, name)
    others = queries.sisters(summary, summary.time.timestamp())
    quantities = [each for each in _COMPARED if each in summary.values]
    asked = request.GET.get("quantity")
    drawn = asked if asked in quantities else leading_gas(summary)
    theirs = {each: [other.values[each].value for other in others if each in other.values] for each in quantities}
    chart = _chart([summary, *others], drawn) if drawn and others else None
    return page(
        request,
        "sisters.html",
        title=f"{name} and its sisters",
        summary=summary,
        others=others,
        quantities=quantities,
        medians={each: median(values) for each, values in theirs.items() if values},
        greatest={each: max([summary.values[each].value, *values]) for each, values in theirs.items()},
        drawn=drawn,
        chart=chart,
        ends=chart and [as_datetime(chart.since), as_datetime(chart.until)],
    )


def _chart(summaries: list[Summary], quantity: str) -> _Chart | None:
    """The period is the first one's history."""
    until = summaries[0].time.timestamp()
    own = _series(summaries[0], quantity, -math.inf, until)
    if not own.size or (since := max(own[0, 0], until - _LOOKS_BACK)) >= until:
        return None
    lines = [_series(each, quantity, since, until) for each in summaries]
    top = _round_above(max(line[1].max(initial=0) for line in lines))
    paths = []
    for times, values in lines:
        across, down = 100 * (times - since) / (until - since), 100 * (1 - values / top)
        paths.append(f"M{' '.join(map('{:.1f},{:.1f}'.format, across, down))}h0" if len(times) else "")
    return _Chart(paths, top, since, until)


def _series(summary: Summary, quantity: str, since: float, until: float) -> Floats:
    """Times and values, from the instrument that gave the latest."""
    if quantity not in summary.values:
        return np.empty((2, 0))
    origin = summary.values[quantity].origin
    start = -math.inf if origin == "lab" else since  # the line comes in from the last sample before the period
    points = getattr(HistoryQueries(summary.gateway).trend(summary.transformer, start, until, _POINTS), origin)[
        "values"
    ]
    points = points[points[:, INDEX[quantity]]["count"] > 0, INDEX[quantity]]
    if not len(points) or points["last"][-1] < since:
        return np.empty((2, 0))
    times = np.unique(points["last"].clip(since))
    return np.array([times, np.interp(times, points["last"], points["mean"].clip(0))])


def _round_above(value: float) -> float:
    power = 10.0 ** math.floor(math.log10(max(value, 1)))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= value)
