import contextlib
import os
import subprocess
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support.broker import Mosquitto
from tests.support.needs import lacking
from tests.support.proxy import Proxy

# Hosted runners set these, and Typer and Rich would then write colour codes into the output that tests read.
for variable in ("GITHUB_ACTIONS", "FORCE_COLOR", "PY_COLORS"):
    os.environ.pop(variable, None)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The public data that docs/model.md and docs/alarms.md credit. It is not ours to ship."""
    folder = Path(os.environ.get("REAL_DATA") or Path(__file__).resolve().parents[2] / "shared" / "data").resolve()
    if not folder.is_dir():
        lacking(f"the real data in {folder}, or in the folder that REAL_DATA names")
    return folder


@pytest.fixture
def start_broker(tmp_path_factory):
    """Starts Mosquitto on a free loopback port, with extra lines of configuration."""
    brokers = []

    def start(*lines, **options):
        brokers.append(Mosquitto(tmp_path_factory.mktemp("broker"), lines, **options))
        brokers[-1].start()
        return brokers[-1]

    yield start
    for broker in brokers:
        broker.close()


@pytest.fixture
def broker(start_broker):
    return start_broker()


@pytest.fixture
def start_proxy():
    """Puts a misbehaving proxy in front of a broker."""
    with contextlib.ExitStack() as stack:
        yield lambda broker, **options: stack.enter_context(contextlib.closing(Proxy(broker, **options)))


@pytest.fixture
def start_daemon(tmp_path):
    """Runs the real `edgephm run` on the given TOML, which follows `gateway = "north"` and a state directory."""
    from tests.support.daemon import Daemon

    daemons = []

    def start(toml, **options):
        daemons.append(Daemon(tmp_path, toml, **options))
        daemons[-1].start()
        return daemons[-1]

    yield start
    for daemon in daemons:
        daemon.close()
        print(daemon.log)


@pytest.fixture
def gateway(tmp_path):
    """The daemon's core in this process."""
    from tests.support.gateway import Gateway

    with contextlib.closing(Gateway(tmp_path)) as running:
        yield running


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    """A folder with a private CA, and the certificates and keys of `broker` (for 127.0.0.1) and of `north`."""
    folder = tmp_path_factory.mktemp("pki")

    def certify(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.pem", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    certify("ca")  # with no key usage, as mosquitto-tls(7) makes it
    signed = ["-CA", "ca.pem", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certify("broker", *signed, "-addext", "subjectAltName=IP:127.0.0.1")
    certify("north", *signed)
    return folder
