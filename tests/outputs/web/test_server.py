import base64
import http.client
import socket
import ssl
import subprocess
from contextlib import ExitStack, closing
from http import HTTPStatus
from types import SimpleNamespace

import msgspec
import pytest

from edgephm.config.loading import load_settings
from edgephm.config.network import WebSettings
from edgephm.errors import InputError
from edgephm.outputs.web import server as web_server
from edgephm.outputs.web.site import MAX_WRONG_PASSWORDS, SiteAccess
from edgephm.sources.files import read_log
from edgephm.times import parse_iso
from tests.outputs.web.station import ZONE
from tests.support.gassing import T1_OVER_MQTT, arcing, healthy
from tests.support.ports import free_port, listening
from tests.support.waiting import wait_for

PASSWORD = "pässword: of the north"


def basic(password, user="edgephm"):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def fetch(server, path="/", method="GET", trusting=None, **headers):
    if trusting:
        context = ssl.create_default_context(cafile=trusting)
        connection = http.client.HTTPSConnection("127.0.0.1", server.port, context=context, timeout=90)
    else:
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=90)
    with closing(connection):
        connection.request(method, path, headers=headers)
        reply = connection.getresponse()
        reply.text = reply.read().decode()
        return reply


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=90)


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout web.key -out web.pem"
    names = "-subj /CN=north -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{command} {names}".split(), cwd=folder, check=True, capture_output=True)
    return {"cert_file": folder / "web.pem", "key_file": folder / "web.key"}


def test_pages_metrics_and_health_are_served_and_nothing_else(serve):
    server = serve()
    page = fetch(server)
    assert "faulty" in page.text
    assert page.headers["Content-Security-Policy"].startswith("default-src 'none'")
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert 'transformer="faulty"' in fetch(server, "/metrics").text
    assert fetch(server, "/healthz").text == "ok\n"
    assert fetch(server, "/?transformer=new&span=nonsense&to=soon").status == 200
    assert (fetch(server, method="HEAD").status, fetch(server, method="POST").status) == (200, 405)
    assert [fetch(server, path).status for path in ("/page.css", "/?transformer=T9", "/?transformer=%ff")] == [404] * 3


def test_a_period_is_downloaded_as_a_stream_that_import_takes(serve, station, tmp_path):
    server = serve()
    reply = fetch(server, "/?transformer=faulty&format=csv&from=2026-02-20&to=2026-02-28T23:00Z")
    assert reply.headers["Transfer-Encoding"] == "chunked"
    assert reply.headers["Content-Disposition"].endswith("faulty.csv")
    (tmp_path / "got.csv").write_text(reply.text)
    stored = station.core.store.history.readings("faulty", parse_iso("2026-02-20", ZONE), parse_iso("2026-02-28T23:00"))
    assert repr(read_log(tmp_path / "got.csv").readings["faulty"]) == repr(list(stored))
    assert ",<0.5," in fetch(server, "/?transformer=sampled&format=csv").text


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("format=pdf", "format is one of"),
        ("format=json&from=soon", "'soon' is not an ISO 8601 time"),
        ("format=csv&from=2026-02-02&to=2026-02-01", "not be later"),
        ("format=csv", "960 readings, more than a spreadsheet holds"),
    ],
)
def test_a_request_that_cannot_be_met_is_told_why(serve, monkeypatch, query, cause):
    monkeypatch.setattr("edgephm.outputs.web.trends.MAX_ROWS", 900)
    reply = fetch(serve(), f"/?transformer=healthy&{query}")
    assert (reply.status, cause in reply.text) == (400, True)


def test_health_tells_degraded_from_stuck(serve, station):
    states = iter([{"problems": ["no broker"]}, {"healthy": False}])
    server = serve(lambda: msgspec.structs.replace(station.served, **next(states)))
    replies = [fetch(server, "/healthz") for _ in range(2)]
    assert [(reply.status, reply.text) for reply in replies] == [(200, "degraded\nno broker\n"), (503, "unhealthy\n")]


def test_only_known_host_names_are_answered(serve):
    server = serve(hosts=["North.example"])
    for host in ("localhost:1", "[::1]:8080", "north.example", "NORTH.example.:443"):
        assert fetch(server, "/healthz", Host=host).status == 200, host
    for host in ("other.example", "127.0.0.1.other.example", "north.example.other.example", "[", ""):
        assert fetch(server, "/metrics", Host=host).status == 400, host


def test_beyond_loopback_an_address_needs_no_listing():
    access = SiteAccess(WebSettings(listen="0.0.0.0:8443", password=PASSWORD, cert_file="web.pem"))
    assert access.refusal("192.0.2.7:8443", basic(PASSWORD), "client", 0) is None
    assert access.refusal("other.example", basic(PASSWORD), "client", 0)[0] == HTTPStatus.BAD_REQUEST


@pytest.mark.parametrize("listen", ["0.0.0.0:8080", "[::]:8080", "192.0.2.7:8080", "north.example:8080"])
@pytest.mark.parametrize("half", ["", 'password = "secret"', 'cert_file = "web.pem"'])
def test_the_configuration_refuses_to_listen_beyond_loopback_unprotected(tmp_path, listen, half):
    (tmp_path / "edgephm.toml").write_text(f'[web]\nlisten = "{listen}"\n{half}\n')
    with pytest.raises(InputError, match="web: listening beyond loopback needs a password and TLS"):
        load_settings(tmp_path / "edgephm.toml")


def test_over_tls_every_path_needs_the_password(serve, tls):
    server, trusting = serve(password=PASSWORD, **tls), tls["cert_file"]
    for path in ("/", "/metrics", "/healthz"):
        assert fetch(server, path, trusting=trusting).headers["WWW-Authenticate"].startswith("Basic")
        assert fetch(server, path, trusting=trusting, Authorization=basic(PASSWORD)).status == 200
    for wrong in (basic("wrong"), basic(PASSWORD, "root"), "Basic ü"):
        assert fetch(server, trusting=trusting, Authorization=wrong).status == 401
    with pytest.raises((OSError, http.client.HTTPException)):
        fetch(server, Authorization=basic(PASSWORD))


def test_guessing_is_slowed_for_the_guesser_alone():
    access = SiteAccess(WebSettings(password=PASSWORD))
    for guess in range(MAX_WRONG_PASSWORDS):
        assert access.refusal("localhost", basic(guess), "guesser", 1)[0] == HTTPStatus.UNAUTHORIZED
    assert access.refusal("localhost", basic(PASSWORD), "guesser", 2)[0] == HTTPStatus.TOO_MANY_REQUESTS
    assert access.refusal("localhost", basic(PASSWORD), "engineer", 2) is None
    assert access.refusal("localhost", basic(PASSWORD), "guesser", 62) is None


def test_silent_connections_hold_no_worker_and_are_limited(serve, tls, monkeypatch):
    monkeypatch.setattr(web_server, "_SILENCE_SECONDS", 600)
    server = serve(**tls)
    with ExitStack() as held:
        for _ in range(web_server.MAX_IDLE_CONNECTIONS // 2):
            held.enter_context(connect(server))
        assert fetch(server, "/healthz", trusting=tls["cert_file"]).status == 200
        for _ in range(web_server.MAX_IDLE_CONNECTIONS // 2):
            held.enter_context(connect(server))
        assert held.enter_context(connect(server)).recv(1) == b""


def test_an_unfinished_request_is_cut_off_at_the_deadline(serve, monkeypatch):
    monkeypatch.setattr(web_server, "_SILENCE_SECONDS", 600)
    monkeypatch.setattr(web_server, "_REQUEST_SECONDS", 0.1)
    with connect(serve()) as client:
        client.sendall(b"GET / HTTP/1.1\r\nHost: loc")
        assert client.recv(1) == b""


def test_a_header_with_an_underscore_cannot_pass_for_one_with_a_hyphen(serve):
    server = serve()
    assert fetch(server, Accept_Encoding="gzip").getheader("Content-Encoding") is None


def test_an_oversized_header_is_refused(serve):
    assert fetch(serve(), Cookie="x" * 17_000).status == 413


def test_stopping_frees_the_port_despite_a_stalled_client(serve):
    server = serve()
    with connect(server) as client:
        client.sendall(b"GET /")
        assert fetch(server, "/healthz").status == 200
        server.stop()
    wait_for(lambda: not server.alive)
    assert not listening(server.port)


def test_a_busy_port_or_an_unusable_certificate_is_named(serve, tls):
    taken = WebSettings(listen=f"127.0.0.1:{serve().port}")
    with pytest.raises(InputError, match=r"web\.listen: .* in use"):
        web_server.WebServer(taken, site=None).start()
    for files in ({"cert_file": "absent.pem"}, {"cert_file": tls["cert_file"]}):
        with pytest.raises(InputError, match=r"web\.cert_file: cannot use"):
            serve(**files)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_stalled_clients_on_every_worker_hold_up_no_alarm(start_daemon, broker):
    server, seen = SimpleNamespace(port=free_port()), broker.client("edgephm/#")
    daemon = start_daemon(f'{broker.toml()}[web]\nlisten = "127.0.0.1:{server.port}"\n{T1_OVER_MQTT}')
    seen.wait_for("status", online=True)
    with ExitStack() as held:
        for _ in range(16):
            held.enter_context(connect(server)).sendall(b"GET / HTTP/1.1\r\n")
        for payload in healthy(30) + arcing(30):
            seen.publish("dga/T1", payload)
        seen.wait_for("alarm/gassing", severity="critical")
    wait_for(lambda: "discharge" in fetch(server, "/?transformer=T1").text)
    daemon.stop()
