"""One input's messages in order, through restarts."""

import contextlib
import json
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.config.inputs import SubscriptionSettings
from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.contract import Measured, SaveState, Unreadable
from edgephm.sources.mqtt.handler import InputMessage, MessageHandler
from edgephm.times import DAY, HOUR
from tests.support.sparkplug import DOUBLE, INT16, TIME, birth, data, message, metric, session

GOOD = {"h2": 21.5, "time": TIME}
DEVICE = "spBv1.0/north/DDATA/rtu/TX1"


class Topic:
    def __init__(self, **keys):
        self.news, self.now = [], TIME
        self.restart(**keys or {"topic": "dga"})

    def restart(self, **keys):
        self.settings = SubscriptionSettings(**keys) if keys else self.settings
        state = next((each.state for each in reversed(self.news) if isinstance(each, SaveState)), b"")
        self.handler = MessageHandler("T1", self.settings, UTC, state, self.news.append)

    def send(self, *payloads, topic="dga", **flags):
        for payload in payloads:
            content = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
            self.handler.take(InputMessage(topic, content, **flags), self.now)

    def spark(self, kind, payload, **flags):
        self.send(payload, topic=f"spBv1.0/north/{kind}/rtu{'/TX1' * kind.startswith('D')}", **flags)

    @property
    def readings(self):
        return [each.found for each in self.news if isinstance(each, Measured)]

    @property
    def causes(self):
        return [each.cause for each in self.news if isinstance(each, Unreadable) and not each.may_be_harmless]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [(b"{", "not JSON"), ({"h2": -5}, "range"), ({"values": {}, "errors": {"H2": 3002}}, "reports error 3002")],
)
def test_three_refusals_in_a_row_are_told_once_and_a_reading_ends_them(bad, cause):
    topic = Topic()
    topic.send(GOOD, bad, bad, GOOD, bad, bad)
    assert topic.causes == [None]
    topic.send(bad, bad)
    topic.restart()
    topic.send(GOOD)
    assert topic.causes[::2] == [None, None]
    assert (len(topic.causes), cause in topic.causes[1]) == (3, True)


def test_heartbeats_may_be_harmless_and_hide_no_other_refusals():
    topic = Topic()
    topic.send(GOOD, *[{"online": True}] * 5)
    assert (topic.causes, "no gas" in topic.news[-1].cause) == ([None], True)
    topic.send(b"{", b"{", b"{")
    assert "not JSON" in topic.causes[-1]


def test_a_second_device_stands_through_the_first_ones_readings_until_it_goes_or_is_chosen():
    topic = Topic()
    for _ in range(30):
        topic.now += HOUR
        topic.send({"TX1": GOOD}, {"TX2": {"h2": 900}})
        topic.restart()
    assert (topic.readings, topic.causes.count(None)) == ([{"h2": 21.5}] * 30, 1)
    topic.now += 1.1 * DAY
    topic.send({"TX1": GOOD})
    assert topic.causes[-1] is None
    topic.restart(topic="dga", device="TX2")
    topic.send({"TX2": {"h2": 900}}, *[{"TX1": GOOD}] * 5)
    assert (topic.readings[-1], topic.causes[-1], topic.handler.counters["bad_payloads"]) == ({"h2": 900}, None, 0)


def test_a_device_that_never_appears_is_told_with_those_that_do():
    topic = Topic(topic="dga", device="TX9")
    topic.send(*[{"TX1": GOOD}] * 3)
    assert "only of TX1" in topic.news[-1].cause


@given(st.lists(st.booleans(), min_size=9, max_size=9))
def test_gases_on_their_own_topics_make_whole_readings_wherever_the_daemon_dies(deaths):
    topic, gases = Topic(topics={gas: gas for gas in ("h2", "ch4", "co")}), ("h2", "ch4", "co")
    for index, dies in enumerate(deaths):
        topic.send(index, topic=gases[index % 3])
        if dies:  # after the commit, and before the acknowledgement
            topic.restart()
            topic.send(index, topic=gases[index % 3], resent=True)
    assert topic.readings == [dict(zip(gases, range(start, start + 3), strict=True)) for start in (0, 3, 6)]


@pytest.fixture
def node():
    topic = Topic(topic=DEVICE)
    topic.spark("NBIRTH", session(7))
    topic.spark("DBIRTH", birth(H2=21.3, Pump=1.0, CO2=2000.0, C2H2=0.1))
    return topic


def test_a_birth_is_a_reading_and_its_aliases_outlast_a_restart(node):
    node.spark("DDATA", data(2, {2: 3002.0}))
    node.spark("DDATA", data(3, {1: 22.0, 2: 0.0}))
    node.restart()
    node.spark("DDATA", data(4, {4: 380.0}))
    assert node.readings == [{"h2": 21.3, "co2": 2000, "c2h2": 0.1}, {"h2": 22}, {"c2h2": 380}]
    assert [each.time for each in node.news if isinstance(each, Measured)] == [TIME, TIME + 60, TIME + 60]


def test_changes_of_other_metrics_are_no_refusals(node):
    for sequence in range(2, 7):
        node.spark("DDATA", message(sequence, metric("DGA/H2 rate", 0.4), metric("Limits/H2", 100.0)))
    assert (len(node.readings), node.causes, node.handler.counters["bad_payloads"]) == (1, [None], 0)


def test_metrics_of_other_types_do_not_cost_the_aliases():
    topic = Topic(topic=DEVICE)
    topic.spark("DBIRTH", message(1, metric("H2", 21.5, 1), metric("H2 alarm", True, 2), metric("CO", b"\xff", 3)))
    topic.restart()
    topic.spark("DDATA", data(2, {1: 22.0}))
    assert topic.readings[1:] == [{"h2": 22}]


def test_a_rebirth_changes_the_aliases(node):
    node.spark("DBIRTH", birth(C2H2=0.1, H2=21.0))
    node.spark("DDATA", data(2, {1: 0.2}))
    assert node.readings[-1] == {"c2h2": 0.2}


def test_aliases_without_a_birth_are_never_guessed_and_names_need_none():
    topic = Topic(topic=DEVICE)
    topic.spark("DDATA", data(5, {1: 22.0}))
    assert (topic.readings, "rebirth" in topic.causes[-1]) == ([], True)
    topic.spark("DDATA", message(6, metric("H2", 22.0)))
    assert (topic.readings, topic.causes[-1]) == ([{"h2": 22}], None)


def test_a_birth_that_was_missed_while_away_is_noticed(node):
    node.spark("DDATA", data(2, {1: 22.0}))
    node.restart()
    node.spark("DDATA", data(2, {4: 2010.0}, TIME + 120))  # alias 4 has become CO2
    assert (len(node.readings), "may have been missed" in node.causes[-1]) == (2, True)


def test_data_that_was_missed_while_away_costs_no_alias(node):
    node.restart()
    node.spark("DDATA", data(90, {1: 23.0}, TIME + 9000))
    node.spark("DDATA", data(91, {4: 380.0}, TIME + 9100))
    assert node.readings[1:] == [{"h2": 23}, {"c2h2": 380}]


@pytest.mark.parametrize("kind", ["NDEATH", "DDEATH"])
def test_a_death_stands_until_the_next_birth(node, kind):
    node.spark("NDEATH", session(6))  # the will of an earlier connection
    assert node.handler.death is None
    node.spark(kind, session(7))
    node.restart()
    node.spark("DBIRTH", birth(H2=21.3), retained=True)
    node.spark("NBIRTH", session(8))
    assert kind in node.handler.death
    node.spark("DBIRTH", birth(time=TIME + 600, H2=25.0))
    assert (node.handler.death, node.readings[1:]) == (None, [{"h2": 25}])


def test_quality_units_signs_templates_and_history():
    topic = Topic(topic="spBv1.0/north/NDATA/rtu", device="TX1")
    members = [metric("H2", 21.5, datatype=DOUBLE), metric("OilTemp", -4, datatype=INT16, engUnit="°F")]
    topic.spark("NBIRTH", message(0, metric("TX1", alias=1, members=members), metric("TX2/H2", 900.0, alias=2)))
    members = [metric("H2", 0.0, Quality=500), metric("CH4"), metric("OilTemp", -22)]
    topic.spark("NDATA", message(1, metric(alias=1, members=members), metric(None, 901.0, 2)))
    topic.spark("NDATA", message(2, metric("TX1/H2", 24.0, time=TIME + 7200), metric("TX1/H2", 23.0, time=TIME + 3600)))
    born, marked, *history = topic.readings
    assert (born, history) == ({"h2": 21.5, "oil_temp": -20}, [{"h2": 23}, {"h2": 24}])
    assert (type(marked["h2"]), type(marked["ch4"]), marked["oil_temp"]) == (Invalid, Invalid, -30)


def test_a_birth_with_no_gas_names_the_setting():
    topic = Topic(topic=DEVICE)
    topic.spark("DBIRTH", birth(AI0=21.5))
    assert "`fields`" in topic.causes[-1]
    topic.restart(topic=DEVICE, fields={"h2": "DGA/AI0"})
    topic.spark("DBIRTH", birth(AI0=21.5))
    assert topic.readings == [{"h2": 21.5}]


@given(st.integers(0, 200), st.binary(min_size=1, max_size=3), st.sampled_from(["DBIRTH", "DDATA", "NDEATH"]))
def test_a_damaged_payload_is_read_or_refused_by_name(at, damage, kind):
    whole = message(1, metric("H2", 1.0, 1, Quality=192, engUnit="ppm"), metric("A", members=[metric("CO", 3)]))
    at %= len(whole)
    handler = Topic(topic=DEVICE).handler
    with contextlib.suppress(InputError):
        damaged = InputMessage(DEVICE.replace("DDATA", kind), whole[:at] + damage + whole[at + len(damage) :])
        found = {name for report in handler.parse(damaged, TIME).reports for name in report.found}
        assert len(found - {"h2", "co"}) <= 1  # the damage may spell another gas
        assert len(found) <= 2


@pytest.mark.parametrize(
    "other",
    [
        {"load": 75},
        {"load": "normal", "temp": 20, "rh": 55},
        {"load": [0.1, 0.2, 0.3]},
        {"Load": 0.8, "current": 4},
        {"load": {"mw": 12}},
        {"Load (A)": 200},
        {"Ambient": 20, "Air temp": 21},
        {"meter": {"load": 0.5}},
        {"bd": 12, "WTI": 150, "OTI": 140, "Ambient": 68, "Winding temp": 150, "acid_no": 3},
    ],
)
def test_a_key_that_only_seems_to_be_a_load_costs_no_gas(other):
    topic = Topic()
    topic.send({"time": TIME, "gases": {"h2": 12.5}} | other, {"time": TIME + 1, "gases": {"h2": 13} | other})
    topic.send(*[other] * 3 * ("meter" not in other))
    assert (topic.readings, topic.causes) == ([{"h2": 12.5}, {"h2": 13}], [None])


def test_load_heat_and_oil_tests_are_read_beside_the_gases_or_alone():
    topic = Topic()
    moisture = {"value": 0.12, "unit": "aw"}
    topic.send({"time": TIME, "h2": 12.5, "load": -0.8, "Ambient (°F)": 68, "Moisture": moisture, "bdv": 0})
    topic.send(
        [{"name": "Load", "value": 62.5, "unit": "%", "t": TIME + 5}, {"name": "Top oil (C)", "v": 55, "t": TIME + 5}]
    )
    assert topic.readings == [
        {"h2": 12.5, "load": 0.8, "ambient_temp": 20, "water_rs": 12},
        {"load": 0.625, "oil_temp": 55},
    ]


def test_a_key_that_is_not_the_public_name_is_read_once_its_unit_is_given(caplog):
    topic = Topic()
    topic.send({"h2": 12.5, "WTI": 149, "ambient_temp": 20, "BDV": 55})
    assert 'set units.winding_temp to "C" or "F"' in caplog.text
    topic.restart(topic="dga", units={"winding_temp": "F"})
    topic.send({"h2": 12.5, "WTI": 149})
    topic.restart(topics={"oil_temp": "dga"})
    topic.send({"OTI": 55})
    assert topic.readings == [
        {"h2": 12.5, "ambient_temp": 20, "bdv": 55},
        {"h2": 12.5, "winding_temp": 65},
        {"oil_temp": 55},
    ]


def test_a_bare_load_that_has_shown_itself_not_to_be_per_unit_is_left_out_for_a_day(caplog):
    topic = Topic()
    topic.send(*({"h2": 12.5, "load": load} for load in (75, 2)))
    topic.restart()
    topic.send({"h2": 12.5, "load": 1.5})
    assert all("load" not in found for found in topic.readings)
    assert 'set units.load to "pu" or "%"' in caplog.text
    topic.restart(topic="dga", units={"load": "%"})
    topic.send({"h2": 12.5, "load": 75})
    assert topic.readings[-1]["load"] == 0.75


def test_a_sound_load_hides_no_refusal_of_the_gases():
    topic = Topic()
    topic.send(GOOD, *[{"h2": -5, "load": 0.5}, {"load": 0.5}] * 3)
    assert "h2 is" in topic.causes[-1]


def test_a_meters_topic_neither_breaks_up_the_gases_nor_costs_a_write():
    topic = Topic(topics={"h2": "h2", "ch4": "ch4", "load": "meter/percent"})
    topic.send(b"12.5", topic="h2")
    before = sum(isinstance(each, SaveState) for each in topic.news)
    topic.send(b"80", b"81", topic="meter/percent")
    assert sum(isinstance(each, SaveState) for each in topic.news) == before
    topic.send(b"8", topic="ch4")
    assert topic.readings == [{"load": 0.8}, {"load": 0.81}, {"h2": 12.5, "ch4": 8}]
