"""Knows figures that are no sample: totals, averages and limits."""

import re
from functools import partial
from itertools import compress, islice
from typing import Final

import numpy as np

from edgephm.sources.cells import parse_value
from edgephm.sources.files.batch import Mask
from edgephm.sources.files.body import Part
from edgephm.sources.files.layout import Layout
from edgephm.sources.names import words_of
from edgephm.sources.words import any_of, within

_TOTAL: Final = any_of("summary")
_LIMIT: Final = within("limit")
_GRADE: Final = rf"{within('grade', 'limit')}(?: (?:{any_of('grade', 'limit')}|\d|[iv]+))*"
_STANDARD: Final = r"\bieee\b|\bc57 ?104|\biec ?60599|\bdl t ?722|\bgb t ?7252|\bnbr ?7274"
_MOST_GRADES: Final = 10


def summary_rows(part: Part, layout: Layout, undated: Mask, among_samples: bool) -> Mask:
    """A limit is said at the head of its row or in place of its date. Further along it is a verdict on a sample.

    Among published cases, unlike dated samples or a laboratory's report, a standard may be a row's source.
    """
    found, is_head = np.zeros_like(undated), np.ones_like(undated)
    limit = f"{_LIMIT}|{_STANDARD}" if among_samples else _LIMIT
    for index, column in enumerate(part.columns[: min(layout.gases.values())] if undated.any() else ()):
        is_time = index in layout.others.get("time", ())
        words = {cell: words_of(cell) for cell in set(column) if among_samples or not cell[-1:].isdigit()}
        for pattern, where in ((f"^{_TOTAL}$", True), (limit, is_head | is_time), (f"^{_GRADE}$", is_time)):
            if cells := set(compress(words, map(re.compile(pattern).search, words.values()))):
                found |= where & np.array([cell in cells for cell in column])
        is_head &= [not cell.strip() for cell in column]
    return found & undated


def is_table_of_limits(sheet: str | None, part: Part, layout: Layout) -> bool:
    """Whether undated rows are limits: by the name of their sheet, or as a scale of grades that every gas climbs."""
    if "time" in layout.others or layout.time_doubt:
        return False
    if re.search(_LIMIT, words_of(sheet or "")):
        return True
    gases = islice(zip(*(part.columns[index] for index in layout.gases.values()), strict=True), _MOST_GRADES + 1)
    rows = {at: list(map(_upper_end, row)) for at, row in enumerate(gases) if re.match(r"\W*\d", row[0])}
    labels = ({words_of(part.columns[index][at]) for at in rows} for index in layout.unused)
    if not any(1 < len(grades) == len(rows) and all(map(partial(re.fullmatch, _GRADE), grades)) for grades in labels):
        return False
    steps = np.diff(list(rows.values()), axis=0)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _upper_end(cell: str) -> float:
    """Of a range such as `701-1,800`."""
    value = parse_value("n2", re.findall(r"\d+(?:[.,]\d+)*", f"0 {cell}")[-1])
    return value if isinstance(value, float) else 0.0
