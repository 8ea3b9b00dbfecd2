"""What the demo's two monitors report, and when."""

import threading
from pathlib import Path
from typing import Final

import numpy as np

from edgephm.config.section import load
from edgephm.reading import Reading
from edgephm.sources.modbus.profile import load_profile
from edgephm.times import DAY
from edgephm_sim.playing import PolledMonitor, Report, play
from edgephm_sim.scenario import Scenario
from edgephm_sim.series import Series

SOUND, FAULTY = "TX1", "TX2"  # not T1 and T2, which are also the names of faults
PROFILE: Final = "vaisala-opt100"
LONGEST: Final = DAY  # the monitors have this much to tell
REPLAYED: Final = 17 * DAY  # of TX2's past, which goes by at SPEED
SPEED: Final = DAY
_LIVE_CYCLE: Final = 5.0  # far shorter than a real monitor's, so that there is something to see


class DemoMonitors:
    """Both transformers have months of history. TX1 then goes on in real time; TX2 first relives its last days."""

    def __init__(self, now: float) -> None:
        self.serial_monitor = PolledMonitor(load_profile(PROFILE))
        sound, faulty = own_scenario("sound").measuring(self.serial_monitor.profile.values), own_scenario("faulty")
        self._now = now
        self._sound_past, self._faulty_past = past_of(sound, now), past_of(faulty, now)
        self.sound_present = future_of(sound, now, _LIVE_CYCLE)
        self.last_days = self._faulty_past.between(after=now - REPLAYED)
        self._aftermath = future_of(faulty, now, faulty.monitor.cycle)

    def histories(self) -> dict[str, list[Reading]]:
        return {
            SOUND: self._sound_past.readings(SOUND),
            FAULTY: self._faulty_past.between(until=self._now - REPLAYED).readings(FAULTY),
        }

    def play_sound(self, stop: threading.Event) -> None:
        play(self.sound_present, 1, self.serial_monitor.report, stop)

    def play_last_days(self, report: Report, stop: threading.Event) -> None:
        play(self.last_days, SPEED, report, stop)

    def play_aftermath(self, report: Report, stop: threading.Event) -> None:
        if not stop.wait(self._aftermath.interval):
            play(self._aftermath, 1, report, stop)


def own_scenario(name: str) -> Scenario:
    return load(Scenario, Path(__file__).with_name(f"{name}.toml"))


def past_of(scenario: Scenario, now: float) -> Series:
    return scenario.series().starting(now - scenario.duration)


def future_of(scenario: Scenario, now: float, cycle: float) -> Series:
    return scenario.series_at(scenario.duration + np.arange(cycle, LONGEST, cycle)).starting(now + cycle)
