import math
import struct

import pytest

from edgephm.config.loading import load_settings
from edgephm.config.scada import ScadaSettings
from edgephm.errors import InputError
from edgephm.outputs.scada import addresses
from edgephm.outputs.scada.modbus import block_image
from edgephm.reading import QUANTITY
from edgephm.records.summary import OVERDUE
from edgephm.times import DAY
from tests.outputs.records import alarm, delivery, gateway, transformer
from tests.support.command import edgephm

UNKNOWN = -1
VERDICTS = ("severity", "unacknowledged", "transformer_severity", "fault", "gassing", "level", "paper", "moisture")


def point_list(blocks, protocol="modbus"):
    return list(addresses.point_list(ScadaSettings(blocks=blocks), protocol))


def read(status, name="T1"):
    """Decode a block as an RTU would, by the point list."""
    image = block_image(status, 0 if name == "gateway" else 7, name)
    return {
        point.point: struct.unpack_from({"int16": ">h", "float32": ">f"}[point.type], image, 2 * (point.address % 100))[
            0
        ]
        for point in point_list({"T1": 7})
        if point.transformer == name
    }


def configuration(folder, scada, *names):
    tables = "".join(f"[transformers.{name}]\n" for name in names)
    (path := folder / "edgephm.toml").write_text(f"{scada}\n{tables}")
    return path


def test_the_map_is_what_sites_have_engineered_against():
    offsets = {(point.transformer, point.point): point.address for point in point_list({"T1": 1})}
    whole = "heartbeat health severity unacknowledged system blind transformers map_version test_pattern"
    summary = "heartbeat quality severity unacknowledged transformer_severity data_severity fault ieee_status age"
    kinds = "gassing level paper moisture link stale sensor"
    values = "h2 ch4 c2h6 c2h4 c2h2 co co2 o2 n2 water oil_temp"
    further = "load ambient_temp winding_temp water_rs furfural bdv acidity ift tan_delta"
    heat = "hot_spot ageing_rate can_carry cooling_excess"
    released = {
        **{("gateway", name): address for address, name in enumerate(whole.split())},
        **{("T1", name): address for address, name in enumerate(summary.split(), 100)},
        **{("T1", name): address for address, name in enumerate(kinds.split(), 110)},
        **{("T1", name): 120 + 2 * index for index, name in enumerate(values.split())},
        **{("T1", f"{name}_quality"): address for address, name in enumerate(values.split(), 150)},
    }
    assert offsets == released | {
        ("gateway", "delivery"): 10,
        ("T1", "thermal"): 117,
        ("T1", "oil"): 118,
        **{("T1", name): 142 + 2 * index for index, name in enumerate(heat.split())},
        ("T1", "hot_spot_quality"): 189,
        **{("T1", name): 162 + 2 * index for index, name in enumerate(further.split())},
        **{("T1", f"{name}_quality"): address for address, name in enumerate(further.split(), 180)},
    }
    faults = ("PD", "D1", "D2", "T1", "T2", "T3")
    assert [read(gateway(transformer("T1", alarm(fault=fault))))["fault"] for fault in faults] == [1, 2, 3, 4, 5, 6]


def test_no_two_points_share_a_register():
    sizes = {"int16": 1, "float32": 2}
    registers = [point.address + word for point in point_list({"T1": 1}) for word in range(sizes[point.type])]
    assert len(set(registers)) == len(registers)
    assert max(registers) < 200


def test_a_healthy_transformer_reads_zero_and_each_value_has_its_quality():
    points = read(gateway(transformer()))
    assert {points[name] for name in VERDICTS} == {0}
    assert [points[f"{name}_quality"] for name in ("h2", "c2h6", "c2h4", "co", "oil_temp")] == [1, 2, 4, 5, 1]
    assert (points["h2"], points["oil_temp"]) == (310.5, -4.5)


def test_a_blind_monitors_values_are_suspect_and_vouch_for_nothing():
    points = read(gateway(transformer(unknown="the latest reading has no usable fault gas")))
    assert (0 in [points[name] for name in VERDICTS], points["quality"]) == (False, 4)


@pytest.mark.parametrize(
    "status",
    [
        pytest.param(gateway(transformer(latest=None, age=None)), id="no reading yet"),
        pytest.param(gateway(transformer("T1", alarm("stale", "warning"))), id="stale"),
        pytest.param(gateway(transformer("T1", alarm("link", "warning", state="shelved"))), id="link, shelved"),
        pytest.param(gateway(transformer(age=7 * DAY, unknown=OVERDUE)), id="unheard since a long outage"),
        pytest.param(gateway(transformer(), healthy=False), id="a worker is stuck"),
        pytest.param(gateway(transformer("T2"), healthy=False), id="removed"),
    ],
)
def test_without_current_data_nothing_reads_as_healthy(status):
    points = read(status)
    assert 0 not in [points[name] for name in VERDICTS]
    assert points["quality"] != 1
    served = [name for name, quantity in QUANTITY.items() if quantity.scada]
    assert all(math.isnan(points[name]) and points[f"{name}_quality"] not in (1, 2) for name in served)
    assert read(status, "gateway")["severity"] != 0


def test_a_gas_alarm_stands_through_a_silence():
    points = read(gateway(transformer("T1", alarm(fault="D2"), alarm("link", "warning"), age=9e9)))
    assert [points[name] for name in ("gassing", "fault", "level", "link", "age")] == [3, 3, UNKNOWN, 2, 32767]


def test_acknowledging_changes_only_what_awaits_it():
    status = gateway(transformer("T1", alarm(state="acknowledged"), alarm("paper", "advisory")))
    for points in (read(status), read(status, "gateway")):
        assert (points["severity"], points["unacknowledged"]) == (3, 1)


def test_delivery_is_flowing_held_up_or_unknown_without_a_broker():
    states = (delivery(), delivery(event="it hangs up"), None)
    assert [read(gateway(delivery=state), "gateway")["delivery"] for state in states] == [1, 2, UNKNOWN]


def test_the_heartbeat_wraps_without_ever_being_zero():
    assert [read(gateway(heartbeat=beat), "gateway")["heartbeat"] for beat in (0, 32766, 32767)] == [1, 32767, 1]


def test_the_point_list_keeps_its_addresses_as_transformers_come_and_go(tmp_path):
    def listed(*arguments):
        lines = edgephm("points", "-c", configuration(tmp_path, *arguments), "--format", "csv").stdout.splitlines()
        return [line for line in lines if line.startswith("T2,")]

    before = listed("[scada.blocks]\nT1 = 1\nT2 = 2", "T1", "T2")
    assert "T2,h2,220,221,float32,ppm,Latest H2" in before
    assert listed("[scada.blocks]\nA1 = 3\nT2 = 2", "A1", "T2") == before


@pytest.mark.parametrize(
    ("scada", "message"),
    [
        ("[scada.blocks]\nT0 = 4", r'add under \[scada.blocks\]:\n +"T1" = 5'),
        ("[scada.blocks]\nT1 = 4\nT0 = 4", "T1 and T0 cannot both have block 4"),
        ("[scada.blocks]\nT1 = 655", "less than or equal to 654"),
        ('[scada]\nlisten = "0.0.0.0:502"\nblocks.T1 = 1', "name the clients"),
        ('[scada]\nlisten = "502"\nblocks.T1 = 1', "HOST:PORT"),
    ],
)
def test_a_bad_scada_table_is_refused_with_the_fix(tmp_path, scada, message):
    with pytest.raises(InputError, match=message):
        load_settings(configuration(tmp_path, scada, "T1"))
