import pytest

from benchmarks import hub_chaos


@pytest.mark.parametrize(
    ("on_postgres", "kills", "gateways"), [(False, 3, 1), (True, 4, 2)], ids=["sqlite", "postgres"]
)
def test_after_kills_of_everything_the_hub_equals_the_gateways(on_postgres, kills, gateways):
    outcome = hub_chaos.run(on_postgres, kills, seed=7, gateways=gateways, hours_a_turn=20)
    assert outcome.passed, outcome
