"""How well edgephm tells failed cooling, and whether gas follows the load. Plants and faults are simulated.

    python -m benchmarks.thermal DATA [--trials 200] [--seed 5]

DATA holds cases.csv, logs/ and load/ETTh2.csv, which are not ours to ship. Without it, only the speed is measured.
"""

import argparse
import math
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from edgephm_sim.oil import GasSource
from edgephm_sim.plant import Curve, Plant, PlantState
from edgephm_sim.series import Floats, Series

from benchmarks.alarms import FREQUENT, MONITOR_LOGS, real_data
from benchmarks.alarms_trials import Log, Onset, draw_onsets
from benchmarks.row import Row
from edgephm.config.settings import Settings
from edgephm.daemon.trackers import diagnoser_for, tracker_for
from edgephm.diagnosis.model import load_model
from edgephm.health.tracker import Tracker
from edgephm.reading import INDEX, N_KEY_GASES, QUANTITIES, Reading
from edgephm.times import DAY, HOUR, YEAR

START = 1_767_225_600.0
RATES = (5.0, 10.0, 30.0)  # ppm a day, of all a fault's gases together
ASKED_AFTER = 30  # days
CALLED_WITHIN = 3 * DAY
ORDINARY_LOAD = (0.5, 0.75)  # the mean
FANS = ([], [{"on": 55, "off": 47}], [{"on": 50, "off": 43, "share": 0.2}, {"on": 62, "off": 55, "share": 0.2}])
_MODEL = load_model()


def real_load(data: Path) -> Floats:
    """Return two years of hourly apparent power on the high-voltage side, whose mean is 1."""
    real, reactive = np.loadtxt(data / "load/ETTh2.csv", delimiter=",", skiprows=1, usecols=(1, 2), unpack=True)
    return np.hypot(real, reactive) / np.hypot(real, reactive).mean()


def stretch(load: Floats, random: np.random.Generator, duration: float) -> Curve:
    hours = np.arange(int(duration / HOUR) + 2)
    return Curve(hours * HOUR, random.uniform(*ORDINARY_LOAD) * load[(hours + random.integers(len(load))) % len(load)])


def readings_of(name: str, times: Floats, columns: Mapping[str, Floats]) -> list[Reading]:
    values = np.full((len(times), len(QUANTITIES)), math.nan)
    for quantity, column in columns.items():
        values[:, INDEX[quantity]] = column
    return Series(times, values).readings(name)


def new_tracker(**thermal: object) -> Tracker:
    settings = Settings.model_validate({"transformers": {"T1": {"thermal": thermal}}})
    return tracker_for(settings, "T1", diagnoser_for(settings, "T1", _MODEL))


def answers(onset: Onset, rate: float, follows: bool, load: Floats, random: np.random.Generator) -> list[str]:
    """Return the answer at the end of each day. The fault's exponent, lag and growth are not those of the model."""
    curve = stretch(load, random, ASKED_AFTER * DAY)
    shape = {"load_exponent": random.uniform(1.6, 3) if follows else 0, "lag": random.uniform(1, 12) * HOUR}
    growth = {"doubling": 30 * DAY} if random.random() < 1 / 3 else {}
    source = GasSource.model_validate({"mix": onset.mix, "at": 0, "rate": rate} | shape | growth)
    log = onset.log.series.between(onset.time, onset.time + ASKED_AFTER * DAY)
    made = source.made_by(np.append(log.times - onset.time, ASKED_AFTER * DAY), curve)
    values = log.values.copy()
    values[:, :N_KEY_GASES] += made[:-1, :N_KEY_GASES] * rate * ASKED_AFTER / made[-1, :N_KEY_GASES].sum()
    values[:, :N_KEY_GASES] *= 1 + 0.03 * (curve.at(log.times - onset.time)[:, None] ** 2 - 0.4)  # warm oil reads high
    metered = (curve.values * random.normal(1, 0.01, len(curve.values))).round(3)
    readings = Series(log.times, values).readings(onset.log.name)
    readings += readings_of(onset.log.name, onset.time + curve.times, {"load": metered})
    days: list[list[Reading]] = [[] for _ in range(ASKED_AFTER + 1)]
    for reading in sorted(readings, key=lambda each: each.time):
        days[int((reading.time - onset.time) // DAY)].append(reading)
    tracker, found = onset.log.tracker(onset.state), []
    for day in days[:ASKED_AFTER]:
        tracker.step(day)
        answer = tracker.assessment().follows_load
        found.append(answer.answer if answer else "too early")
    return found


def load_question(data: Path, trials: int, seed: int) -> Iterator[str]:
    logs, load = [Log(data / "logs" / name) for name in MONITOR_LOGS[:FREQUENT]], real_load(data)
    onsets, random = draw_onsets(logs, data / "cases.csv", trials, seed), np.random.default_rng(seed)
    yield "| Fault, ppm a day | Right after 30 days | Wrong | Too early | Wrong on any day | Median days to it |"
    yield "|---|---|---|---|---|---|"
    for rate in RATES:
        counts, waits = Counter[str](), []
        for index, onset in enumerate(onsets):
            right, wrong = ("yes", "no") if index % 2 else ("no", "yes")
            found = answers(onset, rate, right == "yes", load, random)
            counts.update(right=found[-1] == right, wrong=found[-1] == wrong, ever=wrong in found)
            counts.update(early=found[-1] == "too early")
            waits.append(found.index(right) + 1 if right in found else math.inf)
        shares = " | ".join(f"{counts[name] / trials:.1%}" for name in ("right", "wrong", "early", "ever"))
        yield f"| {rate:g} | {shares} | {np.median(waits):g} |"


def any_plant(random: np.random.Generator, fans: list[dict[str, float]], **more: object) -> Plant:
    build = {
        "top_oil_rise": random.uniform(38, 55),
        "loss_ratio": random.uniform(3, 9),
        "oil_exponent": random.uniform(0.75, 1),
        "oil_time": random.uniform(1.5, 4) * HOUR,
        "fans": fans,
        "weather": {"mean": random.uniform(5, 25), "yearly": random.uniform(5, 14), "wind": random.uniform(0.03, 0.07)},
    }
    return Plant.model_validate(build | more)


def metered(running: PlantState, duration: float, random: np.random.Generator) -> list[Reading]:
    times = np.arange(0, duration, HOUR)
    columns = {
        "load": (running.load.at(times) * random.normal(1, 0.01, len(times))).round(3),
        "ambient_temp": random.normal(running.ambient.at(times), 0.5).round(1),
        "oil_temp": random.normal(running.top_oil.at(times), 0.5).round(1),
    }
    return readings_of("T1", START + times, columns)


def cooling_calls(readings: list[Reading]) -> list[float]:
    events = new_tracker().step(readings)
    calls = (event for event in events if event.annunciates and event.alarm == "thermal")
    return [event.time.timestamp() - START for event in calls if "excess" in (event.evidence or {})]


def failing_cooling(data: Path, trials: int, seed: int) -> Iterator[str]:
    load, random = real_load(data), np.random.default_rng(seed)
    yield "| Stages of fans | Called within 3 days | Within 7 | Median days | False calls in 5 years | Years |"
    yield "|---|---|---|---|---|---|"
    for fans in FANS:
        delays, false_calls, years = [], 0, 0
        for _ in range(trials // 10):
            running = any_plant(random, fans).run(
                2 * YEAR, int(random.integers(2**31)), stretch(load, random, 2 * YEAR)
            )
            false_calls, years = false_calls + len(cooling_calls(metered(running, 2 * YEAR, random))), years + 2
        while len(delays) < trials // 2:
            fails = random.uniform(30 * DAY, YEAR)
            end = fails + 7 * DAY
            curve = stretch(load, random, end)
            if curve.at(np.arange(fails, fails + CALLED_WITHIN, HOUR)).mean() < ORDINARY_LOAD[0]:
                continue
            plant = any_plant(random, fans, cooling_loss=[{"at": fails}])
            calls = cooling_calls(metered(plant.run(end, int(random.integers(2**31)), curve), end, random))
            delays.append(min((call - fails for call in calls if call > fails), default=math.inf) / DAY)
        soon, late = (np.mean(np.array(delays) <= days) for days in (CALLED_WITHIN / DAY, 7))
        nuisance = f"{5 * false_calls / years:.2f} | {years}"
        yield f"| {len(fans)} | {soon:.0%} | {late:.0%} | {np.median(delays):.1f} | {nuisance} |"


def speed() -> Row:
    """A year at a quarter of an hour: all that a tracker does with it, beside the thermal model alone."""
    import pandas as pd
    from transformer_thermal_model.cooler import CoolerType
    from transformer_thermal_model.model import Model
    from transformer_thermal_model.schemas import InputProfile, UserTransformerSpecifications
    from transformer_thermal_model.transformer import PowerTransformer

    times, running = np.arange(0, YEAR, HOUR / 4), Plant().run(YEAR, 1)
    load, ambient = running.load.at(times), running.ambient.at(times)
    readings = readings_of("T1", START + times, {"load": load, "ambient_temp": ambient})
    new_tracker(cooling="ONAF").step(readings[:200])
    specifications = UserTransformerSpecifications(
        load_loss=6, no_load_loss=1, nom_load_sec_side=1, amb_temp_surcharge=0
    )
    profile = InputProfile.create(pd.to_datetime(START + times, unit="s"), load, ambient)
    model = Model(profile, PowerTransformer(user_specs=specifications, cooling_type=CoolerType.ONAF))
    tracker, began = new_tracker(cooling="ONAF"), time.process_time()
    tracker.step(readings)
    halfway = time.process_time()
    model.run()
    ours, theirs = (1e6 * took / len(times) for took in (halfway - began, time.process_time() - halfway))
    return Row(
        "Hot spot, life and alarms, for each reading of a year", "µs", ours, "transformer-thermal-model", theirs, 2
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=real_data, metavar="DATA", nargs="?")
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=5)
    options = parser.parse_args()
    if not options.data:
        print(speed())
        return
    for table in (load_question, failing_cooling):
        print(*table(options.data, options.trials, options.seed), "", sep="\n", flush=True)


if __name__ == "__main__":
    main()
