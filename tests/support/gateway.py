"""The daemon's core in this process, with a real store, on clocks that the test sets."""

import contextlib

from edgephm.config.settings import Settings
from edgephm.daemon import changes
from edgephm.daemon.clock import Clock
from edgephm.daemon.core import Core
from edgephm.daemon.requests import Act, Load, Rebuild
from edgephm.daemon.trackers import diagnoser_for
from edgephm.reading import Reading, values_of
from edgephm.records.event import GATEWAY, Action, Event
from edgephm.store.database import DATABASE, back_up, restore
from edgephm.store.store import Store
from edgephm.times import DAY, EARLIEST_TRUE_TIME, HOUR, as_datetime
from tests.health.rig import model

SUBSCRIBED = {"mqtt": {"topic": "dga/T1"}}


def reading_of(name, time, gases, origin="monitor"):
    values, invalid = values_of({gas: ppm for gas, ppm in gases.items() if gas != "time"})
    return Reading(name, time, values, origin, invalid)


class Gateway:
    def __init__(self, folder, now=EARLIEST_TRUE_TIME + 1400 * DAY, transformers=None, **settings):
        self.folder, self.true_time, self.clock_error = folder, now, 0
        self._transformers, self._settings = transformers or {"T1": SUBSCRIBED}, settings
        self._open()
        self._position_read = self.core.store.position

    def _open(self):
        clock = Clock(lambda: self.true_time + self.clock_error, lambda: self.true_time)
        self.core = Core(Store(self.folder / DATABASE), clock)
        self.configure(**self._transformers)

    def close(self):
        self.core.store.close()

    @contextlib.contextmanager
    def stopped(self):
        self.core.commit()
        self.close()
        yield
        self._open()

    def restart(self):
        with self.stopped():
            pass

    def back_up(self, name="backup.db"):
        self.core.commit()
        back_up(self.folder, self.folder / name)

    def restore(self, name="backup.db"):
        self.new_events()
        with self.stopped():
            restore(self.folder, self.folder / name)
        self._position_read = self.core.store.position

    def configure(self, **transformers):
        self._transformers = transformers
        fields = {"gateway": "north", "mqtt": {}, "transformers": transformers} | self._settings
        settings = Settings.model_validate(fields)
        self.core.configure(
            settings, {name: diagnoser_for(settings, name, model()) for name in (GATEWAY, *transformers)}
        )

    def hourly(self, payloads, name="T1", monitor_error=0, stamp="own", origin="monitor", every=HOUR):
        for payload in payloads:
            self.wait(every)
            time = self.true_time + monitor_error if stamp == "own" else self.core.clock.now()
            self.core.take(reading_of(name, time, payload, origin), stamp)
        self.core.commit()

    def wait(self, seconds):
        self.true_time += seconds
        self.core.tick()
        while changes.relearn_what_is_due(self.core):
            pass

    def purge(self):
        self.core.commit()
        self.core.purge()
        while self.core.store.tidy():
            pass

    def act(self, action, name="T1", at=None, lasts=None, **details):
        now = self.core.clock.now()
        times = {"at": at and as_datetime(at), "until": lasts and as_datetime(now + lasts)}
        request = Act(Action(action=action, transformer=name, by="ana", time=as_datetime(now), **times, **details))
        return changes.finish(self.core, request)

    def load(self, readings, name="T1", refile_by=None):
        """Import, and return the events that were announced."""
        changes.finish(self.core, Load(name, list(readings), refile_by))
        return changes.finish(self.core, Rebuild(name))

    def new_events(self):
        """Return the events that have been logged since the last call."""
        self.core.commit()
        found = self.core.store.history.journal(self._position_read, 1_000_000)
        self._position_read = self.core.store.position
        return [record for *_, record in found if isinstance(record, Event)]

    def calls(self):
        return [event for event in self.new_events() if event.annunciates]

    def status(self, name="T1"):
        self.core.summaries.update_values(at_once=True)
        return self.core.transformers[name].status(self.core.clock.now(), {})

    def alarm(self, kind, name="T1"):
        return next((alarm for alarm in self.status(name).alarms if alarm.alarm == kind), None)

    def active(self, name="T1"):
        self.core.commit()
        return {alarm.alarm: alarm.severity for alarm in self.core.transformers[name].alarms if alarm.active}
