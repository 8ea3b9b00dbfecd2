"""Makes a transformer's Summary from its tracker: in the daemon, from a stopped store, and for a file alike."""

import math
from collections.abc import Iterator, Mapping
from typing import Final

from edgephm.diagnosis.limits import limits_for
from edgephm.health import wording
from edgephm.health.detect import codes, forecast
from edgephm.health.detector import Detector, energy_intensity
from edgephm.health.tracker import Tracker
from edgephm.reading import (
    ABSENT,
    H2,
    INDEX,
    KEY_GASES,
    LABELS,
    N_GASES,
    ORIGINS,
    QUANTITIES,
    QUANTITY,
    Origin,
    Reading,
)
from edgephm.records.assessment import LoadAnswer
from edgephm.records.diagnosis import Prognosis, Rates
from edgephm.records.event import KINDS, Alarm
from edgephm.records.logbook import known_values
from edgephm.records.summary import Gassing, Summary, Value
from edgephm.times import DAY, YEAR, as_datetime, spoken

_Sampled = Mapping[str, tuple[float, float]]

_SIGNIFICANT_ERRORS: Final = 3
_NOTICEABLE_A_DAY: Final = 0.001  # of the level
# The energy index leaves hydrogen out, and so would call every partial discharge slow.
_AS_METHANE: Final = energy_intensity([gas == "ch4" for gas in KEY_GASES])
_LOAD_WORDS: Final = {"yes": ", with load", "no": ", whatever the load"}


def summarise(
    tracker: Tracker, latest: Reading | None, now: float, source: str | None = None, sampled: _Sampled | None = None
) -> Summary:
    """`latest` is the last reading of gases, and `source` says where readings come from.

    `sampled` has a meter's latest values with their times, which may be newer than any reading.
    """
    asset, alarms = tracker.diagnoser.asset, tracker.alarms()
    validity, assessment = tracker.validity(), tracker.assessment()
    diagnosis = tracker.diagnoser.diagnose(latest) if latest else None
    if diagnosis:
        diagnosis.prognosis = tracker.prognosis()
    gassing = _gassing(tracker)
    summary = Summary(
        gateway=tracker.gateway,
        transformer=tracker.name,
        time=as_datetime(round(now, 3)),
        description=asset.description,
        site=asset.site,
        serial=asset.serial,
        kv=asset.kv,
        mva=asset.mva,
        criticality=asset.criticality,
        fluid=asset.fluid,
        source=source,
        current_until=as_datetime(round(validity.current_until, 3)) if math.isfinite(validity.current_until) else None,
        next_sample=as_datetime(int(due)) if (due := _next_sample(tracker.detector("lab"), alarms)) else None,
        alarms=alarms,
        gassing=gassing,
        values=_values(tracker, latest, diagnosis.prognosis if diagnosis else None, sampled or {}),
        latest=diagnosis,
        thermal=assessment.thermal,
        moisture=assessment.moisture,
        paper=assessment.paper,
        oil_tests=assessment.oil_tests,
        follows_load=assessment.follows_load,
    )
    return summary.judged(validity.why_unknown(now), _in_words(gassing, assessment.follows_load) if gassing else None)


def _values(
    tracker: Tracker, latest: Reading | None, prognosis: Prognosis | None, sampled: _Sampled
) -> dict[str, Value]:
    newest: dict[str, tuple[float, float, Origin]] = {}
    for time, name, value, origin in _known_values(tracker, sampled):
        if name not in newest or time >= newest[name][0]:
            newest[name] = time, value, origin
    if latest and not latest.is_blank:  # the history may be waiting to be judged
        for name in (known := known_values(latest)).keys() - newest.keys():
            newest[name] = latest.judged_time, known[name], latest.origin
    o2, n2 = (newest[gas][1] if gas in newest else ABSENT for gas in ("o2", "n2"))
    limits, values = limits_for(tracker.diagnoser.asset, latest.judged_time if latest else None, o2, n2), {}
    rates, dates = prognosis.rates if prognosis else {}, {}
    for name in filter(newest.__contains__, QUANTITIES):
        time, value, origin = newest[name]
        below = -value if value < 0 and QUANTITY[name].is_concentration else None
        index = INDEX[name]
        typical, high = (limits.typical[index], limits.high[index]) if index < N_GASES else (math.inf, math.inf)
        if time not in dates:
            dates[time] = as_datetime(time)
        values[name] = Value(
            value=0.0 if below else value,
            time=dates[time],
            origin=origin,
            below=below,
            per_day=_noticeable_rate(rates[name], value) if name in rates and value > 0 else None,
            typical=typical if typical < math.inf else None,
            high=high if high < math.inf else None,
        )
    return values


def _known_values(tracker: Tracker, sampled: _Sampled) -> Iterator[tuple[float, str, float, Origin]]:
    """Yield each instrument's latest values, at their times by the gateway's clock."""
    for origin in ORIGINS:
        detector = tracker.detector(origin)
        leads = {time: detector.clocks.lead_at(time) for time in {time for time, _ in detector.values.values()}}
        for name, (time, value) in detector.values.items():
            yield time - leads[time], name, value, origin
    for name, (value, time) in sampled.items():
        yield time, name, value, "monitor"


def _noticeable_rate(rates: Rates, level: float) -> float | None:
    for rate in (rates.day, rates.week, rates.month):
        if rate and abs(rate.ppm_per_day) > max(_SIGNIFICANT_ERRORS * rate.error, _NOTICEABLE_A_DAY * level):
            return rate.ppm_per_day
    return None


def _gassing(tracker: Tracker) -> Gassing | None:
    """That of the instrument with the worse episode; the monitor's, if they are equal."""
    detector = max(map(tracker.detector, ORIGINS), key=lambda each: each.standing.episode.severity)
    episode, channels = detector.standing.episode, detector.state.channels
    if episode.state == codes.QUIET or not channels[episode.lead].count:
        return None
    rising, trends, before = episode.state != codes.SUBSIDING, detector.trends(), detector.standing.confirmed
    holds_without_latest = before.state == codes.ACTIVE and before.severity == episode.severity
    rises, paces = {}, [0.0] * len(KEY_GASES)
    for gas, name in enumerate(KEY_GASES):
        if math.isnan(rise := channels[gas].latest - episode.baseline[gas]):
            continue
        rises[name], span = round(rise, 2), channels[gas].time - episode.onset
        is_young = span <= channels[gas].gap + DAY  # so a trend would reach back before its onset
        if rising and rise > 0 and span > 0:
            pace = rise * DAY / span if is_young else trends[gas][forecast.PACE]
            paces[gas] = pace if pace > 0 else 0.0
    return Gassing(
        origin=detector.origin,
        onset=as_datetime(episode.onset - detector.clocks.lead),
        gas=KEY_GASES[episode.lead],
        rise=rises,
        peak=round(episode.peak[episode.lead], 2),
        days=round((channels[episode.lead].time - episode.onset) / DAY, 4),
        per_day=float(f"{paces[episode.lead]:.3g}"),
        energy_per_day=float(f"{energy_intensity(paces) + paces[H2] * _AS_METHANE:.2g}"),
        rising=rising,
        confirmed=episode.state != codes.UNCONFIRMED or holds_without_latest,
    )


def _in_words(gassing: Gassing, follows_load: LoadAnswer | None) -> str:
    gas, rise = LABELS[gassing.gas], gassing.rise.get(gassing.gas, 0.0)
    made = f"{gas} up {wording.ppm(rise)} ppm" + (f" in {spoken(gassing.days * DAY)}" if gassing.days > 0 else "")
    if rise <= 0:
        return f"{gas} reached {wording.ppm(gassing.peak)} ppm, and has fallen back"
    if not gassing.confirmed:
        return f"{made}, unconfirmed"
    if not gassing.per_day:
        return f"{made}, and {'steady for now' if gassing.rising else 'has stopped'}"
    load = _LOAD_WORDS.get(follows_load.answer, "") if follows_load else ""
    return f"{gas} rising {wording.rate(gassing.per_day)}{load}"


def _next_sample(lab: Detector, alarms: list[Alarm]) -> float | None:
    """A year after the last one, or as soon after that or after an alarm as its advice says."""
    dates = [lab.last_time + YEAR] if lab.last_time > -math.inf else []
    for alarm in alarms:
        within = KINDS[alarm.alarm].sample_within if alarm.alarm in KINDS else {}
        if alarm.active and alarm.since and alarm.severity and alarm.severity in within:
            dates.append(max(alarm.since.timestamp(), lab.last_time) + within[alarm.severity])
    return min(dates, default=None)
