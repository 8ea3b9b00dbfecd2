import math

import pytest
from pydantic import ValidationError

from edgephm.config.asset import Asset
from edgephm.diagnosis.limits import limits_for
from edgephm.reading import C2H2, C2H4, C2H6, CH4, H2
from tests.diagnosis.diagnosing import NOON


def test_with_nothing_known_the_breathing_column_applies():
    limits = limits_for(Asset())
    assert limits.typical == (40, 20, 15, 50, 2, 500, 5000)
    assert limits.high == (90, 50, 40, 100, 7, 600, 7000)
    assert limits.change == (25, 10, 7, 20, 0, 175, 1750)
    assert (limits.short_rate[CH4], limits.long_rate[CH4], limits.borrowed) == (4, 3, False)


@pytest.mark.parametrize(
    ("sealed", "o2", "n2", "h2"),
    [(None, 200, 1000, 80), (None, 201, 1000, 40), (True, math.nan, 1000, 80), (True, 500, 1000, 40), (None, 0, 0, 40)],
)
def test_measured_oxygen_outranks_the_declared_sealing(sealed, o2, n2, h2):
    assert limits_for(Asset(sealed=sealed), NOON, o2, n2).typical[H2] == h2


@pytest.mark.parametrize(("built", "c2h4"), [(2026, 40), (2017, 40), (2016, 95), (1996, 95), (1995, 175), (2030, 100)])
def test_age_is_taken_at_the_reading(built, c2h4):
    assert limits_for(Asset(sealed=True, built=built), NOON).high[C2H4] == c2h4


def test_an_owners_limit_carries_its_partner_along():
    limits = limits_for(Asset(limits={"h2": {"typical": 150}, "c2h4": {"high": 30}, "c2h2": {"change": 1, "rate": 2}}))
    assert (limits.typical[H2], limits.high[H2], limits.typical[C2H4], limits.high[C2H4]) == (150, 150, 30, 30)
    assert (limits.change[C2H2], limits.short_rate[C2H2], limits.long_rate[C2H2], limits.high[CH4]) == (1, 2, 2, 50)


@pytest.mark.parametrize("limits", [{"h2": {"typical": 9, "high": 8}}, {"o2": {"high": 8}}, {"h2": {"high": 0}}])
def test_senseless_limits_are_refused(limits):
    with pytest.raises(ValidationError):
        Asset(limits=limits)


def test_other_fluids_borrow_only_some_limits_and_say_so():
    limits = limits_for(Asset(fluid="soybean-ester"))
    assert (limits.borrowed, limits.high[C2H2], limits.high[C2H6]) == (True, 7, math.inf)
    assert limits_for(Asset(fluid="soybean-ester", limits={"c2h6": {"high": 300}})).high[C2H6] == 300
