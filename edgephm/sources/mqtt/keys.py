"""What the keys of a JSON object, and the names of tags, say. Messages repeat them, so each is worked out once."""

import re
from functools import lru_cache
from operator import itemgetter
from typing import Final, NamedTuple

from edgephm.errors import InputError
from edgephm.sources.names import further_heading_of, heading_of, is_derived, words_of
from edgephm.sources.units import MAX_HEADER, OWN_UNIT, UNSTATED, Unit, stated_unit, unit_of

# These are matched in lower case and without separators. Where several may be present, the best comes first.
VALUE_KEYS: Final = ("value", "val", "v", "pv", "body", "ppm", "mag", "instmag", "f", "i")  # the last are IEC 61850's
_TIME_KEYS: Final = ("time", "sampletime", "timestamp", "ts", "datetime", "date", "t")
_TAG_KEYS: Final = ("name", "tagname", "tag", "tagid", "gas", "metric", "point", "key", "displayname", "nodeid", "id")
_QUALITY_KEYS: Final = ("q", "quality", "validity", "valid", "statuscode", "status")
_ERROR_KEYS: Final = ("errors", "errorcodes", "errorcode", "error")
_DEVICE_KEY: Final = re.compile(
    r"(?:device|dev|(?:power)?transformer|trafo|xfmr|asset|equipment|tank)(?:id|name|no|number)?|(?:unit|slave|tx)id"
    r"|node|deveui|compartment|datasetwriterid"
)
_LABEL_KEY: Final = re.compile(r"(?:unit|tx|monitor|sensor|analy[sz]er|phase)(?:id|name)?")
_RECORD_KEY: Final = re.compile(r"id|name|sn|(?:serial|sensor|monitor|channel|phase|location)(?:id|no|number|name)?")
_PLAIN_TIME: Final = re.compile(
    r"(?:utc|gmt|local|unix|epoch|iso|source|device|event|reading|measure(?:d|ment)|sampled?|analysis|date)*"
    r"(?:time(?:stamp)?|ts|(?<=d)at|(?<=.)date|utc|epoch)(?:utc|gmt|iso|unix|epoch|[mun]?s)?"
)
_ANY_TIME: Final = re.compile(r"\b(?:time|timestamp|datetime|date|ts|at)\b")
_QUALITY_OF: Final = re.compile(r"(?i)(.+?)[ ._/](q|quality|valid(?:ity)?|status(?:_?code)?|error(?:_?code)?)")
_SEPARATOR: Final = re.compile(r"[./:;=\\](?![^(\[]*[)\]])")

# What holds readings without saying whose they are.
_READINGS: Final = re.compile(r"(?:value|field|reading|measurement|result)s?|data|(?:fault|key|dissolved)?gas(?:es)?")
_ENVELOPE: Final = re.compile(
    r"d|dga|ppm|concentrations?|tags?|metrics|payload|body|messages?|telemetry|state|reported|samples?|records|items"
)
_NOT_READINGS: Final = re.compile(
    r"limit|thresh|alarm|warn|setpoint|error|fail|\b(?:err|diag|config|cfg|meta|qualit|status|enable|calgas)"
    r"|\b(?:fault|code|setting|desired|hh|ll|hihi|lolo|range|span|raw|scale|gain|address|register|count(?:er)?)"
    r"(?:e?s)?\b"
    # These are also found in the names of places.
    r"|^(?:gas )?(?:hi|lo|high|low|upper|lower|sp|trip|age|ma)(?:e?s)?(?: (?:hi|lo|high|low|levels?|values?|bounds?))?$"
)
_SPAN: Final = re.compile(r"(?i)(?<=[a-z]{3})\d+ ?[hdw]$")  # as in delta24h
LIMITS: Final = re.compile(r"(?i)limit(?!ed)|thresh|set.?point")  # unlike "alarm", never said of a reading
_LETTER: Final = re.compile(r"(?i)^[cf][ _-]|[ _-][cf]$")
_CACHED_KEYS: Final = 64


class Vocabulary(NamedTuple):
    """What the settings add to the usual names."""

    device: tuple[str, ...] = ()  # in steps
    listed: tuple[tuple[str, str], ...] = ()  # names and their quantities; if there are any, no other name counts
    further: bool = False  # the names are those of load, heat and oil tests, and not of gases


class KeyName(NamedTuple):
    """`Ch1.TX1.Oil temp (°F)` has a path of two steps, a quantity and a unit."""

    path: tuple[str, ...]
    quantity: str
    unit: Unit
    is_further: bool = False


class ObjectLayout(NamedTuple):
    """The keys of one object, by what they hold."""

    quantities: dict[tuple[str, ...], dict[str, tuple[str, Unit]]]  # by path and quantity: the key and its unit
    further: dict[tuple[str, ...], dict[str, tuple[str, Unit]]]  # likewise
    qualities_of: tuple[tuple[str, str, KeyName], ...]  # keys such as H2_quality, with their last words
    times: tuple[str, ...]
    likely_times: tuple[str, ...]  # that count only if they can be read
    other_times: tuple[str, ...]  # that may be of anything
    date: str | None  # beside a `time` that may be only the time of day
    kinds: tuple[str, ...]  # whose values say what sort of message it is
    value: str | None
    tags: tuple[str, ...]
    qualities: tuple[str, ...]
    errors: tuple[str, ...]
    unit: str | None
    devices: tuple[str, ...]  # whose values name a device
    labels: tuple[str, ...]  # whose values may name a device, or say something else of it
    records: tuple[str, ...]  # whose values tell items apart, but may change from message to message
    tag_records: tuple[str, ...]  # those of them that are not a tag's name
    is_bare: bool = False  # it says nothing of its values: no time, name, quality or unit


def squeezed(key: str) -> str:
    return key.lower().replace("_", "").replace("-", "").replace(" ", "")


def steps_of(name: str) -> tuple[str, ...]:
    return _steps_of(name[:MAX_HEADER])


@lru_cache(maxsize=1024)
def _steps_of(name: str) -> tuple[str, ...]:
    return tuple(step.strip() for step in _SEPARATOR.split(name) if step.strip())


def holds_readings(key: str) -> bool:
    return bool(_READINGS.fullmatch(squeezed(key)))


@lru_cache(maxsize=1024)
def is_nameless(step: str) -> bool:
    return holds_readings(step) or bool(_ENVELOPE.fullmatch(squeezed(step)))


@lru_cache(maxsize=1024)
def holds_other_figures(step: str) -> bool:
    """Whether the gases under a key are limits, rates, codes or the like."""
    is_device = re.fullmatch(r"dev\d*", squeezed(step))  # rather than a deviation
    is_other = (
        is_derived(step) or is_derived(_SPAN.sub("", step.removesuffix("s"))) or _NOT_READINGS.search(words_of(step))
    )
    return bool(is_other) and not (is_nameless(step) or is_device)


def name_of(text: str, vocabulary: Vocabulary) -> KeyName | None:
    return _name_of(text, vocabulary) if len(text) <= MAX_HEADER else None


def any_name_of(text: str, vocabulary: Vocabulary) -> KeyName | None:
    return name_of(text, vocabulary) or name_of(text, vocabulary._replace(further=True))


@lru_cache(maxsize=4096)
def _name_of(text: str, vocabulary: Vocabulary) -> KeyName | None:
    if vocabulary.listed:
        quantity = dict(vocabulary.listed).get(text)
        is_within_device = bool(vocabulary.device) and set(vocabulary.device) <= set(steps_of(text.casefold()))
        path = vocabulary.device if is_within_device else ()
        return KeyName(path, quantity, stated_unit(text, quantity) or OWN_UNIT) if quantity else None
    if whole := _plain((), text, vocabulary):
        return whole
    steps = list(steps_of(text)) or [""]
    while len(steps) > 1 and squeezed(steps[-1]) in VALUE_KEYS:
        steps.pop()
    # In TX1_H2 or H2_avg, only the settings can say that the other word is a device's name.
    if vocabulary.device and (parted := re.fullmatch(rf"(?i)({re.escape(vocabulary.device[-1])})[ _-](.+)", steps[-1])):
        steps[-1:] = parted.groups()
    *folders, last = steps
    is_ratio = bool(folders and _plain((), folders[-1], vocabulary))
    return None if is_ratio else _plain(tuple(folders), last, vocabulary)


def _plain(path: tuple[str, ...], text: str, vocabulary: Vocabulary) -> KeyName | None:
    heading = further_heading_of(text) if vocabulary.further else heading_of(text)
    if not heading or heading.qualifiers or heading.derived:
        return None
    # `bd`, `WTI` or `Ambient` may be in any unit, or be something else. Only edgephm's own name implies its own unit.
    is_unstated = vocabulary.further and text.casefold() != heading.quantity and not stated_unit(text, heading.quantity)
    unit = UNSTATED if is_unstated else unit_of(text, heading.quantity)
    return KeyName(path, heading.quantity, unit, vocabulary.further)


def layout_of(keys: tuple[str, ...], vocabulary: Vocabulary) -> ObjectLayout:
    return (_cached_layout if len(keys) <= _CACHED_KEYS else _layout)(keys, vocabulary)


def _layout(keys: tuple[str, ...], vocabulary: Vocabulary) -> ObjectLayout:
    plain = {squeezed(key): key for key in keys if len(key) <= MAX_HEADER}

    def among(wanted: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(plain[key] for key in wanted if key in plain)

    def like(pattern: re.Pattern[str]) -> tuple[str, ...]:
        return tuple(key for short, key in plain.items() if pattern.fullmatch(short))

    suffixed = (match for key in plain.values() if (match := _QUALITY_OF.fullmatch(key)))
    layout = ObjectLayout(
        quantities=_quantities(keys, vocabulary),
        further={} if vocabulary.listed else _quantities(keys, vocabulary._replace(further=True)),
        qualities_of=tuple((it[0], it[2], name) for it in suffixed if (name := any_name_of(it[1], vocabulary))),
        times=among(_TIME_KEYS),
        likely_times=like(_PLAIN_TIME),
        other_times=tuple(key for key in plain.values() if _ANY_TIME.search(words_of(key))),
        date=plain.get("date") if "time" in plain else None,
        kinds=among(("type", "kind", "group", "name", "measurement")),
        value=next(iter(among(VALUE_KEYS)), None),
        tags=among(_TAG_KEYS),
        qualities=among(_QUALITY_KEYS),
        errors=among(_ERROR_KEYS),
        unit=next(iter(among(("unit", "units", "engunit", "uom"))), None),
        devices=like(_DEVICE_KEY),
        labels=like(_LABEL_KEY),
        records=like(_RECORD_KEY),
        tag_records=tuple(key for key in like(_RECORD_KEY) if squeezed(key) not in _TAG_KEYS),
    )
    return layout._replace(is_bare=not ("tags" in keys or any(layout._replace(quantities={}, further={}, value=None))))


_cached_layout = lru_cache(maxsize=128)(_layout)


def _rank(key: str, name: KeyName) -> int:
    """The lowest is taken: the quantity's own name, then its own unit, then any stated unit."""
    if key == name.quantity:
        return 0
    return {OWN_UNIT: 1, UNSTATED: 3}.get(name.unit, 2)


def _quantities(keys: tuple[str, ...], vocabulary: Vocabulary) -> dict[tuple[str, ...], dict[str, tuple[str, Unit]]]:
    """Choose one key for each quantity."""
    rivals: dict[tuple[tuple[str, ...], str], list[tuple[int, str, Unit]]] = {}
    headings = {key: heading for key in keys if len(key) <= MAX_HEADER and (heading := heading_of(key))}
    has_phases = any(heading.qualifiers in ({"a"}, {"b"}) for heading in headings.values())
    for key in keys:
        # A lone C or F, as in C_H2, stands for a concentration or a float, unless there is a phase A or B.
        is_lettered = key in headings and headings[key].qualifiers in ({"c"}, {"f"}) and not has_phases
        plain = _LETTER.sub("", key) if is_lettered and not vocabulary.listed else key
        if name := name_of(key, vocabulary) or name_of(plain, vocabulary):
            rank = _rank(key, name) + (2 if plain != key else 0)
            rivals.setdefault((name.path, name.quantity), []).append((rank, key, name.unit))
    chosen: dict[tuple[str, ...], dict[str, tuple[str, Unit]]] = {}
    for (path, quantity), ranked in rivals.items():
        (rank, key, unit), *others = sorted(ranked, key=itemgetter(0, 1))
        if not others or others[0][0] != rank:
            chosen.setdefault(path, {})[quantity] = key, unit
        elif not vocabulary.further:
            raise InputError(f"the payload has two keys for {quantity}; say which in `fields`")
    return chosen
