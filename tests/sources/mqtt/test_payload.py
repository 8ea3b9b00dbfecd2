import contextlib
import json
import math
from datetime import UTC
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgephm.config.inputs import SubscriptionSettings
from edgephm.errors import InputError
from edgephm.reading import MAX_PPM, Invalid
from edgephm.sources.mqtt.payload import PayloadReader
from edgephm.times import parse_iso

TIME = 1772352000.0  # 2026-03-01T08:00:00Z
MS = int(TIME * 1000)
G = {"H2": 21.5, "CH4": 8}
READ = {"h2": 21.5, "ch4": 8.0}
OTHER = {"H2": 900, "CH4": 400}
NOT_READINGS = "limits faults errorCounts errcode codes status qualities hi desired deltas baselines minimums registers"
NOT_READINGS += " SP trip cfg delta24h calgas age mA highLevel"

MARKS = [
    {"H2_quality": "bad"},
    {"H2_status": "bad"},
    {"H2_valid": False},
    {"H2_error": 3002},
    {"H2.StatusCode": 1 << 31},
]


def reader(zone=UTC, device=None, good_quality=None, **fields):
    settings = SubscriptionSettings(topic="dga", fields=fields, device=device, good_quality=good_quality)
    return PayloadReader(settings, zone)


def encoded(content):
    return content if isinstance(content, bytes) else json.dumps(content).encode()


def readings(content, *zone, **settings):
    return reader(*zone, **settings).read(encoded(content)).reports


def parse(content, *zone, **settings):
    (report,) = readings(content, *zone, **settings)
    return report


def kepware(device="Ch1.TX1", time=MS, good=True, **values):
    return [{"id": f"{device}.{tag}", "v": value, "q": good, "t": time} for tag, value in values.items()]


def telegraf(fields, time=TIME, **tags):
    return {"name": "dga", "tags": {"host": "gw"} | tags, "fields": fields, "timestamp": int(time)}


@pytest.mark.parametrize(
    "content",
    [
        {"time": "2026-03-01T08:00:00Z", "h2": 12.5, "c2h2": 1, "site": "north", "status": 0},
        {"timestamp": 1772352000, "H2": "12.5", "C2H2": "1"},
        {"ts": "1772352000000", "values": {"hydrogen": 12.5, "acetylene": 1.0, "ch4": None}},
        {"SampleTime": "2026-03-01 09:00+01:00", "H2ppm": "12,5", "C2H2ppm": 1, "TotHyd": 99},
        {"SIML1": {"H2ppm": {"mag": {"f": 12.5}, "q": "good", "t": 1772352000}, "C2H2ppm": {"mag": {"i": 1}}}},
        {"time": TIME, "h2": 12.5, "c2h2": 1, "h2_rate": 3, "limits": {"h2": 100, "ch4": 120}},
        {"time": TIME, "alarm_levels": {"h2": 100}, "dga": {"h2": {"value": 12.5, "unit": "ppm"}, "c2h2": 1}},
    ],
)
def test_the_usual_shapes_give_the_same_reading(content):
    assert parse(content) == (TIME, {"h2": 12.5, "c2h2": 1.0})


def test_fields_name_paths_and_a_time_without_a_zone_is_in_the_configured_one():
    content = {"at": "2026-03-01T16:00", "gas": [{"v": 12.5}, {"v": 1}], "h2": 999}
    report = parse(content, ZoneInfo("Asia/Shanghai"), time="at", h2="gas.0.v", c2h2="gas.1.v", ch4="gas.7.v")
    assert report == (TIME, {"h2": 12.5, "c2h2": 1.0})


@pytest.mark.parametrize(
    "bad", [-999, 1e9, 10**400, math.nan, True, [1], "error", {"value": 5, "q": "invalid"}, {"value": 5, "unit": "%"}]
)
def test_one_bad_value_is_invalid_and_the_rest_is_kept(bad):
    found = parse({"h2": 12.5, "ch4": bad}).found
    assert found["h2"] == 12.5
    assert isinstance(found["ch4"], Invalid)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (12, "not a JSON object"),
        ([1, 2], "no gas"),
        ({"h2": 1, "ch4": "\ud800"}, "surrogates"),
        ({"hello": 1}, "no gas"),
        ({"h2": None}, "no gas"),
        ({"h2": 1, "time": "01/03/2026"}, "01/03/2026"),
        ({"h2": 1, "time": 3600}, "not an ISO 8601 time"),
        ({"tank": {"h2": 1}, "oltc": {"h2": 900}}, "several objects"),
        ({"Hydrogen": 1, "H2ppm": 2}, "two keys for h2"),
        ({"values": G, "oltc": OTHER}, "several objects.*`device`"),
        ({"oltc": OTHER, "site": {"T1": G}}, r"several objects with gases \(oltc, site/T1\)"),
        ({"values": G, "data": OTHER}, "two values of h2"),
        ({"values": kepware(**G) + kepware("Ch1.TX2", C2H2=9)}, "Ch1/TX1, Ch1/TX2.*`device`"),
        ({"metrics": [telegraf(G, tank="main"), telegraf(OTHER, TIME + 60, tank="oltc")]}, "`device`"),
        ([{"id": 1, "ts": MS} | G, {"id": 2, "ts": MS + 1} | OTHER], "`device`"),
        ([{"trafo": "TX1", "ts": MS} | G, {"trafo": "TX2", "ts": MS + 2000} | OTHER], "`device`"),
        ({"A_H2": 1, "B_H2": 900, "C_H2": 1}, "no gas"),
        ([G, OTHER], "no time for each"),
        ({"values": {}, "last": OTHER}, "no gas"),
        ({"CH4/H2": 0.4, "H2_avg": 3, "Limits.H2": 100, "Ch1.H2.HiLimit": 100}, "no gas"),
        ({"values": {"Pump": 1}, "rejected": OTHER}, "no gas"),
        ({"node": "n", "group": "DGA limits", "values": OTHER}, "no gas"),
        *(({key: OTHER}, "no gas") for key in NOT_READINGS.split()),
        (b"\x08\x80\xd0", "Sparkplug B"),
        (b'{"h2": 1, "a":' + b"[" * 9 + b"]" * 9 + b"}", "nested"),
    ],
)
def test_an_unusable_payload_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        parse(content)


@pytest.mark.parametrize("payload", [b"12.5", b' "12.5"', b'{"value": 12.5}', b'{"H2ppm": "12.5"}', b"12.5 ppm\n"])
def test_a_gas_on_its_own_topic(payload):
    assert reader().read_gas(payload, "h2").reports == [(None, {"h2": 12.5})]


def test_a_gas_on_its_own_topic_has_its_time_quality_and_errors():
    def read(content, **fields):
        return reader(**fields).read_gas(encoded(content), "h2").reports

    assert read({"value": 12.5, "ts": MS}) == read({"a": {"b": 12.5}, "ts": MS}, h2="a.b") == [(TIME, {"h2": 12.5})]
    assert read([{"ts": MS, "H2": 1}, {"ts": MS + 60_000, "H2": 2}]) == [(TIME, {"h2": 1}), (TIME + 60, {"h2": 2})]
    assert read({"values": G, "errors": {"CO": 3002}}) == [(None, {"h2": 21.5})]
    for bad in ({"value": 0, "q": False}, {"values": {}, "errors": {"H2": 3002}}, {"error": 3002}):
        assert isinstance(read(bad)[0].found["h2"], Invalid)


@pytest.mark.parametrize(
    "content",
    [
        pytest.param({"timestamp": MS + 5000, "values": kepware(**G, Pump=1)}, id="Kepware"),
        pytest.param({"node": "n", "timestamp": MS, "values": G, "errors": {}, "metas": {}}, id="Neuron"),
        pytest.param({"timestamp": MS, "tags": [{"name": k, "value": v} for k, v in G.items()]}, id="Neuron tags"),
        pytest.param({"d": [{"tag": f"TX1:{k}", "value": v} for k, v in G.items()], "ts": MS}, id="Advantech"),
        pytest.param(telegraf(G), id="Telegraf"),
        pytest.param({"metrics": [telegraf({"H2": 21.5}), telegraf({"CH4": 8})]}, id="a field a metric"),
        pytest.param({"state": {"reported": G, "desired": OTHER}, "timestamp": TIME}, id="device shadow"),
        {"TX1.H2.PV": 21.5, "TX1.CH4.PV": 8, "TX1.Alarms.H2": 1, "ts": MS},
        {"ts": MS, "oltc": OTHER, "errors": {"H2": 0.5}, "quality": 87, "status": "bad"} | G,
        {"concentrations": {"H2 (ppb)": 21500, "CH4 (µL/L)": 8}, "UtcTime": "2026-03-01T08:00"},
        {"Date": "2026-03-01", "Time": "08:00:00", "type": "alarm"} | G,
        {"time": "20260301080000", "unit": "ppb", "H2": 21500, "CH4": 8000},
        {"Payload": {k: {"Value": {"Body": v}, "StatusCode": 0, "SourceTimestamp": MS} for k, v in G.items()}},
        {"H2": {"mag": {"f": 21.5}, "q": 0, "t": TIME - 9e5}, "CH4": {"mag": {"f": 8}, "t": TIME}},
        {"ts": MS, "status": G},
        {"ts": MS, "status": {"dga": G}, "uptime": 3},
        {"ts": MS, "High Street": G},
        {"ts": MS, "params": G},
        {"ts": MS, "C_H2": 21.5, "C_CH4": 8},
        {"ts": MS, "H2": {"value": 21.5, "quality": 100}, "CH4": {"value": 8, "q": "measured"}},
        {"ts": MS, "H2_error": 2, "CH4_error": "5%", "H2_status": "alarm", "CH4_valid": "yes"} | G,
        [{"DisplayName": k, "Value": {"Value": v, "SourceTimestamp": MS}} for k, v in G.items()],
        pytest.param(encoded({"ts": MS} | G) + b"\0", id="trailing NUL"),
    ],
)
def test_gateways_shapes_give_the_same_reading(content):
    assert parse(content) == (TIME, READ)


@pytest.mark.parametrize(
    "content",
    [
        {"values": {"CH4": 8}, "errors": {"H2": 3002}},
        {"H2": 0, "CH4": 8, "errors": {"H2": 3002}},
        {"tags": [{"name": "H2", "error": 3002}, {"name": "CH4", "value": 8}]},
        {"values": kepware(H2=0, good=False) + kepware(CH4=8)},
        {"H2": {"Value": 0, "StatusCode": 0x80000000}, "CH4": {"Value": 8, "StatusCode": "Good"}},
        {"H2": {"Value": 0, "StatusCode": {"Code": 0x40900000}}, "CH4": {"value": 8, "status": "alarm"}},
        {"H2": {"value": 0, "quality": 0}, "CH4": {"value": 8, "quality": 192, "error": 2}},
        {"H2": {"value": 0, "quality": "COMM_FAILURE"}, "CH4": {"value": 8, "quality": "GOOD"}},
        {"H2": {"mag": {"f": 0}, "q": "0100000000000"}, "CH4": {"mag": {"f": 8}, "q": "0000000000000"}},
        {"values": {"H2": 0, "CH4": 8}, "quality": {"H2": 24, "CH4": 192}},
        *({"H2": 0, "CH4": 8} | mark for mark in MARKS),
        {"tags": [{"name": "H2", "value": 0, "error": 3002}, {"name": "CH4", "value": 8, "error": 0}]},
        {"H2": 65535, "CH4": 8},
        {"H2": {"value": 3276.7}, "CH4": 8},
        {"H2": 0.002, "CH4": 8, "units": {"H2": "%", "CH4": "ppm"}},
        {"metrics": [telegraf({"H2": 0, "Quality": "StatusBadNoData (0x809B0000)"}), telegraf({"CH4": 8})]},
        b'{"H2": -nan, "CH4": 8, "note": "nan"}',
    ],
)
def test_errors_and_bad_quality_are_invalid_and_the_other_gases_are_read(content):
    found = parse(content).found
    assert (found.keys(), type(found["h2"]), found["ch4"]) == ({"h2", "ch4"}, Invalid, 8)


@pytest.mark.parametrize("fields", [{}, {"h2": "values.H2", "c2h2": "values.C2H2"}, {"h2": "H2", "c2h2": "C2H2"}])
def test_a_read_that_failed_altogether_gives_no_number(fields):
    found = parse({"timestamp": MS, "values": {}, "errors": {"H2": 3002, "C2H2": 3002}}, **fields).found
    assert found == dict.fromkeys(("h2", "c2h2"), Invalid("3002", "its sender reports error 3002"))


def test_a_sender_for_whom_zero_is_good_says_so_in_the_settings():
    content = {"d": [{"tag": "H2", "value": 21.5, "quality": 0}, {"tag": "CH4", "value": 0, "quality": 1}]}
    assert "`good_quality`" in parse(content).found["h2"].reason
    found = parse(content, good_quality=0).found
    assert (found["h2"], type(found["ch4"])) == (21.5, Invalid)


LATER = {"H2": 22, "CH4": 9}
TELEGRAF = {"metrics": [telegraf(LATER, TIME + 3600), telegraf(G)]}
THINGSBOARD = [{"ts": MS, "values": G}, {"ts": MS + 3_600_000, "values": LATER}]


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        (TELEGRAF, {}),
        (TELEGRAF, {"h2": "metrics.0.fields.H2", "ch4": "metrics.0.fields.CH4", "time": "metrics.0.timestamp"}),
        (TELEGRAF, {"h2": "metrics.*.fields.H2", "ch4": "metrics.*.fields.CH4"}),
        (THINGSBOARD, {}),
        (THINGSBOARD, {"h2": "values.H2", "ch4": "values.CH4"}),
        ({"TX1": THINGSBOARD}, {}),
        ({"TX1": THINGSBOARD}, {"h2": "TX1.0.values.H2", "ch4": "TX1.0.values.CH4"}),
        ({"TX1": THINGSBOARD, "TX2": [{"ts": MS, "values": OTHER}]}, {"device": "tx1"}),
        ({"values": kepware(**G) + kepware(time=MS + 3_600_000, **LATER)}, {}),
        ({"values": kepware(**G) + kepware(time=MS + 3_600_000, **LATER)}, {"h2": "values.0.v", "ch4": "values.1.v"}),
    ],
)
def test_a_batch_gives_every_reading_oldest_first(content, settings):
    assert readings(content, **settings) == [(TIME, READ), (TIME + 3600, {"h2": 22, "ch4": 9})]


def test_a_record_with_a_bad_time_does_not_cost_the_rest_of_its_batch():
    understood = reader().read(encoded([{"ts": "soon", "values": OTHER}, {"ts": MS, "values": G}]))
    assert understood.reports == [(TIME, READ)]
    assert "'soon'" in understood.left_out


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ({"values": kepware("Ch1.TX1.OLTC", **OTHER) + kepware(**G) + kepware("Ch1.TX2", **OTHER)}, {"device": "TX1"}),
        ({"metrics": [telegraf(OTHER, tank="oltc"), telegraf(G, tank="main")]}, {"device": "main"}),
        ({"ts": MS, "TX1_H2": 21.5, "TX1_CH4": 8, "TX10_H2": 900}, {"device": "TX1"}),
        ({"ts": MS, "status": G}, {"device": "status"}),
        ({"ts": MS, "values": G, "oltc": OTHER}, {"device": "values"}),
        ({"ts": MS, "oltc": G} | OTHER, {"device": "oltc"}),
        ({"values": kepware(AI1=8, AI0=21.5, H2=900)}, {"h2": "Ch1.TX1.AI0", "ch4": "Ch1.TX1.AI1"}),
        ({"values": kepware(AI1=8, AI0=21.5)}, {"h2": "Ch1.TX1.AI0", "ch4": "Ch1.TX1.AI1", "device": "TX1"}),
        ([{"name": "A", "ts": MS + 9} | OTHER, {"name": "B", "ts": MS} | G], {"h2": "1.H2", "ch4": "1.CH4"}),
    ],
)
def test_the_settings_choose_among_devices(content, settings):
    assert parse(content, **settings) == (TIME, READ)


def test_paths_make_one_reading_at_the_time_of_the_whole_message():
    content = {"time": TIME, "oil": {"t": 55, "rh": 5}, "gas": {"a": {"mag": {"f": 21.5}}}, "x.y": 8}
    assert parse(content, water="oil.rh", h2="gas.a.mag.f", ch4="x.y") == (TIME, READ | {"water": 5})


@pytest.mark.parametrize("mark", [{"q": False}, {"unit": "%"}, {"errors": {"a": 3002}}])
def test_paths_heed_what_any_object_on_the_way_says(mark):
    for content in ({"d": {"a": 0.1}} | mark, {"d": {"a": 0.1} | mark}):
        assert isinstance(parse(content, h2="d.a").found["h2"], Invalid)


def test_a_position_among_channels_is_no_batch():
    content = {"channels": [{"reading": 21.5, "t": TIME}, {"reading": 900, "t": TIME + 60}]}
    assert parse(content, h2="channels.0.reading") == (TIME, {"h2": 21.5})


@pytest.mark.parametrize(("tags", "begins_whole"), [(("H2", "CH4", "C2H2"), False), (("AI0", "AI1", "AI2"), True)])
def test_positions_in_a_list_of_tags_are_matched_by_name(tags, begins_whole):
    positional = reader(h2="values.0.v", ch4="values.1.v", c2h2="values.2.v")
    if begins_whole:
        positional.read(encoded({"values": kepware(**dict.fromkeys(tags, 1))}))
    changes = kepware(**{tags[1]: 9}) + kepware(good=False, **{tags[2]: 0})
    ((_, found),) = positional.read(encoded({"values": changes})).reports
    assert (found.keys(), found["ch4"], type(found["c2h2"])) == ({"ch4", "c2h2"}, 9, Invalid)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda name, gases: {name: gases},
        lambda name, gases: {"device_id": name} | gases,
        *(lambda name, gases, key=key: {key: name} | gases for key in ("unit", "sensor", "tank", "devEUI")),
        lambda name, gases: {"values": kepware(name, **gases)},
        lambda name, gases: telegraf(gases, unit_name=name),
    ],
)
def test_a_second_device_in_a_later_message_is_refused(wrap):
    topic = reader()
    topic.read(encoded(wrap("TX1", G)))
    with pytest.raises(InputError, match="carried TX1, and now TX2 too; say which in `device`"):
        topic.read(encoded(wrap("TX2", OTHER)))
    with pytest.raises(InputError, match="no gas"):
        topic.read(encoded(wrap("TX2", {"moisture": 60})))
    assert topic.read(encoded(wrap("TX1", G))).reports[0].found == READ


def test_gases_under_a_new_key_are_not_the_readings_that_came_under_none():
    topic = reader()
    topic.read(encoded({"values": G}))
    with pytest.raises(InputError, match="and now grenzen too"):
        topic.read(encoded({"grenzen": OTHER}))


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ({"transformer": "T1"} | G, {"transformer": "t-1"} | G),
        ({"sensor": "ok", "phase": 1, "unit": "ml/m3"} | G, {"sensor": "warm", "phase": 2, "unit": "ppm"} | G),
        (telegraf(G, firmware="1.2"), telegraf(G, firmware="1.3")),
        ({"status": {"H2": 0.5}, "water": 5}, {"status": {"H2": 21.5, "CH4": 8}}),
    ],
)
def test_what_names_no_other_device_may_change(one, other):
    topic = reader()
    topic.read(encoded(one))
    assert topic.read(encoded(other)).reports[0].found == READ


def test_whole_numbers_under_status_are_readings_once_a_fraction_has_shown_that():
    topic = reader()
    topic.read(encoded({"status": G}))
    assert topic.read(encoded({"status": {"H2": 22}})).reports[0].found == {"h2": 22}


def test_devices_that_came_together_are_not_read_alone():
    topic = reader()
    for content in ({"TX1": G, "TX2": OTHER}, {"TX2": OTHER}):
        with pytest.raises(InputError, match=r"\(TX1, TX2\); say which in `device`"):
            topic.read(encoded(content))


def test_units_and_times_are_read_as_in_files():
    content = {"time": 20260314200500, "h2": 1, "oil_temp": {"value": 140, "unit": "°F"}}
    assert parse(content) == (parse_iso("2026-03-14T20:05:00Z"), {"h2": 1, "oil_temp": 60})
    assert parse({"h2": 1, "Oil temp (°F)": 140}).found["oil_temp"] == 60


def test_what_stands_around_the_gases_is_of_their_time():
    assert parse({"ts": MS + 900_000, "oil_temp": 55, "dga": {"time": TIME} | G}) == (TIME, READ | {"oil_temp": 55})


def test_a_time_under_an_unknown_key_is_pointed_out():
    understood = reader().read(encoded({"cycle_end_time": MS, "uptime": 5} | G))
    assert (understood.reports, understood.untimed) == ([(None, READ)], "cycle_end_time")


TAGS = kepware(**G, Pump=3002) + kepware("Ch1.TX2", **OTHER) + kepware("Ch1.TX1.Limits", **OTHER)


@settings(max_examples=60, derandomize=True)
@given(st.permutations(TAGS), st.integers(1, len(TAGS)))
def test_no_order_or_choice_of_tags_gives_another_tags_value(tags, count):
    sent = {tag["id"][8:].lower(): tag["v"] for tag in tags[:count] if tag["id"] in ("Ch1.TX1.H2", "Ch1.TX1.CH4")}
    for options in ({"device": "TX1"}, {"h2": "Ch1.TX1.H2", "ch4": "Ch1.TX1.CH4"}):
        found = {}
        with contextlib.suppress(InputError):
            found = parse({"values": tags[:count]}, **options).found
        assert found == sent


words = "h2 CH4 time t value mag f q unit data oil_temp name errors quality tags fields device units TX1.H2 0"
keys = st.sampled_from(words.split()) | st.text()
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.datetimes().map(str)
scalars |= keys
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12)


@settings(max_examples=150)
@given(st.binary() | st.dictionaries(keys, documents).map(lambda content: json.dumps(content).encode()))
def test_any_payload_gives_possible_values_or_a_named_error(payload):
    for read in (
        lambda: reader().read(payload),
        lambda: reader(device="TX1").read(payload),
        lambda: reader(h2="data.0", ch4="data.0.value", time="t").read(payload),
        lambda: reader().read_gas(payload, "h2"),
    ):
        with contextlib.suppress(InputError):
            for report in read().reports:
                assert report.time is None or report.time >= 0
                assert all(isinstance(value, Invalid) or not abs(value) > MAX_PPM for value in report.found.values())
                msgspec.json.encode(report.found)
