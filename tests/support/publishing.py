"""The daemon's core and its delivery in this process, against a real broker, on a clock that the test moves on.

The clock stands still while the broker is at work, so waits cost nothing, and a busy machine cannot make one run out.
"""

import asyncio
import time

from edgephm.broker.client import send_barrier
from edgephm.daemon.delivery import DaemonHooks, Delivery
from edgephm.daemon.startup import Plan
from edgephm.records.event import GATEWAY
from tests.outputs import records
from tests.support.gateway import Gateway

BUSY_STEP, IDLE_STEP = 0.1, 0.5


class ManualClockLoop(asyncio.SelectorEventLoop):
    now = 1.0

    def time(self):
        return self.now

    async def read_sockets(self):
        """Read whatever comes in a moment of real time."""
        await self.run_in_executor(None, time.sleep, 0.0005)


class PublishingGateway(Gateway):
    def __init__(self, folder, broker, transformers=2, **mqtt):
        self._runner = asyncio.Runner(loop_factory=ManualClockLoop)
        self.loop = self._runner.get_loop()
        broker.clock = self.loop.time  # for a proxy's rate
        names = (f"T{number}" for number in range(1, transformers + 1))
        super().__init__(folder, transformers={name: {} for name in names}, mqtt={"port": broker.port} | mqtt)
        self._runner.run(self._start())

    async def _start(self):
        daemon = DaemonHooks(self._status, list, lambda: None, lambda: None, lambda: None, lambda: True)
        self.delivery = Delivery(Plan(self.core.settings), self.core, daemon)
        self.delivery.start()
        self._publisher, self._answered = self.delivery._publisher, set()
        on_answer = self._publisher.on_answer
        self._publisher.on_answer = lambda number, refusal: (self._answered.add(number), on_answer(number, refusal))

    def _status(self):
        statuses = {name: self.status(name) for name in self.core.transformers}
        return records.gateway(alarms=statuses.pop(GATEWAY).alarms, *statuses.values())  # noqa: B026

    def until(self, condition, timeout=90):
        """Run until the condition holds, and return its value. The timeout is in real seconds."""
        return self._runner.run(self._until(condition, time.monotonic() + timeout, self._let_the_broker_answer))

    def run_for(self, seconds):
        end = self.loop.now + seconds
        self.until(lambda: self.loop.now >= end)

    def run_unanswered_for(self, seconds):
        """For a broker that has been stopped."""
        end = self.loop.now + seconds
        self._runner.run(self._until(lambda: self.loop.now >= end, time.monotonic() + 90))

    async def _until(self, condition, deadline, before_time_passes=None):
        while True:
            self.delivery.tick()
            self.core.commit()
            self.core.summaries.update_values()
            self.delivery.publish()
            if value := condition():
                return value
            step = BUSY_STEP if self._publisher._in_flight else IDLE_STEP
            if before_time_passes:
                await before_time_passes(deadline)
            self.loop.now += step
            await self._read_sockets(deadline)

    async def _let_the_broker_answer(self, deadline):
        publisher = self._publisher
        while not (publisher.ready or publisher._retry):
            await self._read_sockets(deadline)
        if publisher._in_flight:
            self._answered.clear()
            number = send_barrier(publisher.client)
            publisher.send()
            while publisher.ready and number not in self._answered:
                await self._read_sockets(deadline)

    async def _read_sockets(self, deadline):
        assert time.monotonic() < deadline, f"timed out: {self.delivery.status()}, {self.system}"
        await self.loop.read_sockets()

    def until_all_is_sent(self):
        self.until(lambda: self.delivery.status().flowing and not self.core.store.outbox.depth)

    @property
    def system(self):
        """The gateway's own alarm, if it is active."""
        alarm = self.alarm("system", GATEWAY)
        return alarm if alarm and alarm.active else None

    def until_system_says(self, words):
        return self.until(lambda: self.system and words in self.system.message and self.system)

    def close(self):
        self.delivery.abandon()
        self._runner.close()
        super().close()
