"""What a column's header, or a message's key, says that it holds."""

import re
from functools import lru_cache
from typing import Final, NamedTuple

from edgephm.reading import FURTHER, GASES, MONITORED, QUANTITY
from edgephm.sources.units import MAX_HEADER, without_unit
from edgephm.sources.words import any_of, fold, within


def _own_words(name: str) -> str:
    """What its row in QUANTITY calls a quantity, so that a new one is known without an entry in words.toml."""
    return f"{re.escape(fold(QUANTITY[name].words))}|{name.replace('_', ' ')}"


# The longest first, or `CO 2` would be CO.
_NAMES: Final = {name: f"{any_of(name)}|{name.replace('_', ' ')}" for name in sorted(MONITORED, key=len)[::-1]}
_QUANTITY: Final = re.compile("|".join(rf"\b(?P<{name}>{words})\b" for name, words in _NAMES.items()))
_FURTHER: Final = {
    **{name: re.compile(rf"{within(name)}|\b(?:{_own_words(name)})\b") for name in FURTHER},
    "oil_temp": re.compile(within("top_oil")),
}
_JOINED: Final = re.compile(rf"{any_of('joined')}|(?<=[\u4e00-\u9fff])[a-z\d]+|[a-z\d]+(?=[\u4e00-\u9fff])")
# In Russian a formula is often typed with letters that only look Latin. A letter alone is a phase.
_FORMULA: Final = re.compile(r"\b(?:[choсно\d]{2,}|[сно](?= \d))\b")
_TO_LATIN: Final = str.maketrans("сно", "cho")
_PLAIN: Final = re.compile(rf"\b{any_of('plain', 'link')}\b")
_DERIVED: Final = re.compile(rf"[%δ∆^]|/ ?(?:\d+ ?)?(?:d|h|hr|w|wk|m|mo|y|yr|a|j|dt)\b|{within('derived', 'limit')}")


class Heading(NamedTuple):
    """A header that names one quantity."""

    quantity: str
    qualifiers: frozenset[str]  # its other words, such as the name of a compartment
    derived: bool  # a rate, limit, share or the like


def words_of(header: str) -> str:
    """Return a header's words, folded, with one space between them: `SampleDate_UTC` gives `sample date utc`."""
    return " ".join(re.findall(r"[^\W_]+", fold(_parted(header))))


def is_derived(header: str) -> bool:
    text = without_unit(header)
    return bool(_DERIVED.search(fold(text)) or _DERIVED.search(words_of(text)))


@lru_cache(maxsize=4096)
def heading_of(header: str) -> Heading | None:
    """Return what a header says, or None unless it names exactly one of the quantities that gas monitors give."""
    named, _ = _named(without_unit(header))
    if len(named) != 1:
        return None
    text = without_unit(header, quantity := named.pop())  # the C of `H2 (C)` is a phase
    above, slash, below = text.partition("/")
    is_ratio = bool(slash and _named(above)[0] and _named(below)[1] and not _named(below)[0])
    return Heading(quantity, _named(text)[1], is_ratio or is_derived(header))


@lru_cache(maxsize=4096)
def further_heading_of(header: str) -> Heading | None:
    """Return what a header says of load, heat or an oil test.

    Their words are everyday ones, as in `H2 at full load`, so they are tried only where no gas is meant.
    """
    first = heading_of(header)
    if first and (first.quantity in GASES or not (first.derived or first.qualifiers)):
        return None
    found, whole = [], words_of(header)
    for quantity, name in _FURTHER.items():
        # The second is for a unit that is part of the name, as in `Moisture (%RS)`.
        for words in (words_of(without_unit(_parted(header), quantity)), whole) if name.search(whole) else ():
            if name.search(words):
                others = _PLAIN.sub(" ", name.sub(" ", words))
                found.append(Heading(quantity, frozenset(others.split()), bool(_DERIVED.search(others))))
    best = min(found, key=lambda heading: len(heading.qualifiers), default=None)
    return None if first and best and best.qualifiers else best


def any_heading_of(header: str) -> Heading | None:
    return further_heading_of(header) or heading_of(header)


def _parted(header: str) -> str:
    return re.sub(r"(?<=[a-z]{2})(?=[A-Z])|(?<=[A-Z\d])(?=[A-Z][a-z]{2})", " ", header[:MAX_HEADER])


def _named(text: str) -> tuple[set[str], frozenset[str]]:
    """Return the quantities that a text names, and its other words that matter."""
    words = " ".join(_JOINED.sub(r" \g<0> ", words_of(text)).split())
    words = words if words.isascii() else _FORMULA.sub(lambda formula: formula[0].translate(_TO_LATIN), words)
    others = frozenset(_PLAIN.sub(" ", _QUANTITY.sub("|", words)).replace("|", " ").split())
    return {str(match.lastgroup) for match in _QUANTITY.finditer(words)}, others
