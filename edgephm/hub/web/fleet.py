"""The pages about the whole fleet: the ranking, its export, what changed, the weekly report and the gateways."""

import math
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from http import HTTPStatus
from typing import Any, Final

from django import forms
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from django.views.decorators.http import require_safe

from edgephm.hub.data import queries
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.project import current
from edgephm.hub.web import rendering
from edgephm.hub.web.errors import refusal
from edgephm.hub.web.rendering import page, respond
from edgephm.outputs.text import csv_line
from edgephm.outputs.web.replies import CSV, HTML, Reply
from edgephm.outputs.web.trends import sparkline
from edgephm.reading import FAULT_WORDS, QUANTITIES
from edgephm.records.summary import CONDITIONS, Summary
from edgephm.sources.cells import spell_value
from edgephm.times import iso

ROWS_ON_A_PAGE: Final = 50
_ROWS_IN_A_REPORT: Final = 50
_WEEK: Final = 7
_PLAIN_COLUMNS: Final = (
    *("gateway", "transformer", "description", "site", "serial", "kv", "mva", "criticality"),
    *("state", "severity", "fault", "reason"),
)


class _Search(forms.Form):
    search = forms.CharField(required=False, max_length=200)
    site = forms.CharField(required=False, max_length=200)
    gateway = forms.CharField(required=False, max_length=200)
    state = forms.ChoiceField(required=False, choices=[(state, state) for state in CONDITIONS])
    fault = forms.ChoiceField(required=False, choices=FAULT_WORDS.items())
    acknowledged = forms.TypedChoiceField(
        required=False, choices=[("yes", ""), ("no", "")], coerce=lambda word: word == "yes", empty_value=None
    )
    page = forms.IntegerField(required=False, min_value=1, max_value=1_000_000)

    def wanted(self) -> queries.Filter:
        return queries.Filter(**{name: self.cleaned_data[name] for name in queries.Filter._fields})


class _Period(forms.Form):
    since = forms.DateField(required=False)

    def start(self, now: datetime) -> date:
        since: date | None = self.cleaned_data["since"]
        return since or now.astimezone(current().zone).date() - timedelta(_WEEK)


def _bad_address(request: HttpRequest, form: forms.Form) -> HttpResponse:
    words = " ".join(f"{name}: {errors[0]}" for name, errors in form.errors.items())
    return refusal(request, HTTPStatus.BAD_REQUEST, words[:300])


@require_safe
def ranking(request: HttpRequest) -> HttpResponse:
    if not (form := _Search(request.GET)).is_valid():
        return _bad_address(request, form)
    now, wanted = timezone.now().timestamp(), form.wanted()
    tally = queries.tally(now, wanted._replace(state=None))
    last_page = max(1, math.ceil((tally[wanted.state] if wanted.state else sum(tally.values())) / ROWS_ON_A_PAGE))
    number = min(form.cleaned_data["page"] or 1, last_page)
    offset = (number - 1) * ROWS_ON_A_PAGE
    found = queries.ranking(now, wanted, offset, ROWS_ON_A_PAGE)
    return page(
        request,
        "ranking.html",
        title="Fleet",
        summaries=found.items,
        count=found.count,
        offset=offset,
        number=number,
        last_page=last_page,
        tally=tally,
        wanted=wanted,
        is_narrowed=any(each not in (None, "") for each in wanted),
        sites=queries.sites(),
        faults=FAULT_WORDS,
    )


@require_safe
def export(request: HttpRequest) -> HttpResponseBase:
    if not (form := _Search(request.GET)).is_valid():
        return _bad_address(request, form)
    now = timezone.now()

    def lines() -> Iterator[bytes]:
        columns = ("rank", *_PLAIN_COLUMNS, "acknowledged", "last_reading", "next_sample", *QUANTITIES)
        yield f"\N{BYTE ORDER MARK}{csv_line(columns)}\n".encode()  # without the mark, Excel misreads all but ASCII
        rows = []
        for rank, summary in enumerate(queries.whole_ranking(now.timestamp(), form.wanted()), 1):
            rows.append(f"{csv_line([rank, *_row(summary)])}\n")
            if rank % ROWS_ON_A_PAGE == 0:
                yield "".join(rows).encode()
                rows.clear()
        yield "".join(rows).encode()

    return respond(Reply(lines(), CSV, f"fleet-{now.astimezone(current().zone).date()}.csv"))


def _row(summary: Summary) -> Iterator[object]:
    yield from (getattr(summary, column) for column in _PLAIN_COLUMNS)
    is_waiting = any(alarm.state in ("unacknowledged", "returned") for alarm in summary.alarms)
    yield ("no" if is_waiting else "yes") if summary.alarms else None
    yield summary.latest and summary.latest.time and iso(summary.latest.time.timestamp())
    yield summary.next_sample and summary.next_sample.astimezone(current().zone).date().isoformat()
    for quantity in QUANTITIES:
        value = summary.values.get(quantity)
        yield value and (spell_value(quantity, -value.below) if value.below else value.value)


@require_safe
def changes(request: HttpRequest) -> HttpResponse:
    if not (form := _Period(request.GET)).is_valid():
        return _bad_address(request, form)
    now = timezone.now()
    since = form.start(now)
    today = now.astimezone(current().zone).date()
    spans = {words: today - timedelta(days) for words, days in (("Day", 1), ("Week", _WEEK), ("Month", 30))}
    found = queries.changes(datetime.combine(since, time(), current().zone).timestamp(), now.timestamp())
    return page(request, "changes.html", title="What changed", changes=found, since=since, today=today, spans=spans)


def _report(now: datetime, days: int) -> dict[str, Any]:
    since, at = now - timedelta(days), now.timestamp()
    worst = [each for each in queries.ranking(at, limit=_ROWS_IN_A_REPORT).items if each.state != "normal"]
    return {
        "title": "Weekly fleet report" if days == _WEEK else "Fleet report",
        "since": since,
        "now": now,
        "tally": queries.tally(at),
        "summaries": worst,
        "sparklines": [sparkline(each, HistoryQueries(each.gateway)) for each in worst],
        "changes": queries.changes(since.timestamp(), at, limit=_ROWS_IN_A_REPORT),
        "troubled": [gateway for gateway in queries.gateways(at) if gateway.away or gateway.problems],
    }


def written_report(now: datetime, days: int = _WEEK) -> str:
    """As one file that needs nothing else."""
    frame = {"hub_name": current().gateway, "hub_style": rendering.STYLE, "policy": rendering.POLICY}
    return rendering.pages().render("weekly_file.html", **frame, **_report(now, days))


@require_safe
def report(request: HttpRequest) -> HttpResponseBase:
    now = timezone.now()
    if "download" in request.GET:
        name = f"fleet-report-{now.astimezone(current().zone).date()}.html"
        return respond(Reply(written_report(now).encode(), HTML, name))
    return page(request, "weekly_page.html", **_report(now, _WEEK))


@require_safe
def gateways(request: HttpRequest) -> HttpResponse:
    found = [each for each in queries.gateways(timezone.now().timestamp()) if not each.is_hub]
    return page(request, "gateways.html", title="Gateways", gateways=found, has_broker=bool(current().mqtt))
