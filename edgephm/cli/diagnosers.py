"""Turns the configuration and the flags of `diagnose` into the Diagnoser for each row of a file."""

from collections.abc import Callable, Iterator, Mapping
from datetime import UTC, tzinfo
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from edgephm.config.asset import Asset
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import load_model
from edgephm.errors import InputError, did_you_mean
from edgephm.sources.files import Batch

_MOST_UNKNOWN_TOLD = 20


class Diagnosers:
    def __init__(
        self, config: Path | None, model: Path | None, traits: Mapping[str, object], tell: Callable[[str], None]
    ) -> None:
        """`traits` are fields of Asset, which apply to every transformer, over what the configuration says."""
        self.zone: tzinfo = UTC
        self._tell = tell
        self._unknown: set[str] = set()
        self._configured: dict[str, Diagnoser] = {}
        asset = _asset(traits)
        if config:
            from edgephm.config.loading import load_settings
            from edgephm.daemon.trackers import diagnoser_for

            settings = load_settings(config)
            self.zone, loaded = settings.zone, load_model(model or settings.model)
            for name in settings.transformers:
                own = diagnoser_for(settings, name, loaded)
                self._configured[name] = Diagnoser(loaded, own.asset.model_copy(update=traits), own.instrument)
        else:
            loaded = load_model(model)
        self._default = Diagnoser(loaded, asset)

    @property
    def assets(self) -> dict[str, Asset]:
        return {name: diagnoser.asset for name, diagnoser in self._configured.items()}

    def diagnoser(self, name: str) -> Diagnoser:
        """A row that names no transformer belongs to the configured one, if there is only one."""
        if name in self._configured:
            return self._configured[name]
        if not name and len(self._configured) == 1:
            return next(iter(self._configured.values()))
        if self._configured and name not in self._unknown and len(self._unknown) < _MOST_UNKNOWN_TOLD:
            self._unknown.add(name)
            subject = f"{name!r} is not configured" if name else "no transformer is named (--transformer names one)"
            self._tell(f"{subject}, so the default settings apply{did_you_mean(name, self._configured)}")
        return self._default

    def shares(self, batch: Batch) -> Iterator[tuple[Diagnoser, Batch]]:
        """Split a batch into the rows that one call of `diagnose_batch` can take."""
        if not self._configured:
            yield self._default, batch
            return
        owners = list(map(self.diagnoser, batch.names))
        identities = np.array(list(map(id, owners)))
        for owner in dict.fromkeys(owners):
            owned = identities == id(owner)
            if monitored := batch.where(owned & ~batch.from_lab):
                yield owner, monitored
            if sampled := batch.where(owned & batch.from_lab):  # to which the monitor's accuracy does not apply
                yield Diagnoser(owner.model, owner.asset), sampled


def _asset(traits: Mapping[str, object]) -> Asset:
    try:
        return Asset.model_validate(traits)
    except ValidationError as error:
        mistake = error.errors()[0]
        raise InputError(f"--{mistake['loc'][0]} {mistake['msg'].removeprefix('Input ')}") from None
