"""The fleet in Prometheus's text format, and whether the hub can work. There is no series for each transformer."""

from http import HTTPStatus

from django.db import connection
from django.http import HttpRequest, HttpResponse
from django.utils import timezone
from django.views.decorators.http import require_safe
from prometheus_client import CollectorRegistry, Gauge, generate_latest

from edgephm import __version__
from edgephm.hub.data import queries
from edgephm.hub.web.errors import in_plain_words
from edgephm.outputs.metrics import CONTENT_TYPE


@require_safe
def metrics(request: HttpRequest) -> HttpResponse:
    now, registry = timezone.now().timestamp(), CollectorRegistry()

    def gauge(name: str, meaning: str, label: str) -> Gauge:
        return Gauge(f"edgephm_hub_{name}", meaning, [label], registry=registry)

    gauge("info", "Always 1; the label names the release.", "version").labels(__version__).set(1)
    for name, meaning, wanted in (
        ("transformers", "Transformers in each state.", queries.EVERY),
        ("unacknowledged", "Those with an alarm that awaits acknowledgement.", queries.Filter(acknowledged=False)),
    ):
        by_state = gauge(name, meaning, "state")
        for state, count in queries.tally(now, wanted).items():
            by_state.labels(state).set(count)
    up = gauge("gateway_up", "1 while the gateway vouches for its transformers.", "gateway")
    heard = gauge("gateway_last_heard_timestamp_seconds", "When the gateway was last heard.", "gateway")
    backlog = gauge("gateway_backlog", "About how many entries of its journal have yet to come.", "gateway")
    problems = gauge("gateway_problems", "How many problems the page of gateways lists for it.", "gateway")
    for gateway in queries.gateways(now):
        if gateway.is_hub:
            continue
        up.labels(gateway.name).set(not gateway.away)
        problems.labels(gateway.name).set(len(gateway.problems))
        if gateway.last_heard:
            heard.labels(gateway.name).set(gateway.last_heard.timestamp())
        if gateway.backlog is not None:
            backlog.labels(gateway.name).set(gateway.backlog)
    return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE)


@require_safe
def health(request: HttpRequest) -> HttpResponse:
    """For a load balancer, so it needs no token and tells nothing else."""
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1")
    return in_plain_words(HTTPStatus.OK, "ok")
