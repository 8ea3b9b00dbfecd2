"""Decides which columns hold the time, the transformer's name and the other fields that are no gas."""

import re
from collections.abc import Sequence
from typing import Final

import numpy as np

from edgephm.errors import InputError
from edgephm.sources.files.dates import Moments, is_date
from edgephm.sources.moments import MICRO
from edgephm.sources.names import without_unit, words_of
from edgephm.times import DAY

Column = Sequence[str]

TIME_FIELDS: Final = ("time", "clock")
FIELDS: Final = (*TIME_FIELDS, "transformer", "origin", "doubtful_time", "label", "source")
ORIGINS: Final = {"lab": "lab", "laboratory": "lab", "monitor": "monitor", "online": "monitor"}
EQUIPMENT: Final = (
    r"(?:power )?transformer|transformador|transformateur|transformator|trafo|xfmr|tx|asset|equip(?:ment|o|amento)?"
    r"|apparatus|变压器|主变|设备"
)

_SAMPLED: Final = 20  # cells of a column that are looked at
_IDENTITY: Final = r"id|name|no|n|nr|num(?:ber|ero)?|code|codigo|tag|nombre|nome|of|del?|do|名称|编号|名|号"
_SERIAL: Final = r"serial|serie|s ?n|出厂编号|序列号"
_PLACE: Final = (
    r"(?:sub ?)?station|s s|site|plant|location|subestacion|subestacao|(?:所属)?(?:变电站|厂站)|站点?"
    r"|(?:oil )?(?:tank|compartment)|oil source|tanque|compartimi?ento|油箱|phase|fase|相[别位序]"
)
# For each field, patterns for a whole header, the likeliest first.
_HEADERS: Final = {
    "transformer": (
        rf"(?:(?:{_IDENTITY}) )*(?:{EQUIPMENT}) ?(?:{_IDENTITY})?",
        rf"(?:unit|unidad|unidade|device|monitor|designation) ?(?:{_IDENTITY})?|name|nombre|nome|名称|tag",
    ),
    "serial": (rf"(?:(?:{_IDENTITY}|{EQUIPMENT}) )*(?:{_SERIAL}) ?(?:{_IDENTITY})?",),
    "place": (rf"(?:(?:{_IDENTITY}) )*(?:{_PLACE}) ?(?:{_IDENTITY})?",),
    "origin": ("origin|source",),
    "doubtful_time": ("doubtful time",),
    "label": (
        r"labels?|(?:actual|real|true|inspected) (?:fault|label|class|diagnosis)(?: type)?|act|actual|标签|实际故障.*",
        r"fault ?(?:type|class|label|code|name|category)s?|type of fault|故障类[型别]",
        r"tipo de (?:fall[ao]|falha|defe[ci]to)",
        r"faults?|class|clase|classe|target|fall[ao]|falha|defe[ci]to|defect|故障|类别",
        r"diagnos(?:is|tico)|type|category|condition|result|status|state|y|类型|状态|诊断(?:结果|结论)?",
    ),
    "source": (r"source|data ?set|reference|fuente|fonte|(?:数据)?来源",),
}
_TIME_WORD: Final = (
    r"date|time|timestamp|datetime|sampledate|sampled|ts|fecha|hora|horario|hour|data|datum|zeit|uhrzeit|zeitstempel"
    r"|heure"
)
_ANY_TIME: Final = re.compile(rf"\b(?:{_TIME_WORD})\b|日期|时间|时刻")
_PLAIN_TIME: Final = re.compile(
    rf"(?: ?(?:\b(?:{_TIME_WORD}|stamp|sampl(?:e|ing)|collect(?:ed|ion)|measure(?:d|ment)|reading|taken|toma|coleta"
    r"|muestr(?:a|eo)|amostra(?:gem)?|local|utc|gmt|of|and|on|at|de|da|la|e|[dmyahs]+|\d+)\b"
    r"|日期|时间|时刻|[取采]样|采集|监测))++"
)
_OTHER_TIME: Final = re.compile(
    r"manufact|mfg|install|commission|energi[sz]|next|due|prev|zone|doubtful|fabric|投运|出厂|生产|下次"
)
_DATE_PARTS: Final = ("year|ano|年", "month|mes|月", "day|dia|日", "hour|hora|时", "minute|minuto|分")


def columns_headed(field: str, headers: Sequence[str], columns: dict[int, Column]) -> list[int]:
    """Return the columns, of those given, whose headers fit a field best."""
    for pattern in _HEADERS[field]:
        if found := [index for index in columns if re.fullmatch(pattern, words_of(headers[index]))]:
            return found
    return []


def name_columns(headers: Sequence[str], columns: dict[int, Column]) -> list[int]:
    """Return the column that names the transformer, after any that it takes to tell two of one name apart."""
    filled = {index: cells for index, cells in columns.items() if any(map(str.strip, cells)) and not _are_units(cells)}
    whole = {index: cells for index, cells in filled.items() if all(cells)}
    candidates = columns_headed("transformer", headers, filled)
    candidates += columns_headed("serial", headers, whole if candidates else filled)
    places = columns_headed("place", headers, filled)
    if not candidates:  # one monitor may serve several tanks, and name only those
        return [place for place in places if _splits(columns[place], [""] * len(columns[place]))]
    name = max(candidates, key=lambda index: len(set(columns[index])))
    return [*(place for place in places if _splits(columns[place], columns[name])), name]


def is_place(header: str) -> bool:
    return bool(columns_headed("place", [header], {0: ()}))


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
    named = [index for index in columns if _ANY_TIME.search(words[index]) and not _OTHER_TIME.search(words[index])]
    plain = [index for index in named if _PLAIN_TIME.fullmatch(words[index])]
    dates = [index for index in named if any(map(is_date, _some(columns[index])))]
    dates = [index for index in dates if index in plain] or dates
    if not dates:
        return _date_parts(words) or _unnamed_dates(words, columns) or plain[:1]
    date = _best_date(dates, headers, columns)
    clocks = [index for index in plain if index not in dates and _are_clocks(_some(columns[index]))]
    return [date] if has_clock(columns[date]) else [date, *clocks[:1]]


def _best_date(dates: list[int], headers: Sequence[str], columns: dict[int, Column]) -> int:
    dates = [index for index in dates if has_clock(columns[index])] or dates
    dates = [index for index in dates if "utc" in words_of(headers[index])] or dates
    dates = [index for index in dates if re.search("sampl|muestr|amostra|[取采]样", words_of(headers[index]))] or dates
    if any(columns[index] != columns[dates[0]] for index in dates):
        names = " or ".join(repr(headers[index]) for index in dates)
        raise InputError(f"the time could be {names}; choose with --column 'time={headers[dates[0]]}'")
    return dates[0]


def _date_parts(words: dict[int, str]) -> list[int]:
    parts: list[int] = []
    for pattern in _DATE_PARTS:
        found = [index for index, header in words.items() if re.fullmatch(pattern, header)]
        if not found:
            break
        parts.append(found[0])
    return parts if len(parts) >= len(("year", "month", "day")) else []


def _unnamed_dates(words: dict[int, str], columns: dict[int, Column]) -> list[int]:
    """Return the first column that is plainly dates, whatever its header; a bare number could be anything."""
    for index, cells in columns.items():
        written = [cell for cell in _some(cells) if not re.fullmatch(r"\d*[.,]?\d*", cell) and is_date(cell)]
        if 2 * len(written) > len(_some(cells)) and not _OTHER_TIME.search(words[index]):
            return [index]
    return []


def _some(cells: Column) -> list[str]:
    filled = list(filter(None, map(str.strip, cells)))
    return filled[:: len(filled) // _SAMPLED + 1]


def _are_clocks(cells: Column) -> bool:
    """Times of day, whole hours, or a spreadsheet's fractions of a day."""
    return any(":" in cell for cell in cells) or {bool(re.fullmatch(r"\d\d?|0[.,]\d+", cell)) for cell in cells} == {
        True
    }


def has_clock(cells: Column) -> bool:
    moments = Moments(_some(cells))
    times = np.array([moments.read("dmy")[0], moments.read("mdy")[0]])
    return bool((times % (DAY * MICRO) > 0).any())


def _are_units(cells: Column) -> bool:
    return not any(words_of(without_unit(cell)) for cell in _some(cells))


def _splits(places: Column, names: Column) -> bool:
    pairs = {(place.strip(), name.strip()) for place, name in zip(places, names, strict=True) if place.strip()}
    return len(pairs) > len({name for _, name in pairs})
