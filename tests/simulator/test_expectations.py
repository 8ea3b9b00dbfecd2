import tomllib
from datetime import UTC
from pathlib import Path
from zoneinfo import ZoneInfo

import pytest
from edgephm_sim.expectations import Expectations, Timeline

from edgephm.config.section import validated
from edgephm.errors import InputError
from edgephm.records.event import Event
from edgephm.times import DAY, as_datetime, parse_iso

START = parse_iso("2025-01-01")
T3_BY_DAY_23 = '[[expect]]\nalarm = "gassing"\nseverity = "warning"\nfault = "T3"\nafter = "20d"\nby = "23d"\n'


def event(day, change="raised", severity="warning", fault="T3", alarm="gassing", transformer="A"):
    time = as_datetime(START + day * DAY)
    fields = {"transformer": transformer, "alarm": alarm, "event": change, "severity": severity, "fault": fault}
    return Event(id="1", gateway="g", time=time, message="C2H4 is up.", advice="", **fields)


def differences(toml, *events, zone=UTC, starts=None):
    expectations = validated(Expectations, tomllib.loads(toml), Path("expected.toml"))
    return expectations.differences(events, Timeline(starts or {"A": START}, zone))


def kinds(toml, *events, **options):
    return [difference.split(":")[0] for difference in differences(toml, *events, **options)]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([event(20)], []),
        ([event(23, severity="critical")], []),
        ([event(21), event(30, "escalated", "critical")], []),
        ([event(21), event(22, alarm="level", severity="advisory")], []),
        ([], ["missing"]),
        ([event(23.1)], ["late"]),
        ([event(21, severity="advisory")], ["missing"]),
        ([event(21, "cleared")], ["missing"]),
        ([event(19)], ["missing", "unexpected"]),
        ([event(21, fault="D2")], ["missing", "unexpected"]),
        ([event(21), event(22, alarm="level")], ["unexpected"]),
    ],
)
def test_an_expected_alarm_must_come_in_time_and_nothing_else_may_annunciate(events, expected):
    assert kinds(T3_BY_DAY_23, *events) == expected


def test_an_empty_file_expects_quiet():
    assert kinds("", event(1, severity="advisory"), event(2, "updated")) == []
    assert differences("", event(1)) == [
        "unexpected: A gassing raised, warning, naming T3, at 2025-01-02T00:00:00Z\n    C2H4 is up."
    ]


def test_a_difference_says_what_was_wanted_and_what_came():
    assert differences(T3_BY_DAY_23, event(25)) == [
        "late: gassing, at least warning, naming T3, after 2025-01-21T00:00:00Z, by 2025-01-24T00:00:00Z\n"
        "    came: A gassing raised, warning, naming T3, at 2025-01-26T00:00:00Z"
    ]
    assert differences(T3_BY_DAY_23, *[event(1, "updated")] * 8)[0].endswith("and 3 more")


def test_an_allowance_ends_at_its_time_and_need_not_be_used():
    allowed = '[[allow]]\nalarm = "gassing"\nby = "5d"'
    assert kinds(allowed) == kinds(allowed, event(5)) == []
    assert kinds(allowed, event(6)) == ["unexpected"]


def test_a_forbidden_event_is_a_difference_even_if_it_is_quiet_or_allowed():
    toml = '[[allow]]\nalarm = "gassing"\n[[forbid]]\nalarm = "gassing"\nfault = ["PD", "D"]'
    assert kinds(toml, event(1), event(2, "updated", "advisory", "D1"), event(3, fault="PD")) == ["forbidden"] * 2


@pytest.mark.parametrize(("names", "matching"), [('"T"', {"T1", "T3"}), ('["none", "D2"]', {None, "D2"})])
def test_a_fault_may_be_a_family_or_none(names, matching):
    toml = f'[[allow]]\nalarm = "gassing"\nfault = {names}'
    assert {
        fault for fault in (None, "PD", "D1", "D2", "T1", "T3") if not kinds(toml, event(1, fault=fault))
    } == matching


@pytest.mark.parametrize("by", ["2025-01-03", "2025-01-03T00:00:00", '"2025-01-03 00:00"', "2025-01-02T16:00:00Z"])
def test_a_time_with_no_zone_is_in_the_configured_one(by):
    toml, zone = f'[[expect]]\nalarm = "gassing"\nby = {by}', ZoneInfo("Asia/Shanghai")
    assert kinds(toml, event(1.66), zone=zone) == []
    assert kinds(toml, event(1.67), zone=zone) == ["late"]


def test_in_a_fleet_durations_count_from_each_transformer_s_first_reading():
    starts = {"A": START, "B": START + 100 * DAY}
    toml = f'{T3_BY_DAY_23}transformer = "B"'
    assert kinds(toml, event(121, transformer="B"), starts=starts) == []
    assert kinds(toml, event(21), starts=starts) == ["missing", "unexpected"]
    assert "after 20 days of readings" in differences(T3_BY_DAY_23, starts=starts)[0]


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('[[expect]]\nalarm = "gasing"', "expect.0.alarm: .*did you mean gassing"),
        ('[[expected]]\nalarm = "gassing"', "did you mean expect"),
        ('[[expect]]\nalarm = "gassing"\nby = 20', 'or a duration such as "20d"'),
        ('[[expect]]\nalarm = "gassing"\nby = "999999y"', "at most 100 years"),
        ('[[forbid]]\nalarm = "gassing"\nafter = "2d"\nby = "1d"', "nothing could match"),
        ('[[forbid]]\nalarm = "gassing"\nafter = 2025-02-01\nby = "1d"', "nothing could match"),
        ('[[forbid]]\nalarm = "gassing"\ntransformer = "a"', "not in the log; did you mean A"),
    ],
)
def test_a_mistake_is_named_rather_than_passing(toml, message):
    with pytest.raises(InputError, match=message):
        differences(toml)
