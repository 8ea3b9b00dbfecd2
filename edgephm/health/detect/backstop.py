"""Fixed rules that learn nothing and that nothing can discount. They know only the gas, and what people were told."""

from typing import Final

from edgephm.health.detect import codes
from edgephm.health.detect.history import vouched_for
from edgephm.health.detect.layout import inner
from edgephm.health.detect.rules import Thresholds
from edgephm.health.detect.state import ONE_READING, Cause, Channel, DetectorState, Episode
from edgephm.reading import N_KEY_GASES
from edgephm.records.event import CRITICAL, NONE, WARNING

BACKSTOP_RULE: Final = -1


@inner
def seen(channel: Channel, confirmed: bool) -> float:
    return float(channel.latest) if channel.alone and not confirmed else vouched_for(channel)


@inner
def enforce(state: DetectorState, limits: Thresholds, episode: Episode, cause: Cause, confirmed: bool) -> None:
    """Raise a cause to what gas so far above the last call demands, however slowly or excusably it came."""
    for gas in range(N_KEY_GASES):
        untold = seen(state.channels[gas], confirmed) - episode.told[gas]
        severity = NONE
        if untold >= max(limits.backstop_warning[gas], episode.told[gas] / 2):
            severity = CRITICAL if confirmed and untold >= limits.backstop_critical[gas] else WARNING
        if severity > cause.severity:
            cause.severity, cause.rule, cause.span, cause.gas = severity, BACKSTOP_RULE, ONE_READING, gas


@inner
def heard_again(level: float, told: float, high: float, leading: bool) -> int:
    """A fault that goes on is heard again: as its leading gas passes Table 2, and as any gas above that doubles."""
    if leading and told <= high < level:
        return codes.PASSED_LIMIT
    return codes.DOUBLED if level >= 2 * max(told, high) else codes.NO_CALL
