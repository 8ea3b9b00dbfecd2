import math
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edgephm.reading import MAX_PPM, Invalid
from edgephm.sources.modbus.profile import TEMPLATE, RegisterSpan, built_in_names, load_profile, plan_requests
from edgephm.sources.modbus.registers import decode
from tests.support.modbus import profile_from

PROFILES = [load_profile(name) for name in (*built_in_names(), TEMPLATE)]


def decoded(profile, registers):
    """Decode the given registers, by address; all others read 0."""
    requests = plan_requests(profile)
    return decode(profile, {span: [registers.get(at, 0) for at in range(span.start, span.end)] for span in requests})


def one(entry, *words, head='word_order = "high-first"', quantity="h2"):
    other = "" if quantity == "h2" else 'values.h2 = { address = 9, type = "int16" }'
    profile = profile_from(f"{head}\n{other}\nvalues.{quantity} = {{ address = 0, {entry} }}")
    value = decoded(profile, dict(enumerate(words)))[quantity]
    return value.reason if isinstance(value, Invalid) else value


@pytest.mark.parametrize(
    ("entry", "words", "expected"),
    [
        ('type = "float32"', (0x4144, 0xCCCD), 12.3),
        ('type = "float32", sentinels = [-999]', (0xC479, 0xC000), "the monitor has no value"),
        ('type = "float32"', (0x7F80, 0), "outside the possible range"),
        ('type = "float32"', (0xC040, 0), "outside the possible range"),
        ('type = "float32", accuracy = { ppm = 4 }', (0xC040, 0), 0),
        ('type = "uint32"', (1, 1), 65537),
        ('type = "int32", offset = 5', (0xFFFF, 0xFFFE), 3),
        ('type = "uint16", scale = 0.1', (123,), 12.3),
        ('type = "int16", sentinels = [-32768]', (0x8000,), "the monitor has no value"),
        ('type = "int16", detection_limit = 2', (1,), -2),
        ('type = "int16", detection_limit = 2', (2,), 2),
        ('type = "int16", range = [0, 5000], clipped_high = [0x7FFF]', (0x7FFF,), 5000),
        ('type = "int16", range = [0, 5000], clipped_low = [0x8001]', (0x8001,), 0),
        ('type = "uint16", range = [0, 5000]', (6000,), 6000),
        ('type = "uint16", range = [0, 5000]', (0xFFFF,), "outside the monitor's range"),
    ],
)
def test_one_value(entry, words, expected):
    assert one(entry, *words) == expected


def test_orders_and_a_temperature_below_zero():
    assert one('type = "float32"', 0xCCCD, 0x4144, head='word_order = "low-first"') == 12.3
    assert one('type = "float32"', 0xCDCC, 0x4441, head='word_order = "low-first"\nswap_bytes = true') == 12.3
    assert one('type = "uint16", scale = 0.01, offset = -100', 8755, quantity="oil_temp") == -12.45


@given(st.integers(1, 999_999), st.integers(0, 4))
def test_a_float_comes_out_as_the_decimal_that_it_stands_for(digits, decimals):
    number = float(f"{digits}e-{decimals}")
    assert one('type = "float32"', *struct.unpack(">2H", struct.pack(">f", number))) == number


@pytest.mark.field_fault
def test_without_a_constant_swapped_words_are_never_taken_for_gas():
    profile = profile_from(
        'word_order = "low-first"\n[values]\nch4 = { address = 0, type = "float32" }\n'
        'h2 = { address = 2, type = "float32" }'
    )
    found = decoded(profile, {0: 0x4040, 1: 0x0000, 2: 0x4141, 3: 0x4141})  # the second is 12.08 either way round
    assert float(found["ch4"].raw) == pytest.approx(2.3e-41, rel=0.01, abs=0)
    assert all("word order" in value.reason for value in found.values())
    assert "word order" in one('type = "uint32"', 12, 0)


@pytest.mark.parametrize(
    ("entry", "words", "raw"),
    [
        ('type = "float32", sentinels = [nan]', (0x7FC0, 0), "0x7FC00000"),
        ('type = "int16", scale = 0.1, offset = 4000, sentinels = [0x8000]', (0x8000,), "0x8000"),
        ('type = "uint32", scale = 0.0001, sentinels = [0xFFFFFFFF]', (0xFFFF, 0xFFFF), "0xFFFFFFFF"),
    ],
)
@pytest.mark.field_fault
def test_sentinels_are_matched_before_scaling(entry, words, raw):
    profile = profile_from(f'word_order = "high-first"\nvalues.h2 = {{ address = 0, {entry} }}')
    assert decoded(profile, dict(enumerate(words))) == {"h2": Invalid(raw, "the monitor has no value")}


@pytest.mark.parametrize(
    ("status", "invalid"),
    [(0, set()), (1 << 6, set()), (1 << 2, {"water"}), (1 << 4, {"h2"}), (1, {"h2", "water", "oil_temp"})],
)
def test_the_mht410_hydrogen_alarm_is_no_fault(status, invalid):
    found = decoded(load_profile("vaisala-mht410"), {1: 0x447A, 512: status})
    assert {name for name, value in found.items() if isinstance(value, Invalid)} == invalid


def test_a_gridscan_that_is_not_ready_does_not_read_zero():
    profile = load_profile("h2scan-gridscan-5000")
    assert decoded(profile, {})["h2"] == Invalid("0.0", "the monitor is not ready")
    assert decoded(profile, {1: 25, 8: 15550, 111: 0xC008}) == {"h2": 25, "oil_temp": 55.5}


def test_a_flag_that_cannot_be_read_vouches_for_nothing():
    profile = profile_from(
        'values.h2 = { address = 0, type = "int16" }\nflags = [{ address = 7, function = 2, good = 1, reason = "x" }]'
    )
    assert decode(profile, {RegisterSpan(3, 0, 1): [5], RegisterSpan(2, 7, 1): [1]}) == {"h2": 5}
    assert decode(profile, {RegisterSpan(3, 0, 1): [5], RegisterSpan(2, 7, 1): "refused"}) == {
        "h2": Invalid("5.0", "refused")
    }


@settings(max_examples=200)
@given(st.sampled_from(PROFILES), st.binary(min_size=64, max_size=64))
def test_fuzzed_registers_give_a_possible_value_or_a_reason(profile, content):
    words = struct.unpack(">32H", content)
    unguarded = profile.model_copy(update={"constant": None, "flags": []})
    for each in (profile, unguarded):
        for value in decoded(each, {at: words[at % 32] for at in range(520)}).values():
            assert value.reason if isinstance(value, Invalid) else math.isfinite(value) and abs(value) <= MAX_PPM
