"""Decides which columns hold the time, the transformer's name and the other fields that are no gas."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Final

import numpy as np

from edgephm.errors import InputError
from edgephm.sources.files.header import is_unit
from edgephm.sources.files.time_column import SplitTimes, are_years, is_date
from edgephm.sources.names import heading_of, words_of
from edgephm.sources.timestamps import MICRO
from edgephm.sources.words import any_of, each_of, within
from edgephm.times import DAY

Column = Sequence[str]

TIME_FIELDS: Final = ("time", "clock")
FIELDS: Final = (*TIME_FIELDS, "transformer", "origin", "doubtful_time", "label", "source")
ORIGINS: Final = {"lab": "lab", "laboratory": "lab", "monitor": "monitor", "online": "monitor"}

_SAMPLED: Final = 20  # cells of a column that are looked at


def _identified(*kinds: str) -> str:
    """Return a pattern for a header such as `Name of transformer` or `Transformer no.`."""
    return rf"(?:{any_of('identity', 'name', 'link', 'equipment')} )*{any_of(*kinds)} ?{any_of('identity', 'name')}?"


# For each field, patterns for a whole header, the likeliest first.
_HEADERS: Final = {
    "transformer": [_identified("equipment"), f"{_identified('device')}|{any_of('name')}"],
    "serial": [_identified("serial")],
    "place": [_identified("site", "place")],
    "origin": ["origin|source"],
    "doubtful_time": ["doubtful time"],
    "label": each_of("label"),
    "source": [any_of("source")],
}
_TAP_CHANGER: Final = any_of("tap_changer")
_NAME: Final = r".*[^\W\d_e].*|\d{6,}"  # as against a measurement
_NUMBERED: Final = rf"{_NAME}|[\d/ -]+"  # as against an acid number
_NO_NAME: Final = within("derived", "remark", "time")
_PLAIN_TIME: Final = rf"(?: ?{within('time', 'sampling', 'plain_time', 'link')})++"


@lru_cache(maxsize=4096)
def as_name(cell: str) -> str:
    """Spaces that look alike are alike: a no-break space or a wrapped line must not make a second transformer."""
    return " ".join(cell.split())


def columns_headed(field: str, headers: Sequence[str], columns: dict[int, Column]) -> list[int]:
    """Return the columns, of those given, whose headers fit a field best."""
    for pattern in _HEADERS[field]:
        if found := [index for index in columns if re.fullmatch(pattern, words_of(headers[index]))]:
            return found
    return []


def name_columns(headers: Sequence[str], columns: dict[int, Column]) -> list[int]:
    """Return the column that names the transformer, after any that it takes to tell two of one name apart."""
    filled = {index: cells for index, cells in columns.items() if not all(map(is_unit, _some(cells)))}
    whole = {index: cells for index, cells in filled.items() if all(cells)}
    candidates = columns_headed("transformer", headers, filled)
    candidates += columns_headed("serial", headers, whole if candidates else filled)
    places = place_columns(headers, filled)
    if not candidates:  # one monitor may serve several tanks, and name only those
        return [place for place in places if _splits(columns[place], [""] * len(columns[place]))]
    name = max(candidates, key=lambda index: len(set(map(as_name, columns[index]))))
    return [*(place for place in places if place != name and _splits(columns[place], columns[name])), name]


def place_columns(headers: Sequence[str], columns: dict[int, Column]) -> list[int]:
    """Return the columns of sites, tanks or phases. One that holds a tap changer is such, whatever its header."""
    tanks = (index for index, cells in columns.items() if _has_tap_changer(cells))
    tanks = (index for index in tanks if not re.search(within("remark"), words_of(headers[index])))
    return sorted({*columns_headed("place", headers, columns), *tanks})


def possible_names(headers: Sequence[str], columns: dict[int, Column], surely: bool) -> list[int]:
    """Return the columns headed as names and, unless `surely`, those of codes or words not known as anything else."""

    def may_name(words: str, cells: Column) -> bool:
        if is_headed(words, "transformer", "serial"):
            return True
        if surely or not cells or heading_of(words) or is_headed(words, "label") or re.search(_NO_NAME, words):
            return _has_tap_changer(cells)
        return all(re.fullmatch(_NUMBERED if re.search(within("identity"), words) else _NAME, cell) for cell in cells)

    return [index for index, cells in columns.items() if may_name(words_of(headers[index]), _some(cells))]


def _has_tap_changer(cells: Column) -> bool:
    kinds = set(cells)
    return len(kinds) <= _SAMPLED and any(re.fullmatch(_TAP_CHANGER, words_of(kind)) for kind in kinds)


def is_headed(header: str, *fields: str) -> bool:
    return any(columns_headed(field, [header], {0: ()}) for field in fields)


def are_captions(names: Column) -> bool:
    """Whether each name is written once, on the first of its rows, with most cells left empty."""
    written = list(filter(None, names))
    return bool(written) and bool(names[0]) and len(set(written)) == len(written) <= len(names) / 2


def origin_columns(headers: Sequence[str], columns: dict[int, Column]) -> list[int]:
    fit = {index: cells for index, cells in columns.items() if all(map(ORIGINS.get, map(str.lower, _some(cells))))}
    return columns_headed("origin", headers, fit)[:1]


def time_columns(headers: Sequence[str], columns: dict[int, Column]) -> list[int]:
    """Return the column of dates and any of times of day; or those of year, month, day and so on."""
    words = {index: words_of(headers[index]) for index in columns}
    words = {index: header for index, header in words.items() if not re.search(within("other_time"), header)}
    named = [index for index, header in words.items() if re.search(within("time"), header)]
    plain = [index for index in named if re.fullmatch(_PLAIN_TIME, words[index])]
    dates = [index for index in named if any(map(is_date, _some(columns[index])))]
    dates = [index for index in dates if index in plain or _is_of_sampling(headers[index])] or dates
    if not dates:
        return _date_parts(words) or _unnamed_dates(words, columns) or plain[:1] or _years(words, columns)
    date = _best_date(dates, headers, columns)
    clocks = [index for index in plain if index not in dates and _are_clocks(_some(columns[index]))]
    return [date] if has_clock(columns[date]) else [date, *clocks[:1]]


def _best_date(dates: list[int], headers: Sequence[str], columns: dict[int, Column]) -> int:
    dates = [index for index in dates if has_clock(columns[index])] or dates
    dates = [index for index in dates if "utc" in words_of(headers[index])] or dates
    dates = [index for index in dates if _is_of_sampling(headers[index])] or dates
    if any(columns[index] != columns[dates[0]] for index in dates):
        names = " or ".join(repr(headers[index]) for index in dates)
        raise InputError(f"the time could be {names}; choose with --column 'time={headers[dates[0]]}'")
    return dates[0]


def _is_of_sampling(header: str) -> bool:
    return bool(re.search(within("sampling"), words_of(header)))


def _date_parts(words: dict[int, str]) -> list[int]:
    parts: list[int] = []
    for pattern in each_of("date_parts"):
        found = [index for index, header in words.items() if re.fullmatch(pattern, header)]
        if not found:
            break
        parts.append(found[0])
    return parts if len(parts) >= len(("year", "month", "day")) else []


def _years(words: dict[int, str], columns: dict[int, Column]) -> list[int]:
    headed = (index for index, header in words.items() if re.fullmatch(each_of("date_parts")[0], header))
    return [index for index in headed if are_years(_some(columns[index]))][:1]


def _unnamed_dates(words: dict[int, str], columns: dict[int, Column]) -> list[int]:
    """Return the first column that is plainly dates, whatever its header; a bare number could be anything."""
    for index in words:
        written = [cell for cell in _some(columns[index]) if not re.fullmatch(r"\d*[.,]?\d*", cell) and is_date(cell)]
        if 2 * len(written) > len(_some(columns[index])):
            return [index]
    return []


def _some(cells: Column) -> list[str]:
    """Return a few filled cells, from all over a column."""
    filled = list(filter(None, map(str.strip, cells)))
    return filled[:: len(filled) // _SAMPLED + 1]


def _are_clocks(cells: Column) -> bool:
    """Times of day, whole hours, or a spreadsheet's fractions of a day."""
    return ":" in "".join(cells) or bool(cells and all(re.fullmatch(r"\d\d?|0[.,]\d+", cell) for cell in cells))


def has_clock(cells: Column) -> bool:
    split = SplitTimes(_some(cells))
    times = np.array([split.read("dmy")[0], split.read("mdy")[0]])
    return bool((times % (DAY * MICRO) > 0).any())


def _splits(places: Column, names: Column) -> bool:
    """Whether some name is found at more than one place."""
    pairs = {(as_name(place), as_name(name)) for place, name in zip(places, names, strict=True)}
    if not _has_tap_changer(places):  # beside which an empty cell is the main tank
        pairs = {(place, name) for place, name in pairs if place}
    return len(pairs) > len({name for _, name in pairs})
