"""What it costs to turn an MQTT message into a reading, in the shapes that monitors and their gateways send."""

import json
import time
from collections.abc import Callable, Iterator
from datetime import UTC

from benchmarks.row import Row
from edgephm.config.inputs import SubscriptionSettings
from edgephm.sources.contract import Measured
from edgephm.sources.mqtt.handler import InputMessage, MessageHandler
from edgephm.times import parse_iso
from tests.support import sparkplug
from tests.support.gassing import payload

MESSAGES, ROUNDS = 500, 5
BUDGET = 200  # µs, at which parsing alone would keep up with 5,000 readings a second
DEVICE = "spBv1.0/north/DDATA/rtu/TX1"

Gases = dict[str, float]


def nested(gases: Gases, seconds: int) -> object:
    values = {gas.upper(): {"value": ppm, "unit": "ppm", "quality": "good"} for gas, ppm in gases.items()}
    return {"deviceId": "TX1", "timestamp": 1000 * seconds, "data": {"gases": values}, "limits": {"H2": 100}}


def tags(gases: Gases, seconds: int) -> object:
    values = [{"id": f"Ch1.TX1.{gas.upper()}", "v": ppm, "q": True, "t": 1000 * seconds} for gas, ppm in gases.items()]
    return {"timestamp": 1000 * seconds, "values": values}


def with_load(gases: Gases, seconds: int) -> object:
    return {"time": seconds, **gases, "oil_temp": 55, "load": 0.8, "ambient_temp": 21.5}


def readings() -> Iterator[tuple[Gases, int]]:
    for hour in range(MESSAGES):
        gases = payload(hour)
        yield gases, int(parse_iso(gases.pop("time")))


def in_json(shape: Callable[[Gases, int], object]) -> list[InputMessage]:
    return [InputMessage("dga", json.dumps(shape(*each)).encode()) for each in readings()]


def in_sparkplug() -> list[InputMessage]:
    """A birth, and then data by alias."""
    (gases, seconds), *later = readings()
    birth = InputMessage(DEVICE.replace("DDATA", "DBIRTH"), sparkplug.birth(0, seconds, **gases))
    data = (
        InputMessage(DEVICE, sparkplug.data(number % 256, dict(enumerate(gases.values(), 1)), seconds))
        for number, (gases, seconds) in enumerate(later, 1)
    )
    return [birth, *data]


def shapes() -> dict[str, list[InputMessage]]:
    return {
        "plain JSON": [InputMessage("dga", json.dumps(payload(hour)).encode()) for hour in range(MESSAGES)],
        "plain JSON with load and temperatures": in_json(with_load),
        "nested JSON with units and qualities": in_json(nested),
        "a list of tags": in_json(tags),
        "Sparkplug B": in_sparkplug(),
    }


def microseconds_each(messages: list[InputMessage]) -> float:
    news = []
    handler = MessageHandler("T1", SubscriptionSettings(topic=messages[-1].topic), UTC, b"", news.append)
    began = time.process_time()
    for message in messages:
        handler.take(message, 0.0)
    spent = time.process_time() - began
    assert sum(isinstance(each, Measured) and len(each.found) >= 5 for each in news) == len(messages)
    return 1e6 * spent / len(messages)


def rows() -> Iterator[Row]:
    for shape, messages in shapes().items():
        quickest = min(microseconds_each(messages) for _ in range(ROUNDS))
        yield Row(f"Reading an MQTT payload: {shape}", "µs", quickest, "budget", BUDGET)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
