"""The sources and outputs of one configuration, wired to the core. A reload replaces them all."""

import asyncio
from collections import Counter
from collections.abc import Callable

from edgephm.config.inputs import input_name, split_input
from edgephm.daemon import changes
from edgephm.daemon.core import Core
from edgephm.daemon.delivery import DaemonHooks, Delivery
from edgephm.daemon.servers import Servers
from edgephm.daemon.startup import Plan
from edgephm.records.status import DeliveryStatus, GatewayStatus
from edgephm.sources.contract import Host

_LARGEST_BATCH = 250  # readings; beyond this a commit's cost is well spread, and alarms would only wait


class Workers:
    def __init__(
        self, plan: Plan, core: Core, status: Callable[[], GatewayStatus], problems: Callable[[], list[str]]
    ) -> None:
        self.plan = plan
        self._core = core
        self._loop = asyncio.get_running_loop()
        self._flush_is_due = self._is_relearning = self._stopped = False
        self._sources = plan.sources.values()
        daemon = DaemonHooks(status, problems, self.flush_soon, self.relearn_soon, self._hurry, self._are_connected)
        self._delivery = Delivery(plan, core, daemon)
        self._servers = Servers(plan, core, status, self.flush_soon)

    def start(self) -> None:
        self._delivery.start()  # first, in case a broker has too few connections for all
        transformers = self._core.transformers
        numbers = {name: transformer.entry.id for name, transformer in transformers.items()}
        for source in self._sources:
            inputs = {name: split_input(name) for name in source.inputs}
            memory = {name: transformers[owner].inputs.memory(label) for name, (owner, label) in inputs.items()}
            source.start(Host(self._core.hear, self._settle, memory, numbers, self._delivery.inputs))

    def stop(self, going_offline: bool) -> None:
        """Commit and publish what is in hand, then close everything."""
        self._core.take_samples()
        self._core.summaries.update_values(at_once=True)
        self.flush()
        self._delivery.stop(going_offline)
        self.abandon()
        self._core.store.outbox.record_all_sent()
        self._core.commit()

    def abandon(self) -> None:
        """Close without committing. Input that is in hand was never acknowledged, so it will come again."""
        if self._stopped:
            return
        self._stopped = True
        for source in self._sources:
            source.stop()
        self._delivery.abandon()
        self._servers.stop()

    def _settle(self) -> None:
        if self._core.store.unwritten_readings >= _LARGEST_BATCH and not self._core.store_failure:
            self.flush()
        else:
            self.flush_soon()

    def _hurry(self) -> None:
        for source in self._sources:
            source.hurry()

    def _are_connected(self) -> bool:
        return all(all(source.connections().values()) for source in self._sources)

    def flush_soon(self) -> None:
        """Commit once all the input that is waiting has been taken in."""
        if not self._flush_is_due:
            self._flush_is_due = True
            self._loop.call_soon(self.flush)

    def flush(self) -> bool:
        """Commit, publish, and only then acknowledge. Return whether the commit worked."""
        self._flush_is_due = False
        if self._stopped:
            return False
        batch = self._core.store.unwritten_readings
        committed = self._core.commit()
        self._delivery.publish(batch if committed else 0)
        if committed:
            for source in self._sources:
                source.committed(whole=not self._core.overflowed)
            self._core.overflowed = False
        self._core.summaries.update_values()
        self._delivery.publish()
        self._servers.show()
        return committed

    def relearn_soon(self) -> None:
        """This and the store's tidying go a slice at a time, so that the loop takes live readings in between."""
        if not self._is_relearning:
            self._is_relearning = True
            self._loop.call_soon(self._relearn_a_slice)

    def _relearn_a_slice(self) -> None:
        self._is_relearning = False
        if not self._stopped and (self._core.store.tidy() or changes.relearn_what_is_due(self._core)):
            self.flush()
            self.relearn_soon()

    def tick(self) -> None:
        """Keep the connections alive, and turn lasting trouble into alarms."""
        for source in self._sources:
            source.tick()
        self._delivery.tick()
        self._core.problems.set("servers", self._servers.keep_running())

    def stalled(self) -> list[str]:
        return [part for source in self._sources for part in source.stalled()]

    def troubles(self) -> list[str]:
        of_sources = (trouble for source in self._sources for trouble in source.troubles())
        return list(dict.fromkeys((*self._delivery.troubles(), *of_sources)))

    def delivery(self) -> DeliveryStatus | None:
        return self._delivery.status()

    def brokers(self) -> dict[str, bool]:
        of_sources = {table: up for source in self._sources for table, up in source.connections().items()}
        return self._delivery.brokers() | of_sources

    def counters(self, name: str) -> dict[str, int]:
        """Those of all a transformer's inputs, added up."""
        totals: Counter[str] = Counter()
        if transformer := self.plan.settings.transformers.get(name):
            for label, (protocol, _) in transformer.sources.items():
                totals.update(self.plan.sources[protocol].counters(input_name(name, label)))
        return dict(totals)
