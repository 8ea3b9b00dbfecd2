import asyncio
import contextlib
import itertools
import re
import select
import socket
import sys
import threading
import time

import pytest
from pydantic import ValidationError

from edgephm.cli.probe.report import report
from edgephm.config.inputs import Iec61850Settings
from edgephm.config.settings import Settings
from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.contract import Alive, Host, LinkChange, Measured, SaveState
from edgephm.sources.iec61850.client import Iec61850Client
from edgephm.sources.iec61850.node import read_input
from edgephm.sources.iec61850.sampling import NodeError, NodeSampler, NodeValue, Snapshot
from edgephm.sources.protocols import sources_for
from edgephm.times import HOUR, iso
from tests.support import iec61850 as ied
from tests.support.ports import free_port
from tests.support.waiting import wait_for

NODE = "Tank/SIML1"
OIL = {"H2ppm": 12.3, "CH4ppm": 4.1, "C2H6ppm": 3.7, "C2H4ppm": 2.9, "C2H2ppm": 0.6, "COppm": 301.5, "CO2ppm": 2040.2}
GASES = {name.removesuffix("ppm").lower(): ppm for name, ppm in OIL.items()}
PLAIN = dict.fromkeys(OIL, "")
NOON = 1_772_366_400  # 2026-03-01


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def serve(nodes):
            monitor = ied.Monitor(nodes)
            stack.callback(monitor.stop)
            return monitor

        yield serve


def table(port=102, **keys):
    return Iec61850Settings(host="127.0.0.1", port=port, **keys)


def settings(port, **keys):
    return Settings(transformers={"T1": {"iec61850": table(port, **keys)}})


def snapshot(monitor, **keys):
    with contextlib.closing(Iec61850Client(table(monitor.port))) as client:
        return read_input(client, table(monitor.port, **keys))


def values(monitor, **keys):
    read = snapshot(monitor, **keys).values
    return {name: it.value.reason if isinstance(it.value, Invalid) else it.value for name, it in read.items()}


def test_it_finds_the_node_and_its_gases_with_no_map(serve):
    monitor = serve({"Ctl/GGIO1": {"H2ppm": ""}, "Tank/DgaSIML1": PLAIN | {"Tmp": "", "Lev": ""}})
    monitor.measure("Tank/DgaSIML1", OIL | {"Tmp": -5.5}, NOON)
    assert values(monitor) == GASES | {"oil_temp": -5.5}
    read = snapshot(monitor)
    assert (read.node, read.unused, read.latest[2:]) == ("DGATank/DgaSIML1", ["Lev"], (NOON, True))
    assert values(monitor, quantities=["h2"]) == {"h2": 12.3}


def test_only_good_quality_gives_a_value_but_gas_past_the_range_is_kept(serve):
    monitor = serve({NODE: PLAIN})
    for quality, expected in {
        ied.INVALID: "its quality is invalid",
        ied.QUESTIONABLE | ied.OLD: "its quality is questionable,old-data",
        ied.SUBSTITUTED: "its quality is substituted",
        ied.TEST: "its quality is test",
        ied.BLOCKED: "its quality is operator-blocked",
        ied.QUESTIONABLE | ied.OUT_OF_RANGE: 5000,
    }.items():
        monitor.measure(NODE, OIL, NOON)
        monitor.measure(NODE, {"H2ppm": 5000.0}, NOON, quality)
        assert values(monitor) == GASES | {"h2": expected}
    monitor.put(f"{NODE}.Beh.stVal", 3)
    assert set(values(monitor).values()) == {"the monitor is in test mode"}


def test_a_server_that_has_only_just_started_gives_no_zeros(serve):
    monitor = serve({NODE: PLAIN})
    assert set(values(monitor).values()) == {"not measured yet"}
    monitor.measure(NODE, {"COppm": 301.5})
    assert values(monitor) == dict.fromkeys(GASES, 0) | {"co": 301.5}


def test_a_message_that_never_ends_is_cut_off_between_polls(serve):
    monitor, segment = serve({NODE: PLAIN}), b"\x03\x00\x04\x07\x02\xf0\x00" + bytes(1024)
    with socket.create_server(("127.0.0.1", 0)) as relay, contextlib.ExitStack() as stack:
        client = stack.enter_context(contextlib.closing(Iec61850Client(table(relay.getsockname()[1]))))
        listing = threading.Thread(target=client.nodes)
        listing.start()
        near = stack.enter_context(relay.accept()[0])
        far = stack.enter_context(socket.create_connection(("127.0.0.1", monitor.port)))
        while listing.is_alive():
            for ready in select.select([near, far], [], [], 0.01)[0]:
                (far if ready is near else near).sendall(ready.recv(65536))
        assert list(client.nodes()) == [f"DGA{NODE}"]
        with pytest.raises(ConnectionError):
            near.sendall(segment * 32_000)


def test_units_multipliers_scales_and_dead_bands(serve):
    kinds = {"H2": "integer scaled", "CH4ppm": "integer", "C2H2ppm": "instant", "C2H4ppm": "instant"}
    monitor = serve({NODE: kinds | dict.fromkeys(["COppm", "CO2ppm", "O2ppm", "N2ppm", "Tmp"], "units")})
    numbers = {"H2": 113, "CH4ppm": 41, "C2H2ppm": 0.0, "C2H4ppm": 2.9, "COppm": 301500.0, "CO2ppm": 2040.2}
    monitor.measure(NODE, numbers | {"O2ppm": 1.5, "N2ppm": 7.0, "Tmp": 323.15})
    for name, unit in {"COppm": (52, -3), "O2ppm": (1, -2), "N2ppm": (39, 0), "Tmp": (6, 0)}.items():
        monitor.put(f"{NODE}.{name}.units.SIUnit", unit[0])
        monitor.put(f"{NODE}.{name}.units.multiplier", unit[1])
    for path, number in {"H2.sVC.scaleFactor": 0.1, "H2.sVC.offset": 1.0, "C2H2ppm.instMag.f": 4.5}.items():
        monitor.put(f"{NODE}.{path}", number)
    expected = {"h2": 12.3, "c2h4": 2.9, "c2h2": 4.5, "co": 301.5, "co2": 2040.2, "o2": 15000, "n2": "not in ppm"}
    assert values(monitor, scales={"ch4": 0.1}) == expected | {"ch4": 4.1, "oil_temp": 50}
    assert "set it in `scales`" in values(monitor)["ch4"]


def test_moisture_is_read_only_in_a_known_unit(serve):
    monitor = serve({NODE: {"H2ppm": "", "H2O": "units", "Mst": ""}})
    monitor.measure(NODE, {"H2ppm": 1.0, "H2O": 14.0, "Mst": 9.0})
    assert values(monitor) == {"h2": 1}
    assert values(monitor, fields={"water_rs": "H2O", "water": "Mst"}) == {"h2": 1, "water": 9, "water_rs": 14}
    monitor.put(f"{NODE}.H2O.units.SIUnit", 52)
    assert values(monitor) == {"h2": 1, "water": 14}
    with pytest.raises(NodeError, match="has no measurement mst; did you mean Mst"):
        values(monitor, fields={"water": "mst"})
    with pytest.raises(NodeError, match="no object known to hold co;"):
        values(monitor, quantities=["co"])


def test_several_nodes_are_listed_and_never_guessed(serve, capsys):
    monitor = serve({NODE: PLAIN, "Tank/SIML11": PLAIN, "Oltc/SIML1": PLAIN})
    monitor.measure("Tank/SIML11", OIL, NOON, synchronised=False)
    for node, words in {
        None: r"3 SIML nodes \(DGAOltc/SIML1, DGATank/SIML1, DGATank/SIML11\).*choose with",
        "SIML1": "2 SIML nodes",
        "SIML2": "no node SIML2, only DGAOltc/SIML1",
    }.items():
        with pytest.raises(NodeError, match=words):
            values(monitor, node=node)
    assert values(monitor, node="siml11") == values(monitor, node="DGATank/SIML11") == GASES
    assert not report(settings(monitor.port), [], 0)
    assert capsys.readouterr().out.count("CO2ppm") == 3
    assert report(settings(monitor.port, node="SIML11"), [], 0)
    shown = " ".join(capsys.readouterr().out.split())
    assert f"co2 CO2ppm 2040.2 ppm {iso(NOON)}, not trusted" in shown


def test_probe_says_why_nothing_answers(capsys):
    assert not report(settings(free_port()), [], 0)
    assert "failed: cannot connect: Connection refused" in capsys.readouterr().out


def follow(*polls, saved=None, **keys):
    """Poll once an hour. Each poll is {quantity: (value, stamped, is_true_time)}."""
    follower = NodeSampler("T1", table(**keys), saved, 0, NOON)
    looks = [Snapshot(NODE, "", {name: NodeValue(name, *it) for name, it in poll.items()}, []) for poll in polls]
    return [follower.news(look, hour * HOUR, NOON + hour * HOUR) for hour, look in enumerate(looks)]


def told(*polls, **keys):
    words = {Measured: lambda news: news.time or "polled", Alive: lambda _: "alive"}
    return [words[type(news[0])](news[0]) if news else None for news in follow(*polls, **keys)]


def gases(h2, stamped, is_true=True):
    return {"h2": (h2, stamped, is_true), "co": (300.0, stamped and NOON, is_true)}


@pytest.mark.parametrize(
    ("polls", "expected"),
    [
        ([gases(5.0, NOON)] * 4, [NOON, None, None, None]),
        ([gases(5.0, NOON + n) for n in range(4)], [NOON, "alive", NOON + 2, "alive"]),
        ([gases(5.0, NOON), gases(6.0, NOON), gases(7.0, NOON + 9)], [NOON, "polled", NOON + 9]),
        ([gases(5.0, NOON + 9), gases(6.0, NOON + 1)], [NOON + 9, "polled"]),
        ([gases(5.0, NOON, False)] * 3 + [gases(6.0, NOON + 1, False)], ["polled", None, None, "polled"]),
        ([gases(5.0, None)] * 3, ["polled", "alive", "polled"]),
        ([gases(5.0, NOON) | {"oil_temp": (50.0, NOON + n, True)} for n in range(3)], [NOON, None, None]),
        ([{"h2": (5.0, NOON, True), "oil_temp": (50.0, NOON + n, True)} for n in range(3)], [NOON, "alive", NOON + 2]),
        ([{"h2": (Invalid("5", "bad"), NOON + n, True)} for n in range(2)], ["polled", None]),
    ],
    ids=["stuck", "restamped", "old time", "set back", "unsynchronised", "untimed", "hung", "one gas", "invalid"],
)
def test_what_becomes_a_reading(polls, expected):
    assert told(*polls, cycle="2h") == expected


def test_a_restart_repeats_no_reading():
    [[_, remembered]] = follow(gases(5.0, NOON))
    assert isinstance(remembered, SaveState)
    assert told(*[gases(5.0, NOON)] * 3, saved=remembered.state) == [None] * 3


@pytest.mark.parametrize(
    ("chunks", "cause"),
    [
        ([], "no reply within 0.05 s"),
        ([b"HTTP/1.1 400 Bad Request\r\n"], "invalid TPKT header"),
        (itertools.chain([b"\x03\x00\xff\xff"], itertools.repeat(b"\0")), "does not finish"),
    ],
    ids=["silent", "another protocol", "trickling"],
)
def test_a_server_that_misbehaves_takes_the_link_down_and_holds_nothing_up(chunks, cause):
    done, told = threading.Event(), []

    def answer(listener, peers):
        with contextlib.suppress(OSError):
            while not done.is_set():
                peer = peers.enter_context(listener.accept()[0])
                for chunk in itertools.takewhile(lambda _: not done.wait(0.005), chunks):
                    peer.sendall(chunk)

    async def run(port):
        source = sources_for(settings(port, poll=0.01, timeout=0.05))["iec61850"]
        source.start(Host(told.append, lambda: None, {}, {}, None))
        while not told:
            await asyncio.sleep(0.01)
        source.stop()

    with socket.create_server(("127.0.0.1", 0)) as listener, contextlib.ExitStack() as peers:
        threading.Thread(target=answer, args=(listener, peers), daemon=True).start()
        asyncio.run(run(listener.getsockname()[1]))
        done.set()
        listener.shutdown(socket.SHUT_RDWR)
    [change] = told
    assert isinstance(change, LinkChange)
    assert not change.up
    assert re.search(f"{cause}|no reply within", change.cause)  # the last is what a loaded machine may see first


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "open61850", None)
    with pytest.raises(InputError, match=r"transformers\.T1\.iec61850 needs the iec61850 extra"):
        sources_for(settings(102))


def test_settings_that_cannot_be_meant():
    with pytest.raises(ValidationError, match="the port is a key of its own"):
        Iec61850Settings(host="127.0.0.1:102")
    twice = Settings(transformers={name: {"iec61850": table()} for name in ("A", "B")})
    [warning] = sources_for(twice)["iec61850"].warnings()
    assert "reads the same node as A" in warning


def test_the_daemon_reads_three_phases_over_one_association_and_outlasts_an_outage(serve, start_daemon):
    monitor = serve({"Tank/SIML1": PLAIN, "Tank/SIML2": PLAIN, "Tank/SIML3": {"Tmp": ""}})
    then = int(time.time()) - 600
    monitor.measure("Tank/SIML1", OIL, then)
    monitor.measure("Tank/SIML2", OIL | {"H2ppm": 20.0}, then)
    monitor.measure("Tank/SIML3", {"Tmp": 48.5}, then)
    server = f'host = "127.0.0.1"\nport = {monitor.port}\npoll = 0.1\n'
    nodes = {"A": 'node = "SIML1"', "B": 'node = "SIML2"', "B.inputs.top": 'node = "SIML3"', "C": ""}
    daemon = start_daemon("".join(f"[transformers.{name}.iec61850]\n{server}{it}\n" for name, it in nodes.items()))

    def latest(name):
        return daemon.transformer(name)["latest"] or {"gases": {}}

    def active(name):
        return {alarm["alarm"]: alarm["message"] for alarm in daemon.transformer(name)["alarms"] if alarm["active"]}

    wait_for(lambda: {"h2": 20, "oil_temp": 48.5}.items() <= latest("B")["gases"].items(), "phase B")
    assert GASES.items() <= latest("A")["gases"].items()
    assert latest("A")["time"] == iso(then)
    assert "it has 3 SIML nodes" in wait_for(lambda: active("C").get("sensor"))
    assert monitor.connections == 1

    monitor.stop()
    assert "cannot connect" in wait_for(lambda: active("A").get("link"))
    monitor.start()
    wait_for(lambda: daemon.transformer("A")["counters"]["readings"] == 1 and monitor.connections == 1)
    monitor.measure("Tank/SIML1", OIL | {"H2ppm": 13.0}, then + 300)
    wait_for(lambda: latest("A")["gases"]["h2"] == 13 and "link" not in active("A"), "the link to be back")
    assert daemon.transformer("A")["counters"]["readings"] == 2
    daemon.stop()
