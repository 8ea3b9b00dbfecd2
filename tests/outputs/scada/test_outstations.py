"""Each server in this process, with masters that ask for too much and clients that are no masters."""

import contextlib
import logging
import random
import socket
import threading

import c104
import pytest

from edgephm.outputs.scada.dnp3 import Dnp3Server
from edgephm.outputs.scada.events import EventStream
from edgephm.outputs.scada.iec104 import Iec104Server
from edgephm.outputs.scada.iec61850 import Iec61850Server
from tests.outputs.scada.masters import Dnp3, Iec104, Iec61850
from tests.outputs.scada.room import Room
from tests.outputs.scada.tap import Tap
from tests.support.gassing import healthy
from tests.support.ports import free_port
from tests.support.waiting import wait_for

KINDS = {"iec104": (Iec104Server, Iec104), "dnp3": (Dnp3Server, Dnp3), "iec61850": (Iec61850Server, Iec61850)}
READINGS = healthy(3)
STARTDT, STOPDT = bytes.fromhex("68 04 07 00 00 00"), bytes.fromhex("68 04 13 00 00 00")
GREETINGS = {
    "iec104": STARTDT,
    "dnp3": bytes.fromhex("05 64 05 c9 0a 00 01 00 fe da"),  # request link status
    "iec61850": bytes.fromhex("03 00 00 0b 06 e0 00 00 00 01 00"),  # connection request
}


@pytest.fixture
def serve(tmp_path):
    with contextlib.ExitStack() as stack:

        def start(protocol, own=(), **scada):
            port = free_port()
            room = Room(tmp_path, **{protocol: {"listen": f"127.0.0.1:{port}", **dict(own)}}, **scada)
            stack.callback(room.close)
            room.hourly(READINGS)
            room.show()
            server = KINDS[protocol][0](room.core.settings.scada, room.table, room.cursor(protocol))
            server.start()
            stack.callback(server.stop)
            return room, port

        yield start


def connect(port, source="127.0.0.1"):
    return socket.create_connection(("127.0.0.1", port), 60, (source, 0))


def answer(connection, request):
    with contextlib.suppress(ConnectionError):
        connection.sendall(request)
        return connection.recv(4096)
    return b""


@pytest.mark.parametrize("protocol", KINDS)
def test_only_allowed_masters_are_answered(serve, protocol):
    _, port = serve(protocol, allow=["127.0.0.2"])
    with connect(port, "127.0.0.2") as master, connect(port, "127.0.0.3") as stranger:
        assert answer(master, GREETINGS[protocol])
        assert not answer(stranger, GREETINGS[protocol])


@pytest.mark.parametrize("protocol", KINDS)
def test_junk_and_a_flood_of_connections_neither_displace_the_master_nor_reach_the_log(serve, protocol, caplog):
    room, port = serve(protocol, max_clients=4)
    chance, position = random.Random(1), room.core.store.position
    with KINDS[protocol][1](port) as master, contextlib.ExitStack() as stack, caplog.at_level(logging.WARNING):
        room.hourly(healthy(1, 3))
        room.show()
        master.wait_until("T1/h2", healthy(1, 3)[0]["h2"])
        threads, heard = threading.active_count(), len(master.events("T1/h2"))
        for number in range(60):
            junk = GREETINGS[protocol][: number % 3] + chance.randbytes(number * 100)
            with contextlib.suppress(ConnectionError):
                stack.enter_context(connect(port)).sendall(junk)
        with connect(port) as last:
            assert answer(last, GREETINGS[protocol])
        room.act("test-alarm", severity="advisory")
        room.show()
        assert master.wait_until("T1/severity", 1).time == room.true_time
        assert len(master.events("T1/h2")) == heard
        wait_for(lambda: threading.active_count() <= threads + 4)
    assert (caplog.records, room.core.store.position) == ([], position + 3)


@pytest.mark.parametrize("protocol", KINDS)
def test_the_only_place_is_given_up_to_another_master_and_not_to_junk(serve, protocol):
    room, port = serve(protocol, max_clients=1)
    with connect(port) as old:
        assert answer(old, GREETINGS[protocol])
        with KINDS[protocol][1](port) as master:
            wait_for(lambda: not answer(old, b""))
            with connect(port) as first, connect(port):
                assert not answer(first, b"")
                room.act("test-alarm")
                room.show()
                assert master.wait_until("T1/alarm", 1)


def test_iec104_refuses_a_broadcast_under_its_own_address(serve):
    _, port = serve("iec104", {"common_address": 7})
    set_clock = bytes.fromhex("67 01 06 00 ff ff 00 00 00 00 00 00 00 01 01 1b")
    with connect(port) as master:
        heard = bytearray(answer(master, STARTDT + bytes.fromhex("68 14 00 00 00 00") + set_clock))
        wait_for(lambda: set_clock[6:] in heard or heard.extend(master.recv(4096)))
    assert bytes.fromhex("67 01 47 00 07 00") + set_clock[6:] in heard


def test_iec104_keeps_what_a_master_reads_but_never_acknowledges(serve):
    room, port = serve("iec104")
    before = room.cursor().place()
    with connect(port) as stalled, stalled.makefile("rb") as frames:
        stalled.sendall(STARTDT)
        assert frames.read(7)[6] == 0x68, "events follow the confirmation"
        stalled.sendall(STOPDT)
    with Iec104(port, timed=False) as probe:
        # It may send STARTDT twice, and each is confirmed.
        events = wait_for(lambda: [frame for frame in probe.frames if "firstInformationObjectAddress" in frame])
        assert events[0]["firstInformationObjectAddress"] == 100_120
        wait_for(lambda: room.cursor().place() > before)


def test_dnp3_keeps_what_a_master_reads_but_never_confirms(serve):
    from py1815 import link

    room, port = serve("dnp3")
    class_1_poll = link.build(0xC4, destination=10, source=1, payload=bytes.fromhex("c0 c0 01 3c 02 06"))
    with connect(port) as stalled:
        assert len(answer(stalled, class_1_poll)) > 200
        with Dnp3(port) as master:
            wait_for(lambda: room.cursor("dnp3").place() == room.core.store.position)
            assert [each.value for each in master.events("T1/h2")] == pytest.approx([each["h2"] for each in READINGS])


def test_dnp3_drops_a_client_that_goes_on_sending_junk(serve):
    with connect(serve("dnp3")[1]) as junk:
        assert answer(junk, bytes(5000)) == b""


def test_dnp3_sends_an_alarm_while_another_master_has_thousands_of_polls_waiting(serve, monkeypatch):
    from py1815 import link

    room, port = serve("dnp3")
    polls = (bytes([0xC0, 0xC0 | number % 16, 1, 60, 1, 6]) for number in range(2000))
    with Dnp3(port) as master, connect(port) as greedy:
        master.wait_until("T1/h2", READINGS[-1]["h2"])
        answered, interrogate = [], EventStream.interrogate
        monkeypatch.setattr(EventStream, "interrogate", lambda feed: answered.append(1) or interrogate(feed))
        greedy.sendall(b"".join(link.build(0xC4, destination=10, source=1, payload=poll) for poll in polls))
        wait_for(lambda: answered)
        room.act("test-alarm")
        room.show()
        master.wait_until("T1/alarm", 1)
        assert len(answered) < 2000


def test_iec61850_drops_a_subscriber_that_stops_reading_and_serves_the_rest(serve):
    from open61850.data import BoolData, UIntData
    from open61850.mms import MmsClient
    from open61850.mms.pdu import ObjectName

    room, port = serve("iec61850")
    with Tap() as tap, MmsClient.connect("127.0.0.1", port=tap.before("iec61850", port)) as stalled:
        stalled.write(ObjectName("LLN0$BR$brcbValues02$IntgPd", "PHMT1"), UIntData(1))
        stalled.write(ObjectName("LLN0$BR$brcbValues02$RptEna", "PHMT1"), BoolData(True))
        with tap.passing:
            wait_for(lambda: "iec61850 client" not in [thread.name for thread in threading.enumerate()])
    with Iec61850(port) as master:
        room.act("test-alarm")
        room.show()
        assert master.wait_until("T1/alarm", 1)


def test_iec104_refuses_commands_the_clock_and_other_stations(serve):
    _, port = serve("iec104")
    with Iec104(port, timed=False) as master:
        breaker = master.station.add_point(1, c104.Type.C_SC_NA_1)
        breaker.value = True
        assert not breaker.transmit(c104.Cot.ACTIVATION)
        assert not master.link.clock_sync(common_address=1)
        master.link.interrogation(common_address=2, wait_for_response=False)
        wait_for(lambda: sum(frame.get("negative", False) for frame in master.frames) == 3)
        refusals = [frame["cot"] for frame in master.frames if frame.get("negative")]
        assert refusals == [c104.Cot.ACTIVATION_CON, c104.Cot.ACTIVATION_CON, c104.Cot.UNKNOWN_CA]
        master.link.test(common_address=1, with_time=True, wait_for_response=False)
        assert master.answers(c104.Type.C_TS_TA_1, 1) == [(c104.Cot.ACTIVATION_CON, False)]


def test_iec104_gives_times_in_the_zone_that_is_set(serve):
    room, port = serve("iec104", {"timezone": "Asia/Kolkata"})
    with Iec104(port) as master:
        wait_for(lambda: len(master.events("T1/h2")) == 3)
        assert master.shows("T1/h2").time == room.true_time + 5.5 * 3600


def test_dnp3_gives_hundredths_by_class_and_range_and_refuses_the_rest(serve):
    _, port = serve("dnp3")
    with Dnp3(port) as master:
        api = master.api
        wait_for(lambda: len({name for name, told in master.told if told.time is None}) == len(master.listed))
        assert master.shows("gateway/test_pattern") == (pytest.approx(1234.57), "good", None)
        assert master.shows("T1/o2")[:2] == (-(2**31) / 100, "invalid")
        master.told.clear()
        master.link.ScanRange(api.GroupVariationID(30, 5), 120, 122, master.values)
        master.wait_until("T1/ch4", READINGS[-1]["ch4"])
        assert [name for name, _ in master.told] == ["T1/h2", "T1/ch4"]
        master.link.ScanRange(api.GroupVariationID(30, 1), 900, 901, master.values)
        master.link.ScanAllObjects(api.GroupVariationID(30, 3), master.values)
        master.link.DirectOperate(api.AnalogOutputInt32(1), 120, lambda _: None)
        master.link.Restart(api.RestartType.COLD, lambda _: None)
        master.link.PerformFunction("clock", api.FunctionCode.RECORD_CURRENT_TIME, [])
        wait_for(lambda: len(master.refusals) == 5)


def test_iec61850_refuses_writes_and_keeps_alarms_for_a_client_that_comes_late(serve):
    room, port = serve("iec61850")
    with Iec61850(port, devices=()) as reader:
        api, link = reader.api, reader.link
        for write in (
            lambda: link.write_float("PHMT1/SIML1.H2ppm.mag.f", api.FC.MX, 0.0),
            lambda: link.write_visible_string("PHMT1/LLN0.NamPlt.vendor", api.FC.DC, "other"),
            lambda: link.write_int32("PHMT1/LLN0.Mod.ctlModel", api.FC.CF, 1),
        ):
            with pytest.raises(api.IedError):
                reader.run(write)
        room.act("test-alarm")
        room.act("ack")
        room.hourly(healthy(1, 3))
        room.show()
        wait_for(lambda: reader.read("PHMT1/SIML1.H2ppm")[2].timestamp() == pytest.approx(room.true_time, abs=0.01))
    with Iec61850(port) as late:
        wait_for(lambda: [each.value for each in late.events("T1/alarm")] == [1, 0])


def test_iec61850_reports_a_reading_that_is_the_same_as_the_last(serve):
    room, port = serve("iec61850")
    with Iec61850(port) as master:
        room.hourly([READINGS[-1]] * 2)
        room.show()
        wait_for(lambda: len(master.events("T1/c2h2")) == 2)
        assert master.shows("T1/c2h2").time == room.true_time
