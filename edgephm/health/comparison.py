"""Whether the laboratory agrees with the monitor."""

from typing import Final

from edgephm.health.detect.rules import MIN_RISE
from edgephm.health.detect.state import CHANNELS
from edgephm.health.detector import Detector
from edgephm.health.lifecycle import Finding
from edgephm.health.wording import listed, ppm
from edgephm.reading import LABELS, N_GASES, N_KEY_GASES
from edgephm.records.event import ADVISORY, Severity
from edgephm.times import DAY

# Between instruments, where the monitor states no accuracy: ppm of each gas, or this share of its level.
_USUAL_AGREEMENT: Final = [(ppm, 0.15) for ppm in (15, 10, 10, 10, 1, 25, 100)]
_NEAR: Final = 2 * DAY
_SETTLING: Final = 20 * DAY  # after a drop
_ADVICE: Final = "Sample again. If the laboratory is confirmed, have the monitor calibrated, then rebaseline."


def compare(lab: Detector, monitor: Detector) -> Finding | None:
    """Report the gases on which the latest sample and the monitor differ by more than both their accuracies."""
    time, known = lab.pace.last, monitor.state
    if monitor.standing.episode.severity > ADVISORY or abs(known.drop.time - time) < _SETTLING:
        return None  # the gas is changing too fast
    stated, lab_accuracy = lab.diagnoser.instrument.accuracy, lab.limits.tuning.lab_accuracy
    apart, compared = {}, False
    for gas, sampled in enumerate(lab.state.channels[:N_GASES]):
        history = known.histories[gas]
        nearest = min(history.buckets[: history.count], key=lambda bucket: abs(bucket.time - time), default=None)
        # Older buckets are wider, in proportion to their age.
        if sampled.time < time or not nearest or abs(nearest.time - time) > _NEAR + (known.time - time) / 4:
            continue
        least, share = stated.get(CHANNELS[gas], _USUAL_AGREEMENT[gas])
        of_monitor = max(least, share * nearest.level, 2 * known.channels[gas].noise)
        compared = True
        if abs(sampled.latest - nearest.level) > of_monitor + max(MIN_RISE[gas] / 2, lab_accuracy * sampled.latest):
            apart[gas] = f"{LABELS[CHANNELS[gas]]} {ppm(sampled.latest)} ppm against {ppm(nearest.level)}"
    if not apart:
        return (
            Finding(time, "sensor", "comparison", None, "The laboratory agrees with the monitor.") if compared else None
        )
    severity: Severity = "warning" if min(apart) < N_KEY_GASES else "advisory"
    message = f"The laboratory disagrees with the monitor: {listed(apart.values())}."
    return Finding(time, "sensor", "comparison", severity, message, _ADVICE)
