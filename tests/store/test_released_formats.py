"""Every later release must open these files whole. A new format adds a fixture; none is ever made again.

store-1.db holds simulated readings: T1 has a laboratory sample, a rebaseline, and then arcing, with `gassing`
acknowledged and `level` shelved; T2 is healthy and has gone stale. No broker has taken anything.
"""

import contextlib
import math
from pathlib import Path

import pytest

from edgephm.config.settings import Settings
from edgephm.daemon.clock import Clock
from edgephm.daemon.core import Core
from edgephm.daemon.opening import diagnosers_for
from edgephm.daemon.requests import Rebuild
from edgephm.reading import Invalid
from edgephm.store.backup import restore
from edgephm.store.database import DATABASE
from edgephm.store.schema import MIGRATIONS
from edgephm.store.store import Store
from edgephm.times import parse_iso

FIXTURES = Path(__file__).parent.parent / "fixtures"
SAVED_AT = parse_iso("2026-03-04T16:00:00Z")


@pytest.mark.parametrize("version", range(1, len(MIGRATIONS) + 1))
def test_a_store_of_each_format_opens_whole(version, tmp_path):
    restore(tmp_path, FIXTURES / f"store-{version}.db")
    transformers = {name: {"mqtt": {"topic": f"dga/{name}"}} for name in ("T1", "T2")}
    settings = Settings.model_validate({"gateway": "north", "mqtt": {}, "transformers": transformers})
    with contextlib.closing(Store(tmp_path / DATABASE)) as store:
        core = Core(store, Clock(lambda: SAVED_AT, lambda: 0))
        core.configure(settings, diagnosers_for(settings))

        sample, *monitored = store.history.readings("T1")
        assert (len(monitored), len(list(store.history.readings("T2")))) == (54, 10)
        assert (sample.origin, sample.values[:3], sample.values[-1]) == ("lab", (11, -0.5, 0), -3)
        assert math.isnan(sample.values[3])
        assert sample.invalid == {"c2h4": Invalid("-999", "outside the possible range")}
        assert [action.action for action in store.history.actions("T1")] == ["rebaseline", "ack", "shelve"]
        assert [event.event for event in store.history.events("T1")][-2:] == ["acknowledged", "shelved"]
        assert store.outbox.unsent_events["edgephm/north/T1/event"] == len(list(store.history.events("T1")))
        assert store.outbox.waiting_readings == 5
        assert [problem.message for problem in core.problems.all] == ["A notice."]

        faulty = core.transformers["T1"]
        states = {alarm.alarm: (alarm.state, alarm.severity, alarm.fault) for alarm in faulty.alarms if alarm.active}
        assert states == {"gassing": ("acknowledged", "critical", "D2"), "level": ("shelved", "critical", "D2")}
        assert faulty.latest.prognosis.baseline["h2"] == pytest.approx(12, abs=1)
        assert not any(event.event == "cleared" for event in core.change(Rebuild("T1")))
