"""One reading typed on the command line, as a file of one row would give it."""

import math
from collections.abc import Mapping

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError, did_you_mean
from edgephm.reading import ABSENT, GASES, QUANTITY, Invalid, values_of
from edgephm.sources.cells import DASHES, parse_measure, parse_value
from edgephm.sources.files.batch import Batch
from edgephm.sources.files.values import settle_decimal
from edgephm.sources.units import CHOICES, NO_RATING, UNRATED_REASON, Rating


def typed_values(
    given: Mapping[str, float | str], decimal: str | None = None, prefix: str = "--", rating: Rating = NO_RATING
) -> dict[str, float]:
    """Return values by quantity, in a reading's encoding, or say which cannot be. A name is shown after `prefix`."""
    if unknown := given.keys() - QUANTITY.keys():
        raise InputError(f"there is no quantity {min(unknown)[:40]!r}{did_you_mean(min(unknown), QUANTITY)}")
    texts = {name: text for name, text in given.items() if isinstance(text, str)}
    if not decimal and "," in "".join(texts.values()):
        decimal = settle_decimal([{name: [text] for name, text in texts.items()}], None)
    values, mistakes = {}, []
    for name, raw in given.items():
        if isinstance(raw, str):
            value = 0.0 if raw in DASHES and name in GASES else parse_value(name, raw, decimal or ".", rating=rating)
        else:
            value = parse_measure(name, raw)
        if isinstance(value, Invalid):
            mistakes.append(f"{prefix}{name.replace('_', '-') if prefix else name} {value.raw!r} {_fault(name, value)}")
        elif not math.isnan(value):
            values[name] = value
    if mistakes:
        raise InputError("; ".join(mistakes))
    return values


def _fault(name: str, value: Invalid) -> str:
    if value.reason == UNRATED_REASON:
        return "needs the rating: give the transformer its kv and mva, or give the load in pu or %"
    hint = f" (a bare number is in {QUANTITY[name].unit}; or end it with its unit)" if name in CHOICES else ""
    return f"is {value.reason}{hint}"


def typed_batch(texts: Mapping[str, str], options: FileOptions) -> Batch:
    values, _ = values_of(typed_values(texts, options.decimal))
    from_lab = np.array([options.origin != "monitor"])
    return Batch(
        [1], np.array([values]), {}, np.array([ABSENT]), from_lab, {"transformer": [options.transformer or ""]}
    )
