"""The patterns of words.toml, joined across its languages."""

import re
import tomllib
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Final


def fold(text: str) -> str:
    """Return text in lower case, without accents, and with subscripts and wide letters made plain."""
    if text.isascii():
        return text.lower()
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text)).casefold()


_LANGUAGES: Final = tomllib.loads(fold(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))).values()


def any_of(*kinds: str) -> str:
    """Return a pattern for the words of these kinds."""
    return _either([language[kind] for language in _LANGUAGES for kind in kinds if kind in language])


def within(*kinds: str) -> str:
    """Return a pattern that finds them among other words."""
    found = [(each[kind], each.get("spaced", True)) for each in _LANGUAGES for kind in kinds if kind in each]
    whole = _either([words for words, spaced in found if spaced])
    return _either([rf"\b{whole}\b", *(words for words, spaced in found if not spaced)])


def each_of(kind: str) -> list[str]:
    """Return a pattern for each place in a kind that is a list, such as the months."""
    return list(map(_either, zip(*(language[kind] for language in _LANGUAGES if kind in language), strict=True)))


def _either(patterns: Iterable[str]) -> str:
    return f"(?:{'|'.join(patterns) or '(?!)'})"
