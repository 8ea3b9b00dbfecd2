import struct
import tomllib
from collections import Counter

import pytest
from edgephm_sim.modbus import SimulatedLine

from benchmarks.learning import trial
from edgephm.cli.probe import learn as learning
from edgephm.config.loading import load_settings
from edgephm.errors import InputError
from edgephm.reading import Invalid
from edgephm.sources.modbus.learn.deciding import Hints, decide
from edgephm.sources.modbus.learn.display import parse_display
from edgephm.sources.modbus.learn.fitting import Observation
from edgephm.sources.modbus.learn.survey import parse_ranges, survey
from edgephm.sources.modbus.learn.writing import profile_text
from edgephm.sources.modbus.profile import Profile, RegisterSpan, load_profile, plan_requests
from edgephm.sources.modbus.registers import decode
from edgephm.sources.units import Rating
from tests.support.command import edgephm
from tests.support.modbus import OIL, PATIENT, profile_from, simulated


def floats(*numbers):
    return list(struct.unpack(f">{2 * len(numbers)}H", struct.pack(f">{len(numbers)}f", *numbers)))


def look(display, words):
    return Observation(parse_display(display, rating=Rating(amps=400)), [(RegisterSpan(3, 0, len(words)), words)])


def verdict(*looks, within="0-999", **hints):
    return decide(looks, parse_ranges([within]), Hints(**hints), lambda _: True)


def places(*looks, **hints):
    return {name: (fit.address, fit.type, fit.scale) for name, fit in verdict(*looks, **hints).settled.items()}


def read_through(looks, words):
    profile = Profile.model_validate(tomllib.loads(profile_text(verdict(*looks), looks, {}))).rated(Rating(amps=400))
    return decode(profile, {span: words[span.start : span.end] for span in plan_requests(profile)})


def test_random_maps_with_decoys_are_mostly_learned_and_never_wrongly():
    outcomes = Counter(trial(seed)[0] for seed in [*range(60), 1257])
    assert outcomes["wrong"] == 0
    assert outcomes["left open"] <= 5


@pytest.mark.parametrize(
    "typed", ["h2=12.30 co2=2040", "H2: 12,30 ppm; CO₂: 2 040", "hydrogen = 12.30ppm, CO2=2,040", "h2=12.30,co2=2040"]
)
def test_the_display_as_people_type_it(typed):
    shown = parse_display(typed)
    assert {name: (it.number, it.step) for name, it in shown.items()} == {"h2": (12.3, 0.01), "co2": (2040, 1)}


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("co2=2,040", "can be read two ways"),
        ("h2=1 H2=2", "given twice"),
        ("c2h3=1", "no quantity 'c2h3'"),
        ("T9 h2=1", "'T9' is neither"),
        ("h2=>5000", "no value that a register can be found by"),
        ("h2=", "no value"),
        ("load=300", "its unit can be pu or % or A or MVA"),
        ("load=300 A", "needs the rating"),
    ],
)
def test_what_cannot_be_read_is_named(typed, words):
    with pytest.raises(InputError, match=words):
        parse_display(typed)


def test_zeros_equal_values_and_decoys_wait_for_a_second_measurement():
    first = look("h2=12.3 ch4=12.3 c2h2=<0.5 co=350", floats(12.31, 12.29, 0, 350.2, 11.0, 11.5, 0, 350))
    why = verdict(first).open
    assert "it equals CH4" in why["h2"]
    assert "is zero" in why["c2h2"]
    assert "a limit" in why["co"]
    second = look("h2=13.1 ch4=12.6 c2h2=0.7 co=361", floats(13.08, 12.61, 0.68, 361.4, 11.2, 11.6, 0.1, 350))
    read = read_through([first, second], floats(5432.1, 987.6, 0.2, 1234.5))
    assert read == {"h2": 5432.1, "ch4": 987.6, "c2h2": -0.5, "co": 1234.5}


def test_a_peak_that_is_held_is_told_apart_only_when_the_gas_falls():
    looks = [look(f"h2={ppm}", floats(ppm, peak)) for ppm, peak in [(12.34, 12.34), (19.87, 19.87), (17.65, 19.87)]]
    assert not places(*looks[:2])
    assert places(*looks) == {"h2": (0, "float32", 1)}


def test_the_low_word_of_an_integer_is_never_taken_for_all_of_it():
    looks = [look(f"h2={raw / 10}", [0, 0, raw, 0]) for raw in (123, 187)]
    assert "--bits 16 or --bits 32" in verdict(*looks).open["h2"]
    assert "--word-order" in verdict(*looks, bits=32).open["h2"]
    assert places(*looks, bits=32, word_order="low-first") == {"h2": (2, "int32", 0.1)}
    large = [look(f"h2={raw / 10} n2=70000", [0, 0, raw, 1, 70000 - 65536, 0]) for raw in (123, 187)]
    assert places(*large, look("n2=70500", [0, 0, 187, 1, 70500 - 65536, 0]))["h2"] == (1, "int32", 0.1)


GASES_TWICE = [{"h2": 123, "ch4": 41, "co": 3015}, {"h2": 150, "ch4": 35, "co": 3140}]


def integers(words_of):
    """Two looks at tenths of a ppm. `words_of` is given this measurement's and the last one's."""
    pairs = zip(GASES_TWICE, [dict.fromkeys(GASES_TWICE[0], 77), GASES_TWICE[0]], strict=True)
    return [
        look(" ".join(f"{name}={raw / 10}" for name, raw in now.items()), words_of([*now.values()], [*last.values()]))
        for now, last in pairs
    ]


def low_first(numbers):
    return [word for number in numbers for word in divmod(number % 2**32, 2**16)[::-1]]


def test_a_status_beside_each_value_is_not_taken_for_its_high_word():
    looks = integers(lambda now, last: [9, *low_first(now), *low_first(last), *low_first([1000, 500, 5000])])
    assert not places(*looks)
    assert places(*looks, bits=16)["h2"] == (1, "uint16", 0.1)


@pytest.mark.parametrize(
    "others",
    [lambda now, last: [a - b for a, b in zip(now, last, strict=True)], lambda *_: [1000, 100_000, 5000]],
    ids=["a falling rate", "a large limit"],
)
def test_the_rest_of_the_map_shows_width_and_word_order(others):
    looks = integers(lambda now, last: [0, 0, *low_first(now), 0, 0, *low_first(others(now, last)), 0, 0])
    assert places(*looks) == {"h2": (2, "int32", 0.1), "ch4": (4, "int32", 0.1), "co": (6, "int32", 0.1)}


def test_earlier_results_without_an_empty_word_show_that_there_are_16_bits():
    looks = integers(lambda now, last: [word for a, b in zip(now, last, strict=True) for word in (0, a, 999, b, 5)])
    assert places(*looks)["ch4"] == (6, "uint16", 0.1)


def test_a_range_that_cuts_a_value_is_no_evidence_of_its_form():
    whole = integers(lambda now, _: [0, *low_first(now)])  # high word first, from address 0
    looks = [Observation(it.shown, [(RegisterSpan(3, 1, 6), it.blocks[0][1][1:])]) for it in whole]
    cut = verdict(*looks, within="1-6", bits=32)
    assert not cut.settled
    assert "wider --range" in cut.open["h2"]


def test_a_gas_that_stands_still_is_not_given_its_average_beyond_the_table():
    looks = [
        look(f"h2={a} ch4=7.1 c2h6={b} c2h4=5.3 co={c}", floats(a, 7.11, b, 5.31, c, 900, 7.12, 901, 902, 903))
        for a, b, c in [(12.3, 23.4, 34.5), (15.6, 26.7, 37.8)]
    ]
    assert "fits 2 places" in verdict(*looks).open["ch4"]


def test_a_decimal_point_left_out_never_sets_a_scale():
    words = [123, 41, 3015]
    assert places(look("h2=12.3 ch4=4.1 co=301.5", words))["h2"] == (0, "uint16", 0.1)
    assert "typed only once" in verdict(look("h2=123 ch4=4.1 co=301.5", words)).open["h2"]


def test_a_lone_match_may_be_chance():
    assert "may be chance" in verdict(look("h2=12", [7, 12, 9])).open["h2"]
    assert "no register followed" in verdict(look("h2=12", [7, 12, 9]), look("h2=15", [7, 12, 9])).open["h2"]


def test_codes_and_negatives_in_16_bits_never_become_gas():
    looks = [look("h2=12.3 ch4=4.1 co=301 oil_temp=55.5", [123, 41, 301, 557])] * 2
    assert read_through(looks, [60000, 1, 2, 0xFFF6]) == {"h2": 6000, "ch4": 0.1, "co": 2, "oil_temp": -1}
    found = read_through(looks, [0xFFFE, 0x8000, 0x7FFF, 0x7FFF])
    assert all(isinstance(value, Invalid) for value in found.values())


def test_a_meter_in_its_own_units_and_a_register_with_fewer_digits():
    looks = [
        look(f"load={amps} A oil_temp={f} °F", floats(amps * 1.01, f + 0.13)) for amps, f in [(203, 122), (251, 140)]
    ]
    assert read_through(looks, floats(300, 212)) == {"load": 0.75, "oil_temp": 100}
    rough = [look(f"h2={ppm}", [9, round(ppm), 9]) for ppm in (12.3, 15.8)]
    assert places(*rough) == {"h2": (1, "uint16", 1)}


def test_the_survey_finds_every_value_and_stays_within_its_range():
    values, asked = [(10, 1), (11, 2), (13, 2), (40, 2), (43, 1), (59, 1), (60, 1)], []

    def read(span):
        asked.append(span)
        inside = [size for start, size in values if span.start <= start and start + size <= span.end]
        return [1] * span.size if sum(inside) == span.size else None

    [within] = parse_ranges(["3:5-30", "03:20-59"])
    found = Observation({}, list(survey(read, within, 64, lambda _: None))).words
    assert sorted(at for _, at in found) == [10, 11, 12, 13, 14, 40, 41, 43, 59]
    assert all(map(within.holds, asked))
    assert asked[0].size == 2  # or a device that ignores unused addresses would seem dead
    with pytest.raises(InputError, match="on the wire"):
        parse_ranges(["40001-70000"])


def configured(folder, url):
    keys = f'url = "{url}"\nunit = 240\nprofile = "mine.toml"\nrequest_pause = 0.001\ntimeout = {PATIENT}\n'
    (folder / "edgephm.toml").write_text(f"[transformers.T1.modbus]\n{keys}")
    return folder / "edgephm.toml"


def typed(values):
    return [f"{name}={ppm:.1f}" for name, ppm in values.items()]


def test_the_command_learns_an_opt100_on_a_serial_line_in_two_runs(tmp_path):
    monitor, mine = simulated(values=OIL | {"c2h2": 0}), tmp_path / "mine.toml"
    with SimulatedLine(f"rtu://{tmp_path}/port", [monitor]) as line:
        command = ["probe", "-c", configured(tmp_path, line.url), "--learn"]
        said = edgephm(*command, "--range", "0-49", *typed(OIL | {"c2h2": 0}), expect=1).stdout
        assert "Reading 100 addresses takes about" in said
        assert "open: C2H2 is zero" in said
        assert not mine.exists()
        monitor.set(later := {name: ppm * 1.07 for name, ppm in OIL.items()})
        print(said, edgephm(*command, "T1", *typed(later)).stdout, mine.read_text())
        assert {request[1] for request in line.requests} == {3, 4}
        assert "exists; give --overwrite" in edgephm(*command, *typed(later), expect=2).stderr
    learned, true = load_profile(mine), monitor.profile
    assert (learned.word_order, learned.function, learned.unit) == (true.word_order, true.function, true.unit)
    assert {name: (it.address, it.type) for name, it in learned.values.items()} == {
        name: (it.address, it.type) for name, it in true.values.items()
    }
    assert not list(tmp_path.glob("mine.toml.*"))


def learn(config, *words, **options):
    keys = {"ranges": ["0-29"], "hints": Hints(), "decimal": None, "output": None}
    keys |= {"partial": False, "overwrite": False, "afresh": False}
    return learning.learn_profile(load_settings(config), learning.LearnRequest(list(words), **keys | options))


def test_a_slow_survey_a_typing_mistake_and_a_partial_profile(tmp_path, monkeypatch, capsys):
    lines = [f'values.{name} = {{ address = {at}, type = "uint16", scale = 0.1 }}' for at, name in enumerate(OIL, 3)]
    monitor = simulated(profile_from("\n".join(lines)), values := OIL | {"c2h2": 0}, unit=240)
    with SimulatedLine("tcp://127.0.0.1:0", [monitor]) as line:
        config = configured(tmp_path, line.url)
        monkeypatch.setattr(learning, "DISPLAY_HOLDS_FOR", 0)
        assert not learn(config, *typed(values))
        assert "long enough for the display to change" in capsys.readouterr().out
        line.requests.clear()
        assert not learn(config, *typed(values | {"h2": 13.2}))
        assert "H2 is 13.2 in no register" in capsys.readouterr().out
        assert len(line.requests) < 30
        with pytest.raises(InputError, match="another --range"):
            learn(config, ranges=["0-99"])
        assert learn(config, *typed(values), partial=True)
        assert "Without C2H2, arcing raises no alarm" in capsys.readouterr().out
        assert load_profile(tmp_path / "mine.toml").values.keys() == OIL.keys() - {"c2h2"}
        by_hand = (tmp_path / "mine.toml").read_text().replace("# c2h2", "c2h2").replace("ADDRESS", "7")
        monitor.set(OIL)
        assert learn(config, "c2h2=0.6", overwrite=True)
    assert load_profile(tmp_path / "mine.toml").values["c2h2"].address == 7
    assert tomllib.loads(by_hand) == tomllib.loads((tmp_path / "mine.toml").read_text())


@pytest.mark.parametrize("code", [4, 11], ids=["device failure", "silence behind a gateway"])
def test_other_ways_of_refusing_are_told_from_a_dead_monitor(code, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("edgephm_sim.modbus.responder._ILLEGAL_ADDRESS", code)
    monitor = simulated()
    with SimulatedLine("tcp://127.0.0.1:0", [monitor]) as line:
        config = configured(tmp_path, line.url)
        assert learn(config, *typed(OIL), ranges=["3:20-37", "4:0-3"], partial=True)
    assert load_profile(tmp_path / "mine.toml").values["co2"].address == 30
    assert not learn(config, "h2=1", overwrite=True, afresh=True)
    assert "failed: cannot connect" in capsys.readouterr().out
