"""Makes the sources that a configuration needs. `config.inputs.InputSettings` lists the protocols."""

import pkgutil
from collections.abc import Mapping
from itertools import combinations
from typing import Any

from edgephm.config.inputs import INPUT_PROTOCOLS, input_name, table_of
from edgephm.config.settings import Settings, TransformerSettings
from edgephm.errors import InputError
from edgephm.reading import Instrument
from edgephm.sources.contract import Source


def _source(protocol: str) -> type[Source[Any]]:
    source: type[Source[Any]] = pkgutil.resolve_name(INPUT_PROTOCOLS[protocol].source)
    return source


def sources_for(settings: Settings) -> dict[str, Source[Any]]:
    """Return a source for each protocol in use, checked but not started."""
    sources = {
        name: _source(name)(inputs, settings) for name in INPUT_PROTOCOLS if (inputs := settings.inputs_by(name))
    }
    for name, transformer in settings.transformers.items():
        _require_one_input_a_quantity(name, transformer, sources)
    return sources


def _require_one_input_a_quantity(
    transformer: str, settings: TransformerSettings, sources: Mapping[str, Source[Any]]
) -> None:
    """Two instruments never agree, so a baseline that took turns between them would rise and fall with no fault."""
    chosen = {(table.filed_as, quantity) for _, table in settings.sources.values() for quantity in table.quantities}
    gives = {}
    for label, (protocol, table) in settings.sources.items():
        name = input_name(transformer, label)
        own = {(table.filed_as, quantity) for quantity in table.quantities or sources[protocol].quantities(name)}
        gives[table_of(name, protocol)] = own if table.quantities else own - chosen
    for one, other in combinations(gives, 2):
        if both := sorted(quantity for _, quantity in gives[one] & gives[other]):
            raise InputError(
                f"{one} and {other} both give {', '.join(both)}, and two instruments cannot share a baseline; "
                "list each in the `quantities` of one of them only"
            )


def instruments_of(settings: TransformerSettings) -> dict[str, Instrument]:
    """Return what is known of the instrument behind each of a transformer's inputs, by label."""
    return {label: _source(protocol).instrument(table) for label, (protocol, table) in settings.sources.items()}


def gas_monitor_of(settings: TransformerSettings) -> Instrument:
    """Return a transformer's instruments as the alarms see them: the monitor's pace, and the accuracy of each gas."""
    instruments = instruments_of(settings)
    accuracy = {gas: each for other in reversed(instruments.values()) for gas, each in other.accuracy.items()}
    monitor = instruments.get("", Instrument())
    # A further input was set up for such quantities, and the alarms cannot tell its values from the monitor's.
    return Instrument(monitor.cycle, accuracy, frozenset() if settings.inputs else monitor.assumed_units)
