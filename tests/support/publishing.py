"""The daemon's core and its delivery in this process, against a real broker, with the test turning the event loop."""

import asyncio
import time

from edgephm.daemon.delivery import Daemon, Delivery
from edgephm.daemon.plan import Plan
from edgephm.records.event import GATEWAY
from tests.outputs import records
from tests.support.gateway import Gateway


class Publishing(Gateway):
    def __init__(self, folder, broker, transformers=2, **mqtt):
        self._runner = asyncio.Runner()
        names = (f"T{number}" for number in range(1, transformers + 1))
        super().__init__(folder, transformers={name: {} for name in names}, mqtt={"port": broker.port} | mqtt)
        self._runner.run(self._start())

    async def _start(self):
        daemon = Daemon(self._status, lambda: None, lambda: None, lambda: True)
        self.delivery = Delivery(Plan(self.core.settings), self.core, daemon)
        self.delivery.start()

    def _status(self):
        statuses = {name: self.status(name) for name in self.core.transformers}
        return records.gateway(alarms=statuses.pop(GATEWAY).alarms, *statuses.values())  # noqa: B026

    def until(self, condition, timeout=90):
        """Run until the condition holds, and return its value."""
        return self._runner.run(self._until(condition, time.monotonic() + timeout))

    async def _until(self, condition, deadline):
        while True:
            self.delivery.tick()
            self.core.commit()
            self.delivery.publish(0)
            if value := condition():
                return value
            assert time.monotonic() < deadline, f"timed out: {self.delivery.status()}, {self.system}"
            await asyncio.sleep(0.03)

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
