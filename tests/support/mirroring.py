"""What a gateway has and what the hub has, in a form that can be compared; and ingest on a thread."""

import contextlib
import math
import threading

import msgspec
from django.db.models import F

import tests.support.hub  # noqa: F401  (sets Django up)
from edgephm.hub import models
from edgephm.hub.data import mirror, readings
from edgephm.hub.data.history_queries import HistoryQueries
from edgephm.hub.ingest import service
from edgephm.outputs.mqtt.journal import JournalServer
from edgephm.records.event import GATEWAY
from edgephm.records.journal import Ask, Page


def _records_in(history, names):
    """As JSON, in which one NaN equals another."""
    return {
        (name, kind): [msgspec.json.encode(record) for record in getattr(history, kind)(name)]
        for name in names
        for kind in ("readings", "events", "actions", "logbook")
    }


def held_by_gateway(history):
    return _records_in(history, [GATEWAY, *history.transformers()])


def held_by_hub(gateway="north"):
    return _records_in(
        HistoryQueries(gateway), models.History.objects.filter(gateway__name=gateway).values_list("name", flat=True)
    )


def confirmed_readings(name, gateway="north"):
    """Those that the gateway's present store has given."""
    rows = models.Reading.objects.filter(history__gateway__name=gateway, history__name=name, voided=False)
    rows = rows.filter(generation=F("history__gateway__generation")).order_by("time", "place")
    return [readings.reading_of(name, row) for row in rows.values_list(*readings.READING.split(", "))]


def take_pages(gateway, most=math.inf, size=120_000, name="north"):
    """Bring the hub up to date with a gateway in this process, with no broker between. Return the pages."""
    core, pages = gateway.core, []
    core.commit()
    server = JournalServer(core.store, core.runs, math.inf, list, core.commit)
    while len(pages) < most:
        row, _ = models.Gateway.objects.get_or_create(name=name)
        server.asked(msgspec.json.encode(Ask(after=mirror.cursor_of(row), known=row.digest, most_bytes=size)))
        if not (messages := server.answer(0, math.inf)):
            break
        pages.append(msgspec.json.decode(messages[0], type=Page))
        assert mirror.take_pages({name: pages[-1]})
    return pages


@contextlib.contextmanager
def ingesting(settings):
    stop = threading.Event()
    thread = threading.Thread(target=service.run, args=(settings, stop))
    thread.start()
    try:
        yield
        assert thread.is_alive()
    finally:
        stop.set()
        thread.join()
