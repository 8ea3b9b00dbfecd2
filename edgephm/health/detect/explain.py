"""What looks like a fault and is none. Each look-alike needs a sign that a fault would not give, and has a bound."""

import math

from edgephm.health.detect import codes
from edgephm.health.detect.history import level_at
from edgephm.health.detect.layout import inner
from edgephm.health.detect.rules import Thresholds
from edgephm.health.detect.screen import is_witness
from edgephm.health.detect.state import N_SPANS, Allowance, DetectorState, Rise, Scratch, SpanRises, Standing
from edgephm.reading import C2H2, CO, CO2, H2, N_GASES, N_KEY_GASES
from edgephm.times import YEAR


@inner
def explain(standing: Standing, state: DetectorState, limits: Thresholds, scratch: Scratch) -> None:
    """Allow each rise the most that any one look-alike can account for."""
    for index in range(N_SPANS):
        span = scratch.spans[index]
        if not span.notable:
            continue
        gain, returned = _common_gain(state, span), _returned_share(state, limits, span)
        seasonal = min(gain, limits.tuning.most_gain)
        recalibrated = min(seasonal, _least_gain(limits, span, H2))  # hydrogen often has its own sensor
        unwitnessed = not max(_missing(state, span.rises[CO2], CO2), 0.0) > state.drop.before[CO2] / 4
        for gas in range(N_KEY_GASES):
            rise, allowance = span.rises[gas], span.allowances[gas]
            allowance.ppm, allowance.reason = 0.0, codes.UNEXPLAINED
            if rise.measured:
                _allow(allowance, codes.DEALT_WITH, _dealt_with(standing, rise, gas))
                _allow(allowance, codes.DIP, _dip(state, limits, rise, gas))
                across = rise.earliest < state.drop.time - limits.tuning.drop_takes  # later spans tell what is new
                _allow(allowance, codes.RETURN, _missing(state, rise, gas) * (1.0 if across else returned))
                _allow(allowance, codes.REBOUND, _rebound(state, limits, rise, gas) if unwitnessed else 0.0)
                shared = seasonal if gas == H2 or rise.elapsed > limits.tuning.season_shows else recalibrated
                _allow(allowance, codes.COMMON_GAIN, shared * rise.start)
                _allow(allowance, codes.WARM_UP, _warm_up(standing, state, limits, span, gas, gain))


@inner
def _allow(allowance: Allowance, reason: int, ppm: float) -> None:
    if ppm > allowance.ppm:
        allowance.ppm, allowance.reason = ppm, reason


@inner
def _dealt_with(standing: Standing, rise: Rise, gas: int) -> float:
    """The gas of an episode that is over, up to the level at which it ended."""
    episode = standing.episode
    return episode.accepted[gas] - rise.start if rise.earliest < episode.ended_at else 0.0


@inner
def _dip(state: DetectorState, limits: Thresholds, rise: Rise, gas: int) -> float:
    """No gas leaves the oil by itself within days, so one that dipped alone may return to where it was."""
    channel, tuning = state.channels[gas], limits.tuning
    if channel.sampled or rise.since - tuning.dip_lasts < state.drop.time:
        return 0.0
    was = level_at(state.histories[gas], rise.since - tuning.dip_lasts)
    with_others = max(state.drop.time, state.channels[CO2].dipped_at) + tuning.drop_takes
    if max(with_others, rise.since - tuning.fade_takes) < channel.dipped_at:
        was = max(was, channel.dipped_from)
    return was - rise.start if was - rise.start > tuning.dip_noises * channel.noise else 0.0


@inner
def _missing(state: DetectorState, rise: Rise, gas: int) -> float:
    """How far a gas was below its level before the latest drop, which bounds all that can come back."""
    return state.drop.before[gas] - rise.start if rise.measured and rise.since - state.drop.time < YEAR else 0.0


@inner
def _returned_share(state: DetectorState, limits: Thresholds, span: SpanRises) -> float:
    """After degassing or a blind period all gases come back together, so the witnesses show how far that has gone."""
    oxides, smallest = 0.0, math.inf
    for gas in range(N_GASES):
        rise = span.rises[gas]
        if rise.measured and is_witness(state, limits, gas, state.drop.before[gas]):
            missing = _missing(state, rise, gas)
            regained = state.channels[gas].latest - rise.start + (0.0 if gas > C2H2 else state.channels[gas].noise)
            share = regained / missing if missing > 0 else 0.0
            oxides, smallest = max(oxides, share if gas > C2H2 else 0.0), min(smallest, share)
    # Fault gases alone vouch for a monitor that sees the oil again, but not for oil that was truly degassed.
    share = oxides if state.drop.declared or smallest == math.inf else max(oxides, smallest)
    return min(share if state.sampled else limits.tuning.return_slack * share, 1.0)


@inner
def _rebound(state: DetectorState, limits: Thresholds, rise: Rise, gas: int) -> float:
    """Where a person says that the oil was degassed, paper gives some gas back: less each day, for a season."""
    drop, lasts = state.drop, limits.tuning.rebound_lasts
    if not drop.declared:
        return 0.0
    opens = min(max(rise.since - drop.time, 0.0) / lasts, 1.0)
    closes = min(max(state.channels[gas].time - drop.time, 0.0) / lasts, 1.0)
    return _missing(state, rise, gas) * limits.tuning.rebound_share * ((1 - opens) ** 3 - (1 - closes) ** 3)


@inner
def _common_gain(state: DetectorState, span: SpanRises) -> float:
    """The share by which CO and CO2 have both risen, as they do with the seasons or a new calibration."""
    gain = math.inf
    for gas in (CO, CO2):
        rise = span.rises[gas]
        if rise.measured and state.channels[gas].latest > 0:
            gain = min(gain, max(rise.confirmed, rise.latest) / max(rise.start, 1.0))
    return max(gain, 0.0) if gain < math.inf else 0.0


@inner
def _least_gain(limits: Thresholds, span: SpanRises, but: int) -> float:
    """The most by which the key gases, but for one, can all have risen. A fault makes more of some than of others."""
    smallest = math.inf
    for gas in range(N_KEY_GASES):
        rise = span.rises[gas]
        if gas != but and rise.measured and rise.start + max(rise.latest, 0.0) > 2 * limits.min_rise[gas]:
            smallest = min(smallest, (max(rise.confirmed, rise.latest) + rise.error / 2) / max(rise.start, 1.0))
    return max(smallest, 0.0)


@inner
def _warm_up(
    standing: Standing, state: DetectorState, limits: Thresholds, span: SpanRises, gas: int, gain: float
) -> float:
    """A new monitor climbs to the truth in its first days: as CO and CO2 do or, without them, as every gas does."""
    rise = span.rises[gas]
    if state.channels[gas].sampled or rise.earliest > standing.started_at + limits.tuning.warm_up:
        return 0.0
    if state.channels[CO].count or state.channels[CO2].count:
        return gain * max(rise.start, 0.0 if gas == C2H2 else limits.min_rise[gas])
    smallest = _least_gain(limits, span, gas)
    blind = 0.0 if gas == C2H2 else limits.tuning.unwitnessed_warm_up * limits.min_rise[gas]
    return blind + (smallest * rise.start if smallest < math.inf else 0.0)
