import pytest

from edgephm.sources.files import open_log


def stated(tmp_path, header, *cells):
    rows = (f'T1,202{year}-03-14,10,5,3,2,0,"{cell}"\n' for year, cell in enumerate(cells))
    (path := tmp_path / "samples.csv").write_text(f"Transformer,Date,H2,CH4,C2H6,C2H4,C2H2,{header}\n{''.join(rows)}")
    with open_log(path, with_nameplates=True) as log:
        return log.nameplates["T1"]


@pytest.mark.parametrize(
    ("header", "cells", "facts"),
    [
        ("Substation name", [" Old  Town ", ""], {"site": "Old Town"}),
        ("Subestación", ["Peña"], {"site": "Peña"}),
        ("Rated voltage (kV)", ["132/33 kV", "132"], {"kv": 132}),
        ("Nennleistung MVA", ["31,5"], {"mva": 31.5}),
        ("MVA rating", ["30 / 40 / 50"], {"mva": 50}),
    ],
)
def test_a_site_or_rating_is_read_as_people_write_it(tmp_path, header, cells, facts):
    assert stated(tmp_path, header, *cells) == facts


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Breakdown voltage (kV)", ["60"]),
        ("Load (MVA)", ["40"]),
        ("Voltage", ["132"]),
        ("Tank", ["Main"]),
        ("Site", ["n/a"]),
        ("Site", ["-"]),
        ("kV", ["55", "62", "55"]),
        ("kV", ["132000"]),
        ("MVA", ["1,000"]),
        ("MVA", ["500 kVA"]),
    ],
)
def test_what_may_be_something_else_is_left(tmp_path, header, cells):
    assert stated(tmp_path, header, *cells) == {}
