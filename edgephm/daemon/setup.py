"""How settings become a transformer's Diagnoser and Tracker, in the daemon, `replay` and `report` alike."""

import hashlib

from edgephm import __version__
from edgephm.config.settings import Settings, TransformerSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import Model
from edgephm.health.inputs import Provenance
from edgephm.health.tracker import Saved, Tracker
from edgephm.records.event import NAMEPLATE
from edgephm.sources.protocols import gas_monitor_of

REPLAY_EPOCH = "replay"
_DEFAULTS = TransformerSettings()


def transformer_settings(settings: Settings, name: str) -> TransformerSettings:
    """A transformer that is not configured has the defaults."""
    return settings.transformers.get(name) or _DEFAULTS


def diagnoser_for(settings: Settings, name: str, model: Model) -> Diagnoser:
    transformer = transformer_settings(settings, name)
    return Diagnoser(model, transformer, gas_monitor_of(transformer))


def tracker_for(
    settings: Settings, name: str, diagnoser: Diagnoser, epoch: str = REPLAY_EPOCH, saved: Saved | None = None
) -> Tracker:
    transformer = transformer_settings(settings, name)
    configuration = hashlib.blake2s(transformer.model_dump_json().encode(), digest_size=4).hexdigest()
    known = vars(transformer) | {"timezone": settings.timezone and settings.timezone.key}
    nameplate = {field: known[field] for field in NAMEPLATE if known[field]}
    versions = __version__, diagnoser.model.version, configuration
    provenance = Provenance(settings.gateway, epoch, *versions, nameplate, settings.zone)
    return Tracker(name, transformer.alarms, diagnoser, provenance, saved)
