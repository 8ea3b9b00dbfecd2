"""The thermal model of the loading guide, IEC 60076-7: hot spot, ageing, and the load that keeps within limits."""

import math
from typing import Annotated, Final

from edgephm.config.thermal import ThermalSettings
from edgephm.health.detect.layout import Array, Code, Flag, Float, Record, Time, allocate, fill, inner
from edgephm.jit import kernel

_MOMENTS: Final = 32  # of a period of load, at which its temperatures are checked
_HALVINGS: Final = 12
_CHARRED: Final = 250.0  # °C, beyond which a rate of ageing means nothing


class Guide(Record):
    """One transformer's constants and limits."""

    x: Time
    y: Time
    k11: Time
    k21: Time
    k22: Time
    oil_time_constant: Time
    winding_time_constant: Time
    top_oil_rise: Time
    hot_spot_rise: Time
    loss_ratio: Time
    upgraded: Flag
    described: Flag  # its owner has said how it is cooled
    unit_unknown: Code  # the gauges whose unit nobody has stated, unless it is described
    own_gradient: Flag  # the hot spot's rise is this transformer's, not an example
    own_rises: Flag  # and so is the top oil's
    oil_is_top: Flag  # as stated; with neither of these, it is only taken to be
    oil_is_elsewhere: Flag
    hot_spot_limits: Annotated[Array[Float], 3]
    top_oil_limits: Annotated[Array[Float], 2]
    max_load: Time


def guide_for(settings: ThermalSettings, unit_unknown: int = 0) -> Array[Guide]:
    fields = settings.model_dump() | settings.constants._asdict()
    fields |= {
        "upgraded": settings.paper == "upgraded",
        "described": bool(settings.cooling),
        "unit_unknown": 0 if settings.cooling else unit_unknown,
        "own_gradient": bool(settings.hot_spot_rise),
        "own_rises": bool(settings.hot_spot_rise and settings.top_oil_rise),
        "oil_is_top": settings.oil_temp_is_top is True,
        "oil_is_elsewhere": settings.oil_temp_is_top is False,
    }
    if settings.cooling == "distribution" and "hot_spot_limits" not in settings.model_fields_set:
        normal, long_emergency, _ = settings.hot_spot_limits  # the guide sets them no limit for a short one
        fields["hot_spot_limits"] = normal, long_emergency, long_emergency
    guides = allocate(Guide)
    fill(guides, fields)
    return guides


class Rises(Record):
    """The model's states, in K. The hot spot is `winding - flow` over the top oil."""

    oil: Time  # over the ambient, as that has lately been
    winding: Time
    flow: Time  # what the oil carries off, once it has sped up


@inner
def gain(elapsed: float, time_constant: float, by_difference: bool) -> float:
    """The share of the way to its target that a state goes.

    The guide's worked example takes differences, which hold only for short steps. The exponential holds for any.
    """
    return elapsed / time_constant if by_difference else -math.expm1(-elapsed / time_constant)


@inner
def oil_gain(guide: Guide, elapsed: float, by_difference: bool) -> float:
    return gain(elapsed, guide.k11 * guide.oil_time_constant, by_difference)


@inner
def step(guide: Guide, before: Rises, load: float, elapsed: float, by_difference: bool) -> tuple[float, float, float]:
    """Return the states after a period of steady load."""
    losses = (1 + guide.loss_ratio * load**2) / (1 + guide.loss_ratio)
    oil, gradient = guide.top_oil_rise * losses**guide.x, guide.hot_spot_rise * load**guide.y
    winding_gain = gain(elapsed, guide.k22 * guide.winding_time_constant, by_difference)
    flow_gain = gain(elapsed, guide.oil_time_constant / guide.k22, by_difference)
    return (
        before.oil + oil_gain(guide, elapsed, by_difference) * (oil - before.oil),
        before.winding + winding_gain * (guide.k21 * gradient - before.winding),
        before.flow + flow_gain * ((guide.k21 - 1) * gradient - before.flow),
    )


@inner
def ageing_rate(guide: Guide, hot_spot: float) -> float:
    hot_spot = min(hot_spot, _CHARRED)
    if guide.upgraded:
        return math.exp(15000 / 383 - 15000 / (hot_spot + 273))
    return math.pow(2.0, (hot_spot - 98) / 6)


@kernel()
def rate_of_ageing(guides: Array[Guide], hot_spot: float) -> float:
    return ageing_rate(guides[0], hot_spot)


class StartingPoint(Record):
    """Where a period of load would start from."""

    rises: Rises
    top_oil: Time
    hotter: Time  # K by which the winding is measured to be hotter than the model has it
    warming: Time  # K by which the ambient may yet rise
    weakness: Time  # the oil's rise, over what it was while the cooling was sound


@kernel()
def most_load(
    guides: Array[Guide], starts: Array[StartingPoint], lasting: float, top_oil: float, hot_spot: float
) -> float:
    """Return the highest steady load that keeps within two limits for a time."""
    guide, start = guides[0], starts[0]
    low, high = 0.0, 2 * guide.max_load
    for _ in range(_HALVINGS):
        load = (low + high) / 2
        if load <= guide.max_load and _keeps_within(guide, start, load, lasting, top_oil, hot_spot):
            low = load
        else:
            high = load
    return low


@inner
def _keeps_within(
    guide: Guide, start: StartingPoint, load: float, lasting: float, top_oil: float, hot_spot: float
) -> bool:
    """What is too hot already must get no hotter, and be within its limit by the end."""
    now = start.rises
    hot_spot_now = start.top_oil + now.winding - now.flow + start.hotter
    for moment in range(1, _MOMENTS + 1):
        elapsed = lasting * (moment / _MOMENTS) ** 2  # closer together at first, where the winding overshoots
        rise, winding, flow = step(guide, now, load, elapsed, False)
        oil = start.top_oil + start.weakness * (rise - now.oil) + oil_gain(guide, elapsed, False) * start.warming
        hottest = oil + winding - flow + start.hotter
        if oil > top_oil and (moment == _MOMENTS or oil > start.top_oil):
            return False
        if hottest > hot_spot and (moment == _MOMENTS or hottest > hot_spot_now):
            return False
    return True
