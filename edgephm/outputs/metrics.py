"""A gateway's status in Prometheus's text format. What is not known has no sample: it is never 0."""

from collections.abc import Iterator
from datetime import timedelta

from prometheus_client import Metric, generate_latest
from prometheus_client.registry import Collector

from edgephm.reading import FURTHER, GASES, QUANTITY
from edgephm.records.diagnosis import Diagnosis, Prognosis
from edgephm.records.event import DATA_KINDS, GATEWAY, RANK, TRANSFORMER_KINDS, Alarm, Kind
from edgephm.records.status import GatewayStatus, TransformerStatus
from edgephm.records.summary import Summary
from edgephm.times import DAY, HOUR

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

_HELP = {
    "info": "Always 1; the labels name the gateway and the versions of software and model.",
    "healthy": "1 while every worker is making progress.",
    "problems": "How many things are degraded; `edgephm status` names them.",
    "uptime_seconds": "Time since the daemon started.",
    "broker_connected": "1 while connected to this broker.",
    "outbox_messages": "Messages that the broker has not yet accepted.",
    "delivering": "1 while the broker is connected, steadily, and takes every topic.",
    "events_waiting": "Events that the broker has not yet accepted.",
    "topics_set_aside": "Topics that the broker does not take; `edgephm status` names them.",
    "gateway_total": "The gateway's own counts since the daemon started.",
    "source_total": "A transformer's counts of polls, readings and errors since the daemon started.",
    "alarm_severity": "0 inactive, 1 advisory, 2 warning, 3 critical, whether or not acknowledged or shelved.",
    "alarm_unacknowledged": "1 while the alarm awaits acknowledgement, even if it has since cleared.",
    "alarm_suppressed": "1 while the alarm is shelved or its transformer is out of service.",
    "fault": "1 for the fault that the active alarm names.",
    "watched": "1 while its readings are current and usable; at 0, the absence of an alarm means nothing.",
    "has_reading": "1 once the transformer has any reading.",
    "reading_age_seconds": "Time since the latest reading.",
    "gas_ppm": "Dissolved gas in the latest reading; 0 is below the detection limit.",
    **{
        quantity.metric: f"The latest {quantity.words}, in {quantity.unit}."
        for name, quantity in QUANTITY.items()
        if name not in GASES
    },
    "ieee_status": "IEEE C57.104 status of the latest reading, 1 to 3.",
    "gas_baseline_ppm": "The level that a rise is measured from.",
    "gas_rate_ppm_per_day": "Gassing rate over the last day, week or month.",
    "next_limit_seconds": "Earliest and latest time until a rising gas reaches its next limit.",
    "hot_spot_celsius": "The winding's hot spot, as measured or by the loading guide's model.",
    "ageing_rate": "How many times as fast as normal the paper is ageing.",
    "life_used_seconds": "The paper's life used while it has been watched, in seconds of normal ageing.",
    "can_carry_per_unit": "The steady load that stays within the thermal limits for this long.",
    "cooling_excess_celsius": "The top oil over the last day, above what its own past predicts.",
    "oil_saturation_percent": "How near the oil is to saturation with water, by a probe or from ppm and temperature.",
    "water_in_paper_percent": "Water in the paper by weight, give or take a point.",
}

_Sample = tuple[str, dict[str, str], float]


def render(status: GatewayStatus) -> bytes:
    return generate_latest(_StatusCollector(status))


class _StatusCollector(Collector):
    def __init__(self, status: GatewayStatus) -> None:
        self._status = status

    def collect(self) -> list[Metric]:
        families = {name: _family(name, text) for name, text in _HELP.items()}
        for name, labels, value in _gateway_samples(self._status):
            families[name].add_sample(f"edgephm_{name}", labels, value)
        for transformer in self._status.transformers:
            for name, labels, value in _transformer_samples(transformer):
                families[name].add_sample(f"edgephm_{name}", {"transformer": transformer.name, **labels}, value)
        return [family for family in families.values() if family.samples]


def _family(name: str, text: str) -> Metric:
    return Metric(f"edgephm_{name.removesuffix('_total')}", text, "counter" if name.endswith("_total") else "gauge")


def _gateway_samples(status: GatewayStatus) -> Iterator[_Sample]:
    yield "info", {"gateway": status.gateway, "version": status.version, "model": status.model}, 1
    yield "healthy", {}, status.healthy
    yield "problems", {}, len(status.problems)
    yield "uptime_seconds", {}, status.uptime
    yield "outbox_messages", {}, status.outbox
    if delivery := status.delivery:
        yield "delivering", {}, delivery.flowing
        yield "events_waiting", {}, delivery.events_waiting
        yield "topics_set_aside", {}, len(delivery.set_aside)
    for broker, connected in status.brokers.items():
        yield "broker_connected", {"broker": broker}, connected
    for counter, count in status.counters.items():
        yield "gateway_total", {"counter": counter}, count
    for name, labels, value in _alarm_samples(status.alarms, ("system", "test")):
        yield name, {"transformer": GATEWAY, **labels}, value


def _transformer_samples(transformer: TransformerStatus) -> Iterator[_Sample]:
    yield from _alarm_samples(transformer.alarms, (*TRANSFORMER_KINDS, *DATA_KINDS, "test"))
    yield "watched", {}, transformer.is_watched
    yield "has_reading", {}, transformer.latest is not None
    if transformer.fault:
        yield "fault", {"fault": transformer.fault}, 1
    if transformer.age is not None:
        yield "reading_age_seconds", {}, transformer.age
    for counter, count in transformer.counters.items():
        yield "source_total", {"counter": counter}, count
    of_gas_reading = transformer.latest.gases if transformer.latest else {}
    values = {name: value for name, value in of_gas_reading.items() if name not in FURTHER} | transformer.further
    for quantity, value in values.items():
        if value is not None:
            yield QUANTITY[quantity].metric, {"gas": quantity} if quantity in GASES else {}, value
    if transformer.latest:
        yield from _reading_samples(transformer.latest)
    yield from ((name, labels, value) for name, labels, value in _assessed(transformer.summary) if value is not None)


def _assessed(summary: Summary) -> Iterator[tuple[str, dict[str, str], float | None]]:
    thermal, moisture, recent = summary.thermal, summary.moisture, summary.time - timedelta(days=1)
    if thermal and thermal.time > recent:
        yield "hot_spot_celsius", {}, thermal.hot_spot
        yield "ageing_rate", {}, thermal.ageing_rate
        yield "life_used_seconds", {}, thermal.life.used_hours * HOUR if thermal.life else None
        for span in ("half_hour", "two_hours", "day") if thermal.can_carry else ():
            yield "can_carry_per_unit", {"for": span}, getattr(thermal.can_carry, span)
        if thermal.cooling and thermal.cooling.time > recent:
            yield "cooling_excess_celsius", {}, thermal.cooling.excess
    if moisture and moisture.time > recent:
        yield "oil_saturation_percent", {}, moisture.rs
        yield "water_in_paper_percent", {}, moisture.water_in_paper


def _alarm_samples(alarms: list[Alarm], always: tuple[Kind, ...]) -> Iterator[_Sample]:
    """The kinds in `always` have samples even when normal, so that a rule can tell cleared from unknown."""
    by_kind: dict[Kind, Alarm | None] = dict.fromkeys(always) | {alarm.alarm: alarm for alarm in alarms}
    for kind, alarm in by_kind.items():
        state = alarm.state if alarm else "normal"
        yield "alarm_severity", {"alarm": kind}, RANK[alarm.severity] if alarm and alarm.active else 0
        yield "alarm_unacknowledged", {"alarm": kind}, state in ("unacknowledged", "returned")
        yield "alarm_suppressed", {"alarm": kind}, state in ("shelved", "out_of_service")


def _reading_samples(latest: Diagnosis) -> Iterator[_Sample]:
    if latest.status is not None:
        yield "ieee_status", {}, latest.status
    if latest.prognosis:
        yield from _prognosis_samples(latest.prognosis)


def _prognosis_samples(prognosis: Prognosis) -> Iterator[_Sample]:
    for gas, level in prognosis.baseline.items():
        yield "gas_baseline_ppm", {"gas": gas}, level
    for gas, rates in prognosis.rates.items():
        for window, rate in (("day", rates.day), ("week", rates.week), ("month", rates.month)):
            if rate:
                yield "gas_rate_ppm_per_day", {"gas": gas, "window": window}, rate.ppm_per_day
    if limit := prognosis.next_limit:
        yield "next_limit_seconds", {"gas": limit.gas, "bound": "earliest"}, limit.earliest_days * DAY
        yield "next_limit_seconds", {"gas": limit.gas, "bound": "latest"}, limit.latest_days * DAY
