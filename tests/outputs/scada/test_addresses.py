import re
from dataclasses import replace
from xml.etree import ElementTree

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.config.loading import load_settings
from edgephm.config.scada import PROTOCOLS, ScadaSettings
from edgephm.daemon.startup import Plan
from edgephm.errors import InputError
from edgephm.outputs.scada.addresses import logical_device
from edgephm.outputs.scada.points import TRANSFORMER_POINTS, Point, Quality, laid_out, read_block
from edgephm.records.assessment import Thermal
from tests.outputs.records import DATE, alarm, gateway, transformer
from tests.outputs.scada.test_points import configuration, point_list
from tests.support.command import edgephm, records


def said(status):
    return {point.name: sample for point, sample in read_block(gateway(status), 1, "T1").items()}


@pytest.mark.parametrize(
    ("protocol", "expected"),
    [
        ("iec104", [100_000, 100_720, 100_742, 100_710, 200_710, 200_702]),
        ("dnp3", [0, 720, 742, 710, 710, 702]),
        ("iec61850", ["PHMgateway/GGIO1.IntIn1", *(f"PHMT1/{it}" for it in (
            "SIML1.H2ppm", "SPTR1.HPTmpClc", "GGIO1.IntIn11", "SIML1.GasInsAlm", "GGIO1.Alm3"))]),
    ],
)  # fmt: skip
def test_addresses_are_distinct_and_follow_from_the_block(protocol, expected):
    listed = point_list({"T0": 654, "T1": 7}, protocol)
    addresses = {line.point: line.address for line in listed if line.transformer == "T1" or line.point == "heartbeat"}
    assert [
        addresses[name] for name in ("heartbeat", "h2", "hot_spot", "gassing", "gassing_alarm", "alarm")
    ] == expected
    assert len({(line.address, line.type == "binary") for line in listed}) == len(listed)
    assert len({(line.transformer, line.point) for line in listed}) == len(listed)


@pytest.mark.parametrize(
    ("offset", "kind", "message"),
    [
        (21, "code", "h2 and new both take SCADA offset 21; free: "),
        (19, "measurement", "h2 and new both take SCADA offset 20"),
        (100, "code", "new takes SCADA offset 100, which is outside its block"),
    ],
)
def test_a_new_point_cannot_overlap_another_or_the_next_block(offset, kind, message):
    with pytest.raises(ValueError, match=message):
        laid_out(*TRANSFORMER_POINTS, Point(offset, "new", "", str, type=kind))


@given(st.lists(st.text("T1_-B2é ", min_size=1, max_size=5) | st.text("Ta_", min_size=30, max_size=70), unique=True))
def test_any_names_give_distinct_logical_devices_that_iec_61850_allows(names):
    devices = [logical_device(block, name) for block, name in enumerate(["gateway", "T-1", "T_1_B1", *names])]
    assert devices[:3] == ["gateway", "T_1_B1", "T_1_B1_B2"]
    assert len(set(devices)) == len(devices)
    assert all(re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_]{0,31}", device) for device in devices)


def test_the_scl_file_has_every_listed_point_and_no_trip_or_control(tmp_path):
    config = configuration(tmp_path, '[scada]\nblocks = {T1 = 1, "T-2" = 2}\niec61850.ied = "North"', "T1", "T-2")
    listed = records("points", "-c", config, "--protocol", "iec61850", "--scl", path := tmp_path / "north.icd")
    root = ElementTree.parse(path).getroot()
    members = [
        f"North{it['ldInst']}/{it['lnClass']}1.{it['doName']}" for it in (e.attrib for e in root.findall(".//{*}FCDA"))
    ]
    assert sorted(members) == sorted(line["address"] for line in listed)
    assert {"NorthT1/SIML1.H2ppm", "NorthT_2_B2/SPTR1.HPTmpClc"} <= set(members)
    assert not [each for each in root.findall(".//{*}DO") if each.get("name").endswith(("Tr", "Op"))]
    assert not root.findall(".//{*}DA[@fc='CO']")
    pytest.importorskip("iec61850").load_scl(str(path))


def test_the_list_is_of_the_protocol_that_is_served(tmp_path):
    config = configuration(tmp_path, "[scada]\nblocks.T1 = 1\ndnp3 = {}", "T1")
    assert "T1,h2,120,analog,0.01,ppm,Latest H2" in edgephm("points", "-c", config, "--format", "csv").stdout


def test_modbus_is_served_if_it_has_an_address_or_is_alone():
    tables = ({}, {"dnp3": {}}, {"dnp3": {}, "listen": "127.0.0.1:502"})
    assert [list(ScadaSettings(**table).served) for table in tables] == [["modbus"], ["dnp3"], ["modbus", "dnp3"]]


@pytest.mark.parametrize(
    ("scada", "message"),
    [
        *((f'{name}.listen = "0.0.0.0:2404"', "name the clients") for name in ("iec104", "dnp3", "iec61850")),
        ('iec104 = {}\ndnp3.listen = "127.0.0.1:2404"', "IEC 104 and DNP3 cannot both listen"),
        ("dnp3.address = 1", "address and master cannot both be 1"),
        ("iec104.t1 = 5", "t2 should be shorter than t1"),
        ('iec104.timezone = "Europe"', "such as UTC or Europe/Madrid"),
        ('iec61850.ied = "1 north"', "should be a letter and"),
    ],
)
def test_a_bad_table_is_refused_with_the_fix(tmp_path, scada, message):
    with pytest.raises(InputError, match=message):
        load_settings(configuration(tmp_path, f"[scada]\n{scada}"))


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(PROTOCOLS, "dnp3", replace(PROTOCOLS["dnp3"], library="not_installed"))
    with pytest.raises(InputError, match=r"scada\.dnp3 needs the dnp3 extra.* --extra dnp3"):
        Plan(load_settings(configuration(tmp_path, "[scada.dnp3]")))


def test_the_hot_spot_is_current_while_what_it_rests_on_is():
    thermal = Thermal(time=DATE, hot_spot=104.2, rests_on="top oil and load")
    summary = msgspec.structs.replace(transformer().summary, thermal=thermal)
    working, lost = (said(transformer(summary=summary, operating={"oil_temp": 80, **it})) for it in ({"load": 1}, {}))
    assert working["hot_spot"][:3] == (104.2, Quality.GOOD, DATE.timestamp())
    assert (lost["hot_spot"][:2], working["can_carry"][:2]) == ((104.2, Quality.STALE), (None, Quality.ABSENT))


def test_a_flag_is_off_only_while_the_transformer_is_watched():
    flags = ("gassing_alarm", "paper_alarm", "level_alarm")
    standing = (alarm("gassing", "warning"), alarm("paper", "advisory"))
    assert [said(transformer("T1", *standing))[flag].value for flag in flags] == [1, 0, 0]
    assert [said(transformer("T1", *standing, alarm("link", "warning")))[flag].value for flag in flags] == [
        1,
        None,
        None,
    ]
