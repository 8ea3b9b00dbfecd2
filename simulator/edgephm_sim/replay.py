"""Runs a log through the daemon's own logic, storing nothing."""

from collections.abc import Iterable, Mapping
from operator import attrgetter

from edgephm.config.settings import Settings
from edgephm.daemon.setup import diagnoser_for, tracker_for
from edgephm.diagnosis.model import load_model
from edgephm.health.replay import replay
from edgephm.reading import Reading
from edgephm.records.event import Event


def replay_fleet(readings: Mapping[str, Iterable[Reading]], settings: Settings) -> list[Event]:
    """Return every transformer's events, in time order."""
    model = load_model(settings.model)
    events: list[Event] = []
    default = diagnoser_for(Settings(), "", model)  # most of a laboratory's fleet is not configured
    for name, own in readings.items():
        diagnoser = diagnoser_for(settings, name, model) if name in settings.transformers else default
        events += replay(tracker_for(settings, name, diagnoser), own)
    return sorted(events, key=attrgetter("time"))
