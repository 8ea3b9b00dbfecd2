"""Runs each kernel once, so that compiling or loading it never delays a real reading."""

from edgephm.config.settings import Settings
from edgephm.daemon.setup import tracker_for
from edgephm.diagnosis.diagnoser import Diagnoser
from edgephm.reading import QUANTITIES, Reading
from edgephm.times import HOUR


def warm_up(diagnoser: Diagnoser) -> None:
    """Put a throwaway transformer through a sudden fault."""
    tracker = tracker_for(Settings(), "warm-up", diagnoser)
    for hour, ppm in enumerate((5.0, 5.0, 5.0, 5000.0, 6000.0)):
        reading = Reading("warm-up", hour * HOUR, (ppm,) * len(QUANTITIES))
        tracker.step([reading])
        tracker.prognosis()
        tracker.assessment()
        diagnoser.diagnose(reading)
