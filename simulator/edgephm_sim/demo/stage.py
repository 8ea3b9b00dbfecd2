"""Starts the demo's parts in order, plays the story on them, and takes them all down again."""

import asyncio
import contextlib
import math
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from functools import partial

from paho.mqtt.client import MQTTMessage

from edgephm.broker.client import Broker
from edgephm.daemon.control_client import ask
from edgephm.daemon.importing import judge_loaded, load_readings
from edgephm.daemon.writer import Writer
from edgephm.fleet.state import Fleet
from edgephm.fleet.watcher import Watcher
from edgephm.records.event import Event
from edgephm_sim.demo.broker import embedded_broker
from edgephm_sim.demo.gateway import running_gateway
from edgephm_sim.demo.story import LONGEST, Story
from edgephm_sim.demo.venue import GATEWAY_NAME, HOST, TOPIC, Venue
from edgephm_sim.modbus import SimulatedLine
from edgephm_sim.publisher import Publisher


@dataclass(frozen=True)
class Audience:
    show: Callable[[Event], None]
    draw: Callable[[Fleet], None] | None
    begun: Callable[[], None]  # everything is running, and the story starts
    caught_up: Callable[[], None]  # the story has reached the present


class _Watcher(Watcher):
    """Says when the gateway is online, and so subscribed: the broker would drop a reading sent before."""

    def __init__(self, venue: Venue, audience: Audience) -> None:
        self.gateway_online = asyncio.Event()
        self._audience = audience
        # Compiling can take the daemon a while, which is no outage.
        super().__init__(Broker(venue.broker), GATEWAY_NAME, audience.show, self._draw_live, offline_after=math.inf)

    def on_message(self, message: MQTTMessage) -> None:
        super().on_message(message)
        if not self.fleet.why_offline(GATEWAY_NAME):
            self.gateway_online.set()

    def _draw_live(self, fleet: Fleet) -> None:
        if self._audience.draw and self.gateway_online.is_set():
            self._audience.draw(fleet)


class Performance:
    def __init__(self, venue: Venue, audience: Audience) -> None:
        self._venue = venue
        self._audience = audience
        self._story = Story(math.floor(time.time()))

    async def run(self, duration: float | None) -> None:
        """Run until a signal comes, or until `duration` seconds after the story starts."""
        interrupted = on_any_signal()
        self._venue.write_config()
        async with contextlib.AsyncExitStack() as parts:
            await parts.enter_async_context(embedded_broker(HOST, self._venue.broker_port))
            parts.enter_context(SimulatedLine(self._venue.serial_line, [self._story.serial_monitor]))
            gateway = await parts.enter_async_context(running_gateway(self._venue.config))
            watcher = _Watcher(self._venue, self._audience)
            await until_one_ends(
                interrupted.wait(),
                gateway.fail_when_it_stops(),
                watcher.run(),
                in_thread(self._story.play_sound),
                self._tell(watcher.gateway_online, duration or LONGEST),
            )

    async def _tell(self, gateway_online: asyncio.Event, duration: float) -> None:
        await gateway_online.wait()
        await asyncio.to_thread(self._import_histories)
        self._audience.begun()
        await until_one_ends(asyncio.sleep(duration), in_thread(self._play_faulty))

    def _import_histories(self) -> None:
        writer = Writer(partial(ask, self._venue.state_dir), is_daemon=True)
        for name, readings in self._story.histories().items():
            load_readings(writer, name, readings)
            judge_loaded(writer, name)

    def _play_faulty(self, stop: threading.Event) -> None:
        with Publisher(self._venue.broker, TOPIC) as publisher:
            self._story.play_last_days(publisher.report, stop)
            if not stop.is_set():
                self._audience.caught_up()
            self._story.play_aftermath(publisher.report, stop)


def on_any_signal() -> asyncio.Event:
    interrupted = asyncio.Event()
    for stop in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(stop, interrupted.set)
    return interrupted


async def in_thread(work: Callable[[threading.Event], None]) -> None:
    """A thread cannot be cancelled, so it is told to stop, and is waited for while its broker still runs."""
    working = asyncio.ensure_future(asyncio.to_thread(work, stop := threading.Event()))
    try:
        await asyncio.shield(working)
    finally:
        stop.set()
        await asyncio.gather(working, return_exceptions=True)


async def until_one_ends(*works: Coroutine[object, object, object]) -> None:
    """Then cancel the others, and raise what the first in order to have ended raised."""
    tasks = [asyncio.create_task(work) for work in works]
    try:
        ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    next(task for task in tasks if task in ended).result()
