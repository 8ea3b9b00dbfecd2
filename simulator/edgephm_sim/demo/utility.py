"""The simulated utility of `demo --fleet`: a few transformers with monitors, and many with only laboratory samples."""

import random
from collections.abc import Iterator
from typing import Any, Final, NamedTuple

from edgephm.config.asset import Asset
from edgephm.reading import FAULTS, GASES, N_GASES
from edgephm.times import DAY, YEAR
from edgephm_sim.demo.monitors import own_scenario, past_of
from edgephm_sim.scenario import Scenario, load_scenario
from edgephm_sim.series import Series

SAMPLED_UNITS: Final = 150
_SITES: Final = ("Airport", "Docks", "Foundry", "Hillside", "Market", "Old Town", "Quarry", "Riverside", "Waterworks")
_RATINGS: Final = ((33, 12), (33, 24), (66, 30), (132, 60))  # kV and MVA
_USUAL_PPM: Final = {"h2": 16, "ch4": 8, "c2h6": 7, "c2h4": 6, "co": 300, "co2": 2400}
_SHARE_WITH_A_FAULT: Final = 0.08


class Monitored(NamedTuple):
    name: str
    nameplate: dict[str, Any]
    scenario: Scenario
    silent_for: float = 0.0


class Sampled(NamedTuple):
    name: str
    asset: Asset
    samples: Series


def gateways() -> dict[str, list[Monitored]]:
    sound = own_scenario("sound")

    def unit(site: str, number: int, scenario: Scenario | None = None, silent_for: float = 0.0) -> Monitored:
        nameplate = {"description": f"132/33 kV no. {number}", "site": site, "kv": 132, "mva": 60}
        own = scenario or sound.model_copy(update={"seed": ord(site[0]) + number})
        return Monitored(f"{site[0]}T{number}", nameplate, own, silent_for)

    return {
        "north": [unit("North", 1), unit("North", 2, own_scenario("faulty"))],
        "east": [
            unit("East", 1, load_scenario("thermal-medium")),
            unit("East", 2),
            unit("East", 3, silent_for=3 * DAY),
        ],
        "coast": [unit("Coast", 1), unit("Coast", 2, load_scenario("partial-discharge"))],
    }


def sampled(now: float) -> Iterator[Sampled]:
    """Each is sampled once or twice a year, and a few have a fault."""
    chance = random.Random(15)
    for number in range(1, SAMPLED_UNITS + 1):
        (kv, mva), cycle = chance.choice(_RATINGS), chance.choice((YEAR, YEAR, YEAR / 2)) // DAY * DAY
        duration = cycle * chance.randint(5, 10)
        faults = [
            {
                "fault": chance.choice(FAULTS),
                "at": duration - cycle * chance.uniform(0.5, 2),
                "rate": chance.uniform(0.1, 1),
            }
        ]
        scenario = Scenario.model_validate(
            {
                "seed": number,
                "duration": duration,
                "oil": {"levels": {gas: ppm * chance.uniform(0.4, 1.2) for gas, ppm in _USUAL_PPM.items()}},
                "source": faults if chance.random() < _SHARE_WITH_A_FAULT else [],
                "monitor": {"cycle": cycle, "relative_noise": 0.05, "measures": GASES[:N_GASES]},
            }
        )
        last = (now - DAY - chance.uniform(0, cycle)) // DAY * DAY
        asset = Asset(description=f"{kv}/11 kV", site=chance.choice(_SITES), kv=kv, mva=mva)
        yield Sampled(f"TX-{number:03}", asset, past_of(scenario, last))
