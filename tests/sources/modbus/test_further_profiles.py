import re
import struct

import pytest

from edgephm.errors import InputError
from edgephm.sources.modbus.profile import RegisterSpan, load_profile, plan_requests
from edgephm.sources.modbus.registers import NO_VALUE, decode
from edgephm.sources.units import Rating
from tests.support.command import edgephm


def floats(*numbers):
    return list(struct.unpack(f">{2 * len(numbers)}H", struct.pack(f">{len(numbers)}f", *numbers)))


def only_request(profile, span, words):
    assert plan_requests(profile) == [span]
    return decode(profile, {span: words})


def test_the_totus_profile_reads_the_maker_s_sample_output():
    sample = {"ch4": 5.4501, "c2h6": 6.841, "c2h4": 1.1107, "c2h2": 0.2366, "co": 7.754, "co2": 647.376}
    sample |= {"o2": 0, "n2": 152109, "h2": 0.000286, "water": 28.838}
    words = floats(*sample.values(), 21.3928, 13.6385)
    assert only_request(load_profile("camlin-totus"), RegisterSpan(4, 2200, 24), words) == sample
    words = [0xFFE7, 0, 0, 0, *[0x7FFF] * 6]
    found = only_request(load_profile("camlin-totus-temperatures"), RegisterSpan(4, 1000, 10), words)
    assert (found["ambient_temp"], found["oil_temp"].reason) == (-2.5, NO_VALUE)


def test_a_trace_of_one_gas_is_zero_when_the_other_floats_vouch_for_the_word_order():
    totus, span = load_profile("camlin-totus"), RegisterSpan(4, 2200, 24)
    others = [5.4501, 6.841, 1.1107, 0.2366, 7.754, 647.376, 0, 152109]
    for trace in (2.86e-7, -3e-9):
        found = only_request(totus, span, floats(*others, trace, 28.838, 0, 0))
        assert (found["h2"], found["c2h2"]) == (0, 0.2366)
    words = floats(*others, 0.000286, 28.838, 0, 0)
    swapped = [words[at ^ 1] for at in range(24)]
    for wrong in (swapped, [*words[1:], 0], [*words[:16], 123, 45, *words[18:]]):
        assert all("word order" in value.reason for value in only_request(totus, span, wrong).values())


def filled_in(name, path, quantity, address):
    path.write_text(text := edgephm("probe", "--template", name).stdout)
    assert "hardware" in text
    for unusable in (name, path):
        with pytest.raises(InputError, match=r"is a template|values"):
            load_profile(unusable)
    path.write_text(re.sub(rf"# ({quantity} += {{ address = )[A-Z]+", rf"\g<1>{address}", text, count=1))
    return load_profile(path)


def test_the_templates_name_no_register_and_work_once_filled_in(tmp_path):
    hydrocal = filled_in("hydrocal", tmp_path / "mine.toml", "h2", 2002)
    assert only_request(hydrocal, RegisterSpan(4, 2002, 2), floats(4321.5)) == {"h2": 4321.5}
    assert only_request(hydrocal, RegisterSpan(4, 2002, 2), [0x7FFF, 0xFFFF])["h2"].reason == NO_VALUE
    meter = filled_in("load-meter", tmp_path / "mine.toml", "load", 6).rated(Rating(amps=400))
    assert only_request(meter, RegisterSpan(3, 6, 2), floats(300)) == {"load": 0.75}
