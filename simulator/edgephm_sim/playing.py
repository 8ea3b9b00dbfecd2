"""Plays readings as time passes, at any speed, on a monitor that is polled or one that publishes."""

import math
import secrets
import threading
from collections.abc import Callable, Mapping
from time import monotonic
from typing import Self

import msgspec
from paho.mqtt.client import Client, ConnectFlags
from paho.mqtt.reasoncodes import ReasonCode

from edgephm.broker.client import Broker
from edgephm.config.network import BrokerSettings
from edgephm.errors import InputError
from edgephm.sources.cells import spell_value
from edgephm.sources.modbus.profile import Profile, RegisterSpan, ValueRegister
from edgephm.times import MINUTE, iso
from edgephm_sim.modbus import SimulatedMonitor
from edgephm_sim.series import Series

Report = Callable[[float, Mapping[str, float]], None]

# The daemon reads a new measurement twice; a third read shows that it has moved on to its next poll.
_READS_TO_COLLECT = 3
_POLLS_A_READING = 3
_SHORTEST_POLL = 0.01

_PATIENCE = 30.0


def play(series: Series, speed: float, report: Report, stop: threading.Event | None = None) -> None:
    """Report the first reading now and each of the others when it is due, until they end or `stop` is set."""
    stop = stop or threading.Event()
    began, first = monotonic(), float(series.times[0])
    for time, values in series:
        if stop.wait(min(began + (time - first) / speed - monotonic(), threading.TIMEOUT_MAX)):
            return
        report(time, values)


def never_ahead(series: Series, speed: float, now: float) -> Series:
    """Date readings so that, played from `now`, they catch up with the clock at the last one and never pass it.

    The daemon rightly distrusts a reading from the future.
    """
    return series.starting(math.floor(now - series.span * max(1 - 1 / speed, 0)))


def polling_for(profile: Profile, interval: float) -> dict[str, float]:
    """Return the settings with which a daemon keeps up with a reading every `interval` real seconds."""
    if interval >= _POLLS_A_READING * MINUTE:
        return {}
    poll = round(max(interval / _POLLS_A_READING, _SHORTEST_POLL), 2)
    settings = {"poll": poll}
    if profile.request_pause:
        settings["request_pause"] = 0
    if profile.rolling_mean:  # sampled once a cycle, changed or not
        settings["cycle"] = round(max(interval, _READS_TO_COLLECT * poll), 2)
    return settings


class PolledMonitor(SimulatedMonitor):
    """A Modbus monitor that readings can be played on. A master sees no times: it stamps readings itself."""

    def __init__(self, profile: Profile, unit: int | None = None) -> None:
        super().__init__(profile, unit)
        self._leading = profile.span(next(value for name, value in profile.values.items() if name in profile.leading))
        self._reads = 0
        self._was_read = threading.Condition()

    def report(self, _time: float, values: Mapping[str, float]) -> None:
        with self._was_read:
            self.silent = not values
            self.set(values)
            self._reads = 0

    def report_until_collected(self, time: float, values: Mapping[str, float]) -> None:
        """Keep in step with the master, so that it misses no reading however slowly it polls."""
        self.report(time, values)
        with self._was_read:
            self._was_read.wait_for(lambda: self.silent or self._reads >= _READS_TO_COLLECT)

    def read(self, span: RegisterSpan, blanked: ValueRegister | None = None) -> list[int] | None:
        with self._was_read:
            self._reads += span.overlaps(self._leading)
            self._was_read.notify()
            return super().read(span, blanked)


class PublishingMonitor:
    """Connected while its `with` block lasts. A monitor in the field would try for ever; this says what went wrong."""

    def __init__(self, settings: BrokerSettings, topic: str) -> None:
        self._broker = Broker(settings)
        self._topic = topic
        self._answered = threading.Event()
        self._refusal: str | None = None
        self._client = self._broker.new_client(f"edgephm-sim-{secrets.token_hex(4)}")
        self._client.on_connect = self._connected

    def __enter__(self) -> Self:
        try:
            self._client.reconnect()
        except OSError as error:
            raise InputError(f"cannot reach broker {self._broker}: {self._broker.explain(error)}") from None
        self._client.loop_start()
        if not self._answered.wait(_PATIENCE) or self._refusal:
            self.__exit__()
            raise InputError(f"broker {self._broker}: {self._refusal or 'no MQTT answer; check the port'}")
        return self

    def __exit__(self, *_: object) -> None:
        self._client.disconnect()
        self._client.loop_stop()

    def report(self, time: float, values: Mapping[str, float]) -> None:
        """Return once the broker has the reading, so that no speed can overrun it."""
        if not values:
            return
        measured = {quantity: spell_value(quantity, value) for quantity, value in values.items()}
        message = self._client.publish(self._topic, msgspec.json.encode({"time": iso(time)} | measured), qos=1)
        if not message.rc:
            message.wait_for_publish(_PATIENCE)
        if message.rc or not message.is_published():
            raise InputError(f"broker {self._broker} has stopped taking readings")

    def _connected(self, _client: Client, _data: object, _flags: ConnectFlags, reason: ReasonCode, _: object) -> None:
        self._refusal = self._broker.explain(reason) if reason.is_failure else None
        self._answered.set()
