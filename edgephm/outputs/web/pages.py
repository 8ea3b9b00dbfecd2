"""The pages and what their script asks for. They rest on summaries and a `Histories`, so any server can give them."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import tzinfo
from functools import partial
from pathlib import Path
from typing import Final
from urllib.parse import urlencode

import jinja2
import msgspec

from edgephm import __version__
from edgephm.diagnosis.answers import MEANINGS, METHOD_NAMES
from edgephm.errors import InputError
from edgephm.outputs.web import assets, formats
from edgephm.outputs.web.figures import figures_for
from edgephm.outputs.web.histories import Histories
from edgephm.outputs.web.replies import CSV, HTML, JSON, PLAIN, BadQueryError, Reply
from edgephm.outputs.web.trends import chart_data, csv_download, leading_gas, rate_of, sparkline
from edgephm.outputs.web.view import MOST_LEAD, SPANS, view_of
from edgephm.reading import GASES, KEY_GASES, QUANTITY
from edgephm.records.event import DATA_KINDS, KINDS, RANK
from edgephm.records.summary import CONDITIONS, OUT_OF_SERVICE, Summary, ranked
from edgephm.times import parse_iso, spoken

MAX_ENTRIES: Final = 300  # of the logbook, on a served page


def _link(summary: Summary) -> str:
    return f"?{urlencode({'transformer': summary.transformer})}"


class Pages:
    """Another server gives its own `link` to a transformer's page, and a folder of `templates` that come before ours.

    It replaces `frame.html` for its navigation and `actions.html` for its forms. Both get each call's `context`.
    """

    def __init__(self, zone: tzinfo, link: Callable[[Summary], str] = _link, templates: Sequence[Path] = ()) -> None:
        self._zone = zone
        self._environment = environment = jinja2.Environment(
            loader=jinja2.FileSystemLoader([*templates, assets.TEMPLATES]),
            autoescape=True,
            auto_reload=False,
            trim_blocks=True,
            lstrip_blocks=True,
            undefined=jinja2.StrictUndefined,
        )
        plain = (formats.amount, formats.signed, formats.days, formats.label, formats.formula, formats.points)
        environment.filters.update(
            {each.__name__: each for each in (*plain, formats.in_script, formats.with_code, spoken)}
        )
        environment.filters.update(when=partial(formats.when, zone=zone), day=partial(formats.day, zone=zone))
        environment.globals.update(assets=assets, version=__version__, zone=str(zone), link=link)
        environment.globals.update(figures_for=figures_for, leading_gas=leading_gas, rate_of=rate_of)
        environment.globals.update(
            CONDITIONS=CONDITIONS,
            DATA_KINDS=DATA_KINDS,
            GASES=GASES,
            KEY_GASES=KEY_GASES,
            KINDS=KINDS,
            MEANINGS=MEANINGS,
            METHOD_NAMES=METHOD_NAMES,
            OUT_OF_SERVICE=OUT_OF_SERVICE,
            QUANTITY=QUANTITY,
            RANK=RANK,
            SPANS=SPANS,
        )

    def render(self, template: str, **context: object) -> str:
        return self._environment.get_template(template).render(context)

    def overview(self, title: str, summaries: Iterable[Summary], **context: object) -> Reply:
        return Reply(self.render("overview.html", title=title, summaries=ranked(summaries), **context).encode(), HTML)

    def transformer(self, summary: Summary, histories: Histories, query: Mapping[str, str], **context: object) -> Reply:
        """Answer any request to a transformer's address: for its page or, by `format`, for its data."""
        name = summary.transformer
        match query.get("format"):
            case None:
                view = view_of(summary, histories, MAX_ENTRIES, self._page_end(query))
                return Reply(self.render("transformer.html", view=view, **context).encode(), HTML)
            case "json":
                return Reply(msgspec.json.encode(chart_data(histories, name, *self._period(query, summary))), JSON)
            case "sparkline":
                return Reply(sparkline(summary, histories).encode(), PLAIN)
            case "csv":
                return Reply(csv_download(histories, name, *self._period(query, summary)), CSV, f"{name}.csv")
        raise BadQueryError("format is one of json, csv and sparkline.")

    def _period(self, query: Mapping[str, str], summary: Summary) -> tuple[float, float]:
        try:
            since = parse_iso(query["from"], self._zone) if "from" in query else -math.inf
            until = parse_iso(query["to"], self._zone) if "to" in query else summary.time.timestamp() + MOST_LEAD
        except InputError as error:
            raise BadQueryError(f"{error}.") from None
        if since > until:
            raise BadQueryError("from should not be later than to.")
        return since, until

    def _page_end(self, query: Mapping[str, str]) -> float:
        """A page with a mistyped period is still a page."""
        try:
            return parse_iso(query.get("to", ""), self._zone)
        except InputError:
            return math.inf
