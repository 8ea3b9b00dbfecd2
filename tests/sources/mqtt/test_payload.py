import contextlib
import json
import math
from datetime import UTC
from zoneinfo import ZoneInfo

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgephm.errors import InputError
from edgephm.reading import MAX_PPM, Invalid
from edgephm.sources.mqtt.payload import parse_gas, parse_reading

TIME = 1772352000.0  # 2026-03-01T08:00:00Z


def parse(content, zone=UTC, **fields):
    return parse_reading(content if isinstance(content, bytes) else json.dumps(content).encode(), fields, zone)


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
        ([1, 2], "not a JSON object"),
        ({"h2": 1, "ch4": "\ud800"}, "surrogates"),
        ({"hello": 1}, "no gas"),
        ({"h2": None}, "no gas"),
        ({"h2": 1, "time": "01/03/2026"}, "not an ISO 8601 time"),
        ({"h2": 1, "time": 3600}, "not an ISO 8601 time"),
        ({"tank": {"h2": 1}, "oltc": {"h2": 900}}, "several objects"),
        ({"Hydrogen": 1, "H2ppm": 2}, "two keys for h2"),
        (b'{"h2": 1, "a":' + b"[" * 9 + b"]" * 9 + b"}", "nested"),
    ],
)
def test_an_unusable_payload_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        parse(content)


@pytest.mark.parametrize("payload", [b"12.5", b' "12.5"', b'{"value": 12.5}', b'{"H2ppm": "12.5"}', b"12.5 ppm\n"])
def test_a_gas_on_its_own_topic(payload):
    assert parse_gas(payload, "h2", {}, UTC) == (None, {"h2": 12.5})


keys = st.sampled_from(["h2", "CH4", "time", "t", "value", "mag", "f", "q", "unit", "data", "oil_temp"]) | st.text()
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()) | st.datetimes().map(str)
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=12)


@settings(max_examples=150)
@given(st.binary() | st.dictionaries(keys, documents).map(lambda content: json.dumps(content).encode()))
def test_any_payload_gives_possible_values_or_a_named_error(payload):
    for read in (
        lambda: parse(payload),
        lambda: parse(payload, h2="data.0"),
        lambda: parse_gas(payload, "h2", {}, UTC),
    ):
        with contextlib.suppress(InputError):
            report = read()
            assert report.time is None or report.time >= 0
            assert all(isinstance(value, Invalid) or not abs(value) > MAX_PPM for value in report.found.values())
            msgspec.json.encode(report.found)
