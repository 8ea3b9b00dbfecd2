"""One reading typed on the command line, as a file of one row would give it."""

from collections.abc import Mapping

import numpy as np

from edgephm.config.files import FileOptions
from edgephm.errors import InputError
from edgephm.reading import ABSENT, values_of
from edgephm.sources.cells import DASHES, parse_value
from edgephm.sources.files.batch import Batch
from edgephm.sources.files.numbers import settle_decimal


def typed_batch(texts: Mapping[str, str], options: FileOptions) -> Batch:
    commas = "," in "".join(texts.values())
    decimal = options.decimal or (
        settle_decimal([{gas: [text] for gas, text in texts.items()}], None) if commas else "."
    )
    parsed = {gas: 0.0 if text in DASHES else parse_value(gas, text, decimal) for gas, text in texts.items()}
    values, invalid = values_of(parsed)
    if invalid:
        raise InputError("; ".join(f"--{gas} {value.raw!r} is {value.reason}" for gas, value in invalid.items()))
    from_lab = np.array([options.origin != "monitor"])
    return Batch(
        [1], np.array([values]), {}, np.array([ABSENT]), from_lab, {"transformer": [options.transformer or ""]}
    )
