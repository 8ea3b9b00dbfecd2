"""The pages' view of some transformers, as one file that needs nothing else."""

import base64
import math
import zlib
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import Final, NamedTuple

import msgspec

from edgephm.outputs.web.histories import Histories
from edgephm.outputs.web.pages import Pages
from edgephm.outputs.web.trends import ChartData, outline_and_detail, sparkline
from edgephm.outputs.web.view import TransformerView, view_of
from edgephm.records.event import Alarm
from edgephm.records.summary import Summary, ranked

MAX_DETAILED: Final = 10  # more would make a document that nobody reads
MAX_READINGS: Final = 100_000  # of one transformer: ten years by the hour
_MAX_READINGS_IN_ALL: Final = 3 * MAX_READINGS


class ReportContents(NamedTuple):
    """What a report is about."""

    title: str
    summaries: Iterable[Summary]
    histories_of: Callable[[Summary], Histories]
    caveats: Sequence[str] = ()  # what was skipped or doubted in the input
    alarms: Sequence[Alarm] = ()  # the gateway's own
    is_of_a_file: bool = False  # so each summary is as at its last reading, and nobody could have acted


class Chapter(NamedTuple):
    view: TransformerView
    outline: ChartData | None = None
    detail: Sequence[str] = ()  # ChartData, compressed


def report(pages: Pages, subject: ReportContents, written: datetime) -> str:
    summaries = ranked(subject.summaries)
    worst = summaries[:MAX_DETAILED]
    chapters = [_chapter(each, subject, min(MAX_READINGS, _MAX_READINGS_IN_ALL // len(worst))) for each in worst]
    sparklines = [sparkline(each, subject.histories_of(each)) for each in summaries] if summaries[1:] else []
    context = {"summaries": summaries, "chapters": chapters, "sparklines": sparklines, "written": written}
    return pages.render("report.html", subject=subject, title=subject.title, **context)


def _chapter(summary: Summary, subject: ReportContents, most_readings: int) -> Chapter:
    histories = subject.histories_of(summary)
    view = view_of(summary, histories)
    if not (chart_context := view.chart_context):
        return Chapter(view)
    if subject.is_of_a_file:
        chart_context.span = "all"
    until = max(chart_context.last, chart_context.now)
    outline, detail = outline_and_detail(histories, summary.transformer, -math.inf, until, most_readings, view.calls)
    return Chapter(
        view, outline, [base64.b64encode(zlib.compress(msgspec.json.encode(each))).decode() for each in detail]
    )
