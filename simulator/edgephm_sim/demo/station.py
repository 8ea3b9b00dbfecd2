"""Starts the demo's parts in order, plays the monitors' readings, and takes them all down again."""

import asyncio
import contextlib
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from paho.mqtt.client import MQTTMessage

from edgephm.broker.client import Broker
from edgephm.daemon.requests import ask
from edgephm.daemon.writer import Writer, assess_loaded, load_readings
from edgephm.fleet.state import Fleet
from edgephm.fleet.watcher import Watcher
from edgephm.records.event import Event
from edgephm_sim.demo.monitors import LONGEST, DemoMonitors
from edgephm_sim.demo.paths import GATEWAY_NAME, HOST, TOPIC, DemoPaths
from edgephm_sim.demo.running import embedded_broker, in_thread, on_any_signal, running_gateway, until_one_ends
from edgephm_sim.modbus import SimulatedLine
from edgephm_sim.playing import PublishingMonitor


@dataclass(frozen=True)
class DemoOutput:
    show: Callable[[Event], None]
    draw: Callable[[Fleet], None] | None
    begun: Callable[[], None]  # everything is running, and the simulation starts
    caught_up: Callable[[], None]  # the simulation has reached the present


class _Watcher(Watcher):
    """Says when the gateway is online, and so subscribed: the broker would drop a reading sent before."""

    def __init__(self, paths: DemoPaths, output: DemoOutput) -> None:
        self.gateway_online = asyncio.Event()
        self._output = output
        # Compiling can take the daemon a while, which is no outage.
        super().__init__(Broker(paths.broker), GATEWAY_NAME, output.show, self._draw_live, offline_after=math.inf)

    def on_message(self, message: MQTTMessage) -> None:
        super().on_message(message)
        if not self.fleet.why_offline(GATEWAY_NAME):
            self.gateway_online.set()

    def _draw_live(self, fleet: Fleet) -> None:
        if self._output.draw and self.gateway_online.is_set():
            self._output.draw(fleet)


class StationDemo:
    def __init__(self, paths: DemoPaths, output: DemoOutput) -> None:
        self._paths = paths
        self._output = output
        self._monitors = DemoMonitors(math.floor(time.time()))

    async def run(self, duration: float | None) -> None:
        """Run until a signal comes, or until `duration` seconds after the simulation starts."""
        interrupted = on_any_signal()
        self._paths.write_config()
        async with contextlib.AsyncExitStack() as parts:
            await parts.enter_async_context(embedded_broker(HOST, self._paths.broker_port))
            parts.enter_context(SimulatedLine(self._paths.serial_line, [self._monitors.serial_monitor]))
            gateway = await parts.enter_async_context(running_gateway(self._paths.config))
            watcher = _Watcher(self._paths, self._output)
            await until_one_ends(
                interrupted.wait(),
                gateway.fail_when_it_stops(),
                watcher.run(),
                in_thread(self._monitors.play_sound),
                self._simulate(watcher.gateway_online, duration or LONGEST),
            )

    async def _simulate(self, gateway_online: asyncio.Event, duration: float) -> None:
        await gateway_online.wait()
        await asyncio.to_thread(self._import_histories)
        self._output.begun()
        await until_one_ends(asyncio.sleep(duration), in_thread(self._play_faulty))

    def _import_histories(self) -> None:
        writer = Writer(partial(ask, self._paths.state_dir), is_daemon=True)
        for name, readings in self._monitors.histories().items():
            load_readings(writer, name, readings)
            assess_loaded(writer, name)

    def _play_faulty(self, stop: threading.Event) -> None:
        with PublishingMonitor(self._paths.broker, TOPIC) as publisher:
            self._monitors.play_last_days(publisher.report, stop)
            if not stop.is_set():
                self._output.caught_up()
            self._monitors.play_aftermath(publisher.report, stop)
