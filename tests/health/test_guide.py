"""The published formulas, against their worked examples and an independent implementation."""

from pathlib import Path

import numpy as np
import pytest

from edgephm.config.thermal import ThermalSettings
from edgephm.health.assess import water
from edgephm.health.assess.guide import Rises, ageing_rate, guide_for, oil_gain, step
from edgephm.health.assess.oil import DP_FORMULAS
from edgephm.health.detect.layout import allocate
from edgephm.jit import kernel
from edgephm.times import DAY, HOUR, MINUTE
from tests.health.rig import START, described, operating

ANNEX_C = {"cooling": "ONAF", "top_oil_rise": 45, "hot_spot_rise": 35, "loss_ratio": 8, "paper": "upgraded"}
MINUTES, AMBIENTS, LOADS, HOT_SPOTS = np.loadtxt(
    Path(__file__).parent.parent / "fixtures/thermal-vectors.csv", delimiter=",", skiprows=1, unpack=True
)


@kernel(cache=False)
def _step(guides, states, load, elapsed, by_difference):
    guide, rises = guides[0], states[0]
    rises.oil, rises.winding, rises.flow = step(guide, rises, load, elapsed, by_difference)
    return oil_gain(guide, elapsed, by_difference), rises.oil, rises.winding - rises.flow


@kernel(cache=False)
def _rate(guides, hot_spot):
    return ageing_rate(guides[0], hot_spot)


def _annex_c(by_difference):
    guides, rises, ambient, hot_spots = guide_for(ThermalSettings(**ANNEX_C)), allocate(Rises), 0.0, []
    for minute, air, load in zip(MINUTES, AMBIENTS, LOADS, strict=True):
        elapsed = 3.0 * MINUTE if minute else np.inf
        share, oil, gradient = _step(guides, rises, load, elapsed, by_difference and minute > 0)
        ambient += share * (air - ambient)
        hot_spots.append(ambient + oil + gradient)
    return np.array(hot_spots), sum(3 * _rate(guides, hot_spot) for hot_spot in hot_spots[1:])


def test_the_guides_own_differences_give_its_worked_example():
    hot_spots, minutes_of_life = _annex_c(by_difference=True)
    assert hot_spots == pytest.approx(HOT_SPOTS, abs=0.06)
    assert round(minutes_of_life) == 8851


def test_the_exponential_gain_differs_from_it_by_the_examples_step_error():
    hot_spots, minutes_of_life = _annex_c(by_difference=False)
    assert abs(hot_spots - HOT_SPOTS).max() == pytest.approx(3.7, abs=0.05)
    assert (round(hot_spots.max(), 2), round(minutes_of_life)) == (174.35, 7914)


def test_a_tracker_gives_that_peak_and_that_life():
    watcher, hot_spots = described(**ANNEX_C), []
    for minute, air, load in zip(MINUTES, AMBIENTS, LOADS, strict=True):
        watcher.step([operating(minute * MINUTE / DAY, load=load, ambient_temp=air)])
        hot_spots.append(watcher.assessment().thermal.hot_spot)
    life = watcher.assessment().thermal.life
    assert max(hot_spots) == pytest.approx(174.35, abs=0.06)
    assert life.used_hours * 60 == pytest.approx(7914, rel=0.005)
    assert (life.covered_hours, life.gap_hours) == (2, 0)


def test_load_steps_on_a_large_unit():
    settings = ThermalSettings(cooling="ONAF", top_oil_rise=38.3, hot_spot_rise=20.3, loss_ratio=1000)
    guides, rises, found = guide_for(settings), allocate(Rises), []
    rises["oil"] = 38.3 - 25.6
    for minutes, load in zip(np.diff([0, 190, 365, 500, 705, 730, 745]), (1, 0.6, 1.5, 0.3, 2.1, 0), strict=True):
        _, oil, gradient = _step(guides, rises, float(load), float(minutes * MINUTE), False)
        found.append((25.6 + oil, 25.6 + oil + gradient))
    printed = [(61.9, 83.8), (44.4, 54.0), (89.8, 128.1), (35.0, 37.54), (67.9, 138.6), (60.3, 75.3)]
    assert np.array(found) == pytest.approx(np.array(printed), abs=0.1)  # the third is printed as 89.2 and 127


def test_half_an_hour_of_overload_with_forced_oil():
    watcher = described(cooling="OFAF")
    watcher.step([operating(minute / 1440, load=1.4 if minute else 0.8, ambient_temp=20) for minute in range(31)])
    thermal = watcher.assessment().thermal
    assert (thermal.top_oil, thermal.hot_spot) == (76.7, 114.2)


@pytest.mark.parametrize("cooling", ["distribution", "ONAN", "ONAF", "OF", "OD"])
def test_every_example_has_98_degrees_and_normal_ageing_at_rated_load(cooling):
    watcher = described(cooling=cooling)
    watcher.step([operating(0, load=1, ambient_temp=20)])
    thermal = watcher.assessment().thermal
    assert (thermal.hot_spot, thermal.ageing_rate, thermal.assumed) == (98, 1, True)


def test_upgraded_paper_ages_normally_at_110_degrees():
    guides = guide_for(ThermalSettings(paper="upgraded"))
    assert [_rate(guides, celsius) for celsius in (98.0, 110.0, 140.0)] == pytest.approx([0.282, 1, 17.2], rel=0.002)


@pytest.mark.parametrize("cooling", ["ONAN", "ONAF"])
def test_allianders_library_agrees(cooling):
    import pandas as pd
    from transformer_thermal_model.aging import days_aged
    from transformer_thermal_model.cooler import CoolerType
    from transformer_thermal_model.model import Model
    from transformer_thermal_model.schemas import InputProfile, UserTransformerSpecifications
    from transformer_thermal_model.schemas.thermal_model.initial_state import InitialLoad
    from transformer_thermal_model.transformer import PaperInsulationType, PowerTransformer

    random = np.random.RandomState(1)
    seconds = START + np.arange(200) * HOUR / 4
    loads = np.r_[0.8, np.repeat(random.uniform(0.4, 1.2, 50), 4)[1:]]
    ambients = 20 + 6 * np.sin(seconds / DAY * 2 * np.pi)
    specifications = UserTransformerSpecifications(
        load_loss=7000,
        no_load_loss=1000,
        nom_load_sec_side=1000,
        amb_temp_surcharge=0,
        top_oil_temp_rise=50,
        winding_oil_gradient=20,
        hot_spot_fac=1.3,
    )
    profile = InputProfile.create(pd.to_datetime(seconds, unit="s"), 1000 * loads, ambients)
    transformer = PowerTransformer(user_specs=specifications, cooling_type=CoolerType[cooling])
    theirs = Model(profile, transformer, initial_condition=InitialLoad(initial_load=800)).run()

    watcher, ours = described(cooling=cooling, top_oil_rise=50, hot_spot_rise=26, loss_ratio=7), []
    for time, load, ambient in zip(seconds, loads, ambients, strict=True):
        watcher.step([operating((time - START) / DAY, load=load, ambient_temp=ambient)])
        ours.append(watcher.assessment().thermal)
    assert [each.top_oil for each in ours] == pytest.approx(theirs.top_oil_temp_profile.tolist(), abs=0.051)
    assert [each.hot_spot for each in ours] == pytest.approx(theirs.hot_spot_temp_profile.tolist(), abs=0.051)
    aged = days_aged(theirs.hot_spot_temp_profile, PaperInsulationType.NORMAL)
    assert ours[-1].life.used_hours / 24 == pytest.approx(aged, rel=0.002)


@pytest.mark.parametrize(
    ("formula", "degrees"),
    {
        "chendong": [717, 431, 232],
        "stebbins": [733, 447, 248],
        "de-pablo": [791, 719, 512],
        "pahlavanpour": [785, 675, 415],
    }.items(),
)
def test_polymerisation_from_furfural(formula, degrees):
    assert [round(DP_FORMULAS[formula](ppm)) for ppm in (0.1, 1, 5)] == degrees


@pytest.mark.parametrize(
    ("fluid", "ppm"), {"mineral": [55, 243], "soybean-ester": [997, 1900], "synthetic-ester": [1941, 3741]}.items()
)
def test_saturation(fluid, ppm):
    assert [water.saturation(*water.SATURATION[fluid], celsius) for celsius in (20, 60)] == pytest.approx(ppm, abs=1)


def test_water_in_paper_and_bubbles():
    assert [water.water_in_paper(10, celsius) for celsius in (40, 60, 80)] == pytest.approx([2.9, 2.28, 1.82], abs=0.01)
    bubbles = [water.bubbling_temperature(percent, 760, 8) for percent in (1, 2, 3, 4)]
    assert bubbles == pytest.approx([169.1, 142.5, 128.3, 118.6], abs=0.06)
