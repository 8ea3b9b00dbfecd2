import copy
import re
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgephm.config.inputs import ModbusSettings
from edgephm.config.loading import load_settings
from edgephm.config.modbus import LineOptions, parse_url
from edgephm.config.section import validated
from edgephm.errors import InputError
from edgephm.sources.modbus.monitor import by_bus, resolve
from edgephm.sources.modbus.profile import (
    TEMPLATE,
    Profile,
    RegisterSpan,
    built_in_names,
    load_profile,
    plan_requests,
    profile_for,
)
from edgephm.sources.modbus.registers import decode
from edgephm.sources.modbus.source import warnings
from tests.support.modbus import monitor_keys, monitor_toml, profile_from

HEAD = 'address_base = 0\ncycle = "1h"\nword_order = "high-first"\n'
H2 = 'values.h2 = { address = 0, type = "float32" }\n'


def monitors(**keys_by_name):
    return {name: ModbusSettings(**monitor_keys(**keys)) for name, keys in keys_by_name.items()}


@pytest.mark.parametrize(
    ("name", "requests"),
    [
        ("vaisala-opt100", [(0, 1), (2, 1), (20, 18), (201, 2)]),
        ("vaisala-mht410", [(0, 2), (16, 2), (26, 2), (512, 1)]),
        ("h2scan-gridscan-5000", [(0, 2), (8, 1), (111, 2)]),
        ("h2scan-gridscan-6000", [(0, 2), (8, 1), (24, 1), (111, 2)]),
    ],
)
def test_built_in_profiles_read_only_documented_addresses(name, requests):
    assert name in built_in_names()
    assert plan_requests(load_profile(name)) == [RegisterSpan(3, *request) for request in requests]


def test_the_instrument_has_the_cycle_and_the_accuracy():
    instrument = load_profile("vaisala-opt100").instrument
    assert (instrument.cycle, instrument.accuracy["h2"], instrument.accuracy["c2h2"]) == (5400, (15, 0.1), (0.5, 0.05))


def test_the_template_shows_every_key_with_its_true_default():
    uncommented = tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", TEMPLATE.read_text()))
    assert uncommented.keys() == Profile.model_fields.keys()
    del uncommented["constant"], uncommented["blocks"], uncommented["rs485"]
    assert Profile.model_validate(uncommented).model_dump() == load_profile(TEMPLATE).model_dump()


def test_the_configuration_overrides_only_what_it_names():
    profile = profile_for(ModbusSettings(url="tcp://monitor", profile="h2scan-gridscan-5000", baud=9600, cycle="2h"))
    assert (profile.baud, profile.instrument.cycle, profile.timeout, profile.parity) == (9600, 7200, 10, "none")
    assert LineOptions(parity="N").parity == "none"


def test_a_relative_profile_is_beside_the_configuration(tmp_path):
    (tmp_path / "mine.toml").write_text(HEAD + H2, encoding="utf-8-sig")
    (tmp_path / "edgephm.toml").write_text(monitor_toml("tcp://monitor", profile="mine.toml"))
    assert list(profile_for(load_settings(tmp_path / "edgephm.toml").transformers["T1"].modbus).values) == ["h2"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEAD + 'values.H2 = { address = 0, type = "int16" }', "did you mean h2"),
        (HEAD + 'values.h2 = { adress = 0, type = "int16" }', "unknown key values.h2.adress; did you mean address"),
        (HEAD + "values = {}", "at least 1 item"),
        (HEAD + H2 + 'values.co = { address = 1, type = "float32" }', "values.co and values.h2 share a register"),
        (HEAD + H2 + "blocks = [{ address = 1, count = 9 }]", "blocks.0 cuts values.h2 in two"),
        (HEAD + H2 + 'flags = [{ address = 9, good = 2, reason = "x" }]', "bits that are not in mask"),
        (HEAD + H2 + 'flags = [{ address = 9, good = 1, reason = "x", applies_to = ["co"] }]', "not in values"),
        (HEAD + H2 + 'description = "\\u001b[2J"', "description"),
        (HEAD + 'values.h2 = { address = 0, type = "int16", clipped_high = [32767] }', "range is needed"),
        (HEAD + 'values.h2 = { address = 0, type = "int16", accuracy.percent = 100 }', "should be less than 100"),
        (HEAD + 'values.h2 = { address = 65535, type = "int32" }', "addresses run from 0 to 65535"),
        ('address_base = 1\ncycle = 60\nvalues.h2 = { address = 0, type = "int16" }', "addresses run from 1"),
        ("address_base = 0\ncycle = 60\n" + H2, "32-bit values need word_order"),
        ('cycle = 60\nvalues.h2 = { address = 0, type = "int16" }', "address_base is missing"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        load_profile(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"profile": "vaisala-opt10"}, "did you mean vaisala-opt100"),
        ({"profile": "kelman"}, "or the path of a .toml file"),
        ({"profile": "/nowhere/mine.toml"}, "cannot read /nowhere/mine.toml"),
        ({"unit": 0}, "broadcast"),
        ({"data_bits": 7}, "RTU needs data_bits = 8"),
    ],
)
def test_an_unusable_monitor_is_named(keys, message):
    with pytest.raises(InputError, match=f"transformers.T1.modbus: .*{message}"):
        resolve(monitors(T1={"url": "rtu:///dev/ttyS0", **keys}))


@pytest.mark.parametrize(
    ("url", "endpoint"),
    [
        ("tcp://Monitor.example", ("tcp", "monitor.example", 502)),
        ("rtu+tcp://[::1]:4001/", ("rtu+tcp", "::1", 4001)),
        ("ASCII:///dev/serial/by-path/pci-0000:00:14.0", ("ascii", "/dev/serial/by-path/pci-0000:00:14.0", None)),
    ],
)
def test_urls(url, endpoint):
    assert parse_url(url) == endpoint == parse_url(str(parse_url(url)))


@pytest.mark.parametrize(
    "url",
    ["/dev/ttyS0", "rtu://dev/ttyS0", "rtu:///dev/ttyS0?baud=9600", "tcp://host:70000", "udp://host", "tcp://a..b"],
)
def test_a_bad_url_is_refused(url):
    with pytest.raises(InputError, match="url"):
        validated(ModbusSettings, monitor_keys(url), Path("edgephm.toml"))


def test_two_names_for_one_port_are_one_bus(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "port")
    urls = {
        "A": f"rtu://{tmp_path}/link",
        "B": "tcp://monitor",
        "C": f"rtu://{tmp_path}/port",
        "D": "tcp://monitor:503",
    }
    buses = by_bus(resolve(monitors(**{name: {"url": url} for name, url in urls.items()})))
    assert [[monitor.name for monitor in bus] for bus in buses] == [["A", "C"], ["B"], ["D"]]


@pytest.mark.field_fault
def test_check_warns_of_a_name_that_moves():
    assert "/dev/serial/by-id" in warnings(monitors(T1={"url": "rtu:///dev/ttyUSB0"}))[0]
    assert warnings(monitors(T1={"url": "rtu:///dev/serial/by-id/usb-FTDI"})) == []


def test_check_warns_of_a_copied_monitor_mixed_settings_and_slow_polling():
    port = {"url": "rtu:///dev/ttyS0"}
    slow, copied, mixed = warnings(monitors(A=port | {"poll": "2h"}, B=port, C=port | {"unit": 2, "parity": "none"}))
    assert "transformers.A.modbus: poll is longer" in slow
    assert "transformers.B.modbus: it reads the same registers of the same unit as A" in copied
    assert "transformers.C.modbus: it is set to 19200 8N1, and A on the same port to 19200 8E1" in mixed


@given(st.sets(st.integers(0, 40), min_size=1, max_size=7), st.integers(2, 20), st.booleans())
def test_requests_cover_each_value_whole_within_the_limit(slots, limit, in_a_block):
    gases = ("h2", "ch4", "c2h6", "c2h4", "c2h2", "co", "co2")
    lines = [f'values.{gas} = {{ address = {2 * at}, type = "int32" }}' for gas, at in zip(gases, slots, strict=False)]
    lines += [
        'word_order = "low-first"',
        f"max_registers = {limit}",
        "blocks = [{ address = 0, count = 82 }]" * in_a_block,
    ]
    profile = profile_from("\n".join(lines))
    requests = plan_requests(profile)
    assert all(request.size <= limit for request in requests)
    assert all(sum(request.holds(profile.span(place)) for request in requests) == 1 for _, place in profile.places())
    assert in_a_block or sum(request.size for request in requests) == 2 * len(slots)


def leaves(table):
    for key, value in table.items() if isinstance(table, dict) else enumerate(table):
        yield table, key
        if isinstance(value, dict | list):
            yield from leaves(value)


WHOLE = tomllib.loads(re.sub(r"(?m)^# (\w+ = )", r"\1", TEMPLATE.read_text()))
SCALARS = st.integers(-2, 70_000) | st.integers() | st.floats() | st.booleans() | st.text(max_size=5)
JUNK = st.none() | SCALARS | st.lists(SCALARS, max_size=3) | st.sampled_from(["int16", "float32", "h2", {}])


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 1000), JUNK), min_size=1, max_size=2), st.integers(0, 0xFFFF))
def test_fuzzed_profiles_give_a_usable_profile_or_a_named_error(edits, word):
    content = copy.deepcopy(WHOLE)
    for place, junk in edits:
        table, key = (places := list(leaves(content)))[place % len(places)]
        if junk is None:
            del table[key]
        else:
            table[key] = junk
    try:
        profile = validated(Profile, content, Path("mine.toml"))
    except InputError as error:
        message = str(error)
    else:
        replies = {request: [word] * request.size for request in plan_requests(profile)}
        assert decode(profile, replies).keys() == profile.values.keys()
        return
    assert message.startswith("mine.toml: ")
