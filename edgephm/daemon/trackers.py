"""How settings become a transformer's Diagnoser and Tracker, in the daemon, `replay` and `report` alike."""

import hashlib
from collections.abc import Iterable, Mapping
from operator import attrgetter

from edgephm import __version__
from edgephm.config.settings import Settings, TransformerSettings
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.diagnosis.model import Model, load_model
from edgephm.health.inputs import Provenance
from edgephm.health.replay import replay
from edgephm.health.tracker import Saved, Tracker
from edgephm.reading import Reading
from edgephm.records.event import NAMEPLATE, Event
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


def replay_fleet(readings: Mapping[str, Iterable[Reading]], settings: Settings) -> list[Event]:
    """Run logs through new trackers, storing nothing, and return the events in time order."""
    model = load_model(settings.model)
    events: list[Event] = []
    default = diagnoser_for(Settings(), "", model)  # most of a laboratory's fleet is not configured
    for name, own in readings.items():
        diagnoser = diagnoser_for(settings, name, model) if name in settings.transformers else default
        events += replay(tracker_for(settings, name, diagnoser), own)
    return sorted(events, key=attrgetter("time"))
