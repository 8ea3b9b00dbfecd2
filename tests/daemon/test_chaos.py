from benchmarks import chaos


def test_kills_and_broker_outages_lose_nothing_and_change_no_alarm():
    outcome = chaos.run(readings=1200, kills=5, outages=1, seed=7)
    assert outcome.passed, outcome
