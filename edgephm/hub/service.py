"""The running hub: pages, ingest, or both in one process."""

import contextlib
import fcntl
import logging
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Final

from django.core.handlers.wsgi import WSGIHandler
from django.core.management import call_command
from django.db import Error, connection
from django.utils import timezone

from edgephm import __version__
from edgephm.config.hub import HubSettings
from edgephm.config.network import is_loopback
from edgephm.daemon.systemd import notify, start_logging
from edgephm.daemon.warming import keep_small
from edgephm.hub import project
from edgephm.outputs.web.server import WebServer, load_tls
from edgephm.times import HOUR

_WORKERS: Final = 8
_TURN_SECONDS: Final = 1.0
# A browser shows the answer only if its whole upload is taken, so that much is read and dropped.
_LARGEST_POLITE_REFUSAL: Final = 1 << 30

log = logging.getLogger(__name__)


def check(hub: HubSettings) -> Iterator[str]:
    """Read the files that the configuration names, and say what is allowed but probably not meant."""
    from edgephm.broker.client import Broker

    load_tls(hub.web)
    if hub.web.sso:
        hub.web.sso.read_password()
    if hub.database:
        project.connection_parameters(hub)
    if hub.model:
        from edgephm.diagnosis.model import load_model

        load_model(hub.model)
    if not hub.mqtt:
        yield "without [mqtt], the hub hears no gateway and publishes no alarm"
        return
    Broker(hub.mqtt)
    if hub.mqtt.has_password and not hub.mqtt.uses_tls and not is_loopback(hub.mqtt.host):
        yield "mqtt: with tls = false, the password crosses the network in clear"


def address_of(hub: HubSettings) -> str:
    return f"{'https' if hub.web.cert_file else 'http'}://{hub.web.listen}/"


def web_server(hub: HubSettings) -> WebServer:
    return WebServer(hub.web, WSGIHandler(), _WORKERS, _LARGEST_POLITE_REFUSAL)


def run(hub: HubSettings, pages: bool, ingest: bool) -> None:
    """Run until SIGTERM or SIGINT. If any part ends, so does the process, for systemd to restart."""
    handler = start_logging()
    logging.getLogger("django.request").setLevel(logging.ERROR)  # a refusal is no news
    logging.getLogger("axes").setLevel(logging.WARNING)
    for warning in check(hub):
        log.warning("%s", warning)
    stop, progress = threading.Event(), threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    with contextlib.ExitStack() as parts:
        if not hub.database:
            parts.enter_context(project.file_lock(hub, "running", fcntl.LOCK_SH))
        project.open_hub(hub)
        keep_small()  # before any thread has an arena of its own
        ingesting = server = None
        if ingest:
            from edgephm.hub.ingest import service

            thread = parts.enter_context(ThreadPoolExecutor(1, "ingest"))
            ingesting = thread.submit(service.run, hub, stop, progress.set)
        parts.callback(stop.set)
        if pages:
            server = web_server(hub)
            server.start()
            parts.callback(server.stop)
            _greet(hub)
        notify("READY=1")
        next_tidying = time.monotonic()
        while not stop.wait(_TURN_SECONDS):
            if ingesting and ingesting.done():
                ingesting.result()
                raise RuntimeError("ingest has ended")
            if server and not server.alive:
                raise RuntimeError("the web server has ended")
            if pages and time.monotonic() >= next_tidying:
                next_tidying += HOUR
                _tidy()
            handler.summarise(time.time())
            if progress.is_set() or not ingesting:
                progress.clear()
                notify("WATCHDOG=1")
        notify("STOPPING=1")


def _greet(hub: HubSettings) -> None:
    from edgephm.hub.accounts.models import User

    log.info("edgephm %s: the hub is at %s", __version__, address_of(hub))
    if not User.objects.exists():
        log.warning("nobody can sign in yet: run `edgephm hub user add NAME --role administrator`")


def _tidy() -> None:
    from edgephm.hub.web.models import Upload

    try:
        call_command("clearsessions")
        Upload.drop_abandoned(timezone.now())
    except Error as error:
        log.warning("could not drop old sessions and uploads: %s", error)
    finally:
        connection.close()
