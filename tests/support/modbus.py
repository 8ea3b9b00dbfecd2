import json
import tomllib

from edgephm_sim.modbus import SimulatedMonitor

from edgephm.reading import QUANTITIES, values_of
from edgephm.sources.contract import Alive, LinkChange, Measured
from edgephm.sources.modbus.profile import Profile, load_profile
from tests.support.waiting import wait_for

SCHEMES = ["rtu", "ascii", "rtu+tcp", "tcp"]
OIL = {"h2": 12.3, "ch4": 4.1, "c2h6": 3.7, "c2h4": 2.9, "c2h2": 0.6, "co": 301.5, "co2": 2040.2, "water": 7.7}
MHT410 = {"h2": 12.3, "water": 7.7, "oil_temp": 55.5}
PATIENT = 30  # a timeout that only a fault reaches, however loaded the machine is


def url_for(scheme, folder):
    return f"{scheme}://127.0.0.1:0" if "tcp" in scheme else f"{scheme}://{folder}/port"


def profile_from(toml):
    return Profile.model_validate({"address_base": 0, "cycle": "1h"} | tomllib.loads(toml))


def simulated(profile="vaisala-opt100", values=OIL, unit=None):
    monitor = SimulatedMonitor(profile if isinstance(profile, Profile) else load_profile(profile), unit)
    monitor.set(values)
    return monitor


def monitor_keys(url, **keys):
    return {"url": url, "profile": "vaisala-opt100", "poll": 0.01, "timeout": PATIENT, "request_pause": 0} | keys


def monitor_toml(url, name="T1", **keys):
    lines = [f"{key} = {json.dumps(value, default=str)}\n" for key, value in monitor_keys(url, **keys).items()]
    return f"[transformers.{name}.modbus]\n{''.join(lines)}"


def present(values):
    """A reading's values by name, without those that are absent or invalid."""
    return {name: value for name, value in zip(QUANTITIES, values, strict=True) if value == value}


class Polls:
    """Collects what a Poller emits."""

    def __init__(self):
        self.emitted = []
        self.poller = None

    def emit(self, *news):
        self.emitted += news

    def of(self, kind, name="T1"):
        return [each for each in self.emitted[:] if isinstance(each, kind) and each.input == name]

    def readings(self, name="T1"):
        return [present(values_of(each.found)[0]) for each in self.of(Measured, name)]

    def links(self, name="T1"):
        return [each.up for each in self.of(LinkChange, name)]

    def count(self, counter, name="T1"):
        return self.poller.counters(name)[counter]

    def wait_for_reading(self, values, name="T1"):
        wait_for(lambda: values in self.readings(name), f"a reading of {values}")

    def wait_for_link(self, up, name="T1"):
        wait_for(lambda: self.links(name)[-1:] == [up], f"the link to be {'up' if up else 'down'}")
        return self.of(LinkChange, name)[-1]

    def wait_for_polls(self, more, name="T1"):
        """Wait for so many whole polls that begin after now."""
        target = self.count("polls", name) + more + 1
        wait_for(lambda: self.count("polls", name) >= target, f"{more} more polls")

    def signs_of_life(self, name="T1"):
        return len(self.of(Alive, name))
