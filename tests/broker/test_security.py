"""TLS with a private CA, client certificates and passwords, against Mosquitto."""

import asyncio
import contextlib
import socket
import ssl
import subprocess
import threading

import pytest

from edgephm.broker.client import Broker
from edgephm.broker.session import Connector, Session
from edgephm.config.network import BrokerSettings
from edgephm.errors import InputError
from tests.support.broker_probe import failures
from tests.support.gassing import T1_OVER_MQTT, healthy
from tests.support.ports import free_port
from tests.support.waiting import wait_for

PASSWORD = "s3cret-of-the-north"


@pytest.fixture
def guarded(start_broker, pki):
    """A broker with an open listener for the test and a guarded one for the gateway, and the gateway's settings."""
    subprocess.run(["mosquitto_passwd", "-c", "-b", pki / "passwords", "north", PASSWORD], check=True)
    (pki / "password").write_text(PASSWORD + "\n")
    port = free_port()
    tls = [
        f"cafile {pki}/ca.pem",
        f"certfile {pki}/broker.pem",
        f"keyfile {pki}/broker.key",
        "require_certificate true",
    ]
    broker = start_broker(f"password_file {pki}/passwords", f"listener {port} 127.0.0.1", *tls)
    files = {"ca_file": "ca.pem", "cert_file": "north.pem", "key_file": "north.key"}
    return broker, {"port": port, "username": "north"} | {key: str(pki / name) for key, name in files.items()}


def test_the_daemon_uses_a_private_ca_its_certificate_and_a_systemd_credential(guarded, pki, start_daemon):
    broker, settings = guarded
    table = "".join(f"{key} = {value!r}\n" for key, value in settings.items())
    seen = broker.client("edgephm/#")
    daemon = start_daemon(
        f'[mqtt]\n{table}password_credential = "password"\n{T1_OVER_MQTT}', env={"CREDENTIALS_DIRECTORY": str(pki)}
    )
    seen.wait_for("status", online=True)
    for payload in healthy(100):
        seen.publish("dga/T1", payload | {"padding": "x" * 3000})
    wait_for(lambda: len(seen.records("T1/reading")) == 100)
    assert PASSWORD not in daemon.log + str(daemon.status()) + str(seen.messages)


def test_each_mistake_is_named_without_showing_the_password(guarded):
    _, settings = guarded
    good = settings | {"password": PASSWORD}
    assert not failures(**good)
    for mistake, cause in [
        ({"password": "wrong"}, "username and password"),
        ({"ca_file": None}, "certificate is not trusted"),
        ({"host": "localhost"}, "mismatch"),
        ({"cert_file": None, "key_file": None}, "cert"),
        ({"ca_file": None, "cert_file": None, "key_file": None}, "tls"),
        ({"key_file": settings["ca_file"]}, "cannot load cert_file"),
        ({"password": None, "password_file": "/nonexistent"}, "cannot read the password"),
    ]:
        with pytest.raises(InputError, match=cause) as error:
            failures(**good | mistake)
        assert PASSWORD not in str(error.value)


def test_a_ca_without_a_key_usage_is_trusted_under_the_strict_default_of_python_3_13(guarded, monkeypatch):
    def strict_context(usual=ssl.create_default_context, **options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict_context)
    assert not failures(**guarded[1], password=PASSWORD)


def test_answers_that_share_a_tls_record_are_all_read_while_waiting(pki):
    """Mosquitto gives each packet a record of its own, but a proxy that ends TLS for a broker joins them."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pki / "broker.pem", pki / "broker.key")

    def serve(listener):
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            connection.recv(4096)
            connection.sendall(b"\x20\x02\x00\x00")  # CONNACK
            connection.recv(4096)
            connection.sendall(b"\xd0\x00\x40\x02\x00\x01")  # PINGRESP and PUBACK
            connection.recv(4096)

    async def publish(port):
        connector = Connector(Broker(BrokerSettings(port=port, protocol="3.1.1", ca_file=pki / "ca.pem")))
        session, ready, answers = Session(connector, "north", ()), asyncio.Event(), []
        session.on_ready = lambda _: ready.set()
        session.on_answer = lambda *answer: answers.append(answer)
        with contextlib.closing(connector), contextlib.closing(session):
            session.start()
            await asyncio.wait_for(ready.wait(), 60)
            session.client.publish("gas", b"", qos=1)
            session.send()
            session.await_answers(lambda: not answers, 20)
            return answers.copy()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, args=[listener], daemon=True).start()
        assert asyncio.run(publish(listener.getsockname()[1])) == [(1, None)]
