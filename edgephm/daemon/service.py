"""The daemon's life: start, tick, reload, stop, and proving to systemd that it is making progress."""

import asyncio
import gc
import logging
import signal
import sqlite3
import time
from pathlib import Path
from typing import Any

from edgephm import __version__
from edgephm.config.loading import load_settings
from edgephm.daemon import changes, problems
from edgephm.daemon.control import ControlServer
from edgephm.daemon.core import Core
from edgephm.daemon.requests import Change, Status
from edgephm.daemon.startup import Plan, open_core
from edgephm.daemon.systemd import SummarisingHandler, notify, start_logging, watchdog_timeout
from edgephm.daemon.warming import keep_small, restart_if_compiled, warm_up
from edgephm.daemon.workers import Workers
from edgephm.errors import InputError
from edgephm.records.event import GATEWAY
from edgephm.records.status import GatewayStatus
from edgephm.store.database import is_damage, locked
from edgephm.times import DAY, HOUR, MINUTE, as_datetime

_SHORTEST_TICK, _LONGEST_TICK = 0.25, 5.0
_TICKS_PER_DEADLINE = 4
_STUCK_AFTER = MINUTE

log = logging.getLogger(__name__)


def run(config: Path | None) -> None:
    """Run until SIGTERM or SIGINT. Anything unexpected ends the process, for systemd to start it again."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something to reload
    logs = start_logging()
    plan = Plan(load_settings(config))
    with locked(plan.settings.state_dir):
        warm_up()
        restart_if_compiled()
        keep_small()
        damaged = False
        while True:
            try:
                with open_core(plan.settings, plan.diagnosers, damaged) as core:
                    damaged = False
                    return asyncio.run(Service(config, core, logs).run(plan))
            except sqlite3.DatabaseError as error:
                if damaged or not is_damage(error):
                    raise
                log.error("the store is damaged, and is being set aside: %s", error)
                damaged = True


class Service:
    def __init__(self, config: Path | None, core: Core, logs: SummarisingHandler) -> None:
        self._config = config
        self._core = core
        self._logs = logs
        self._started = core.clock.monotonic()
        self._purge_at = self._started + HOUR
        self._ticks = 0
        self._watchdog_timeout = watchdog_timeout()
        self._summary = ""

    async def run(self, plan: Plan) -> None:
        self._loop = asyncio.get_running_loop()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._loop.set_exception_handler(self._on_error)
        self._loop.add_signal_handler(signal.SIGTERM, self._end)
        self._loop.add_signal_handler(signal.SIGINT, self._end)
        self._loop.add_signal_handler(signal.SIGHUP, self._reload)
        self._workers = Workers(plan, self._core, self.status, self._troubles)
        self._control = ControlServer(plan.settings.state_dir, self._answer)
        try:
            self._workers.start()
            self._tick()
            log.info("edgephm %s is watching %d transformers", __version__, len(plan.settings.transformers))
            notify("READY=1")
            await self._ended
            notify("STOPPING=1")
            self._workers.stop(going_offline=True)
        finally:
            self._control.close()
            self._workers.abandon()

    def _on_error(self, _loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
        error = context.get("exception") or RuntimeError(context["message"])
        if "session" in context and not isinstance(error, sqlite3.Error):
            log.error("%s", context["message"], exc_info=error)
        else:
            self._end(error)

    def _end(self, error: BaseException | None = None) -> None:
        if self._ended.done():
            return
        if error:
            self._ended.set_exception(error)
        else:
            self._ended.set_result(None)

    def _tick(self) -> None:
        self._ticks += 1
        self._core.tick()
        self._workers.tick()
        cause = self._control.keep_listening()
        self._core.problems.set("control", problems.control_down(cause) if cause else None)
        if self._core.progressed_at >= self._purge_at:
            self._purge_at += DAY
            self._core.purge()
        self._workers.flush()
        self._workers.relearn_soon()
        self._logs.summarise(time.time())
        self._feed_watchdog()
        summary = f"Degraded: {'; '.join(troubles)}" if (troubles := self._troubles()) else "Watching"
        if summary != self._summary:
            self._summary = summary
            notify(f"STATUS={' '.join(summary.split())}")
        self._loop.call_later(self._tick_period(), self._tick)

    def _feed_watchdog(self) -> None:
        if stalled := self._workers.stalled():
            log.error("%s: no progress, so the watchdog is not fed", ", ".join(stalled))
        elif self._watchdog_timeout:
            notify("WATCHDOG=1")

    def _tick_period(self) -> float:
        """As seldom as the nearest deadline allows, since an idle gateway should be idle."""
        settings = self._core.settings
        deadlines = [self._watchdog_timeout]
        deadlines += (broker.keepalive for broker in (settings.mqtt, settings.mqtt_input) if broker)
        for transformer in self._core.transformers.values():
            deadlines += (transformer.tracker.expected_interval, *transformer.inputs.intervals)
        periods = (deadline / _TICKS_PER_DEADLINE for deadline in deadlines if deadline)
        now, summaries = self._core.clock.now(), (each.summary for each in self._core.transformers.values())
        lapses = (each.current_until.timestamp() - now for each in summaries if each.current_until)
        return max(_SHORTEST_TICK, min([_LONGEST_TICK, *periods, *(wait for wait in lapses if wait >= 0)]))

    def _reload(self) -> None:
        notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
        try:
            plan = Plan(load_settings(self._config))
            if plan.settings.state_dir != self._core.settings.state_dir:
                raise InputError("state_dir cannot change without a restart")
        except InputError as error:
            log.error("the configuration was not reloaded: %s", error, extra={"always": True})
            self._core.problems.set("reload", problems.reload_refused(error))
        else:
            # With other settings it may never connect again, and `online` must not be left standing.
            self._workers.stop(going_offline=not plan.publishes_as(self._workers.plan))
            self._core.problems.set("reload", None)
            self._core.configure(plan.settings, plan.diagnosers)
            self._workers = Workers(plan, self._core, self.status, self._troubles)
            self._workers.start()
            self._workers.tick()
            self._workers.relearn_soon()
            gc.collect()  # the old workers refer to each other, and an idle daemon seldom collects
            log.info("reloaded the configuration", extra={"always": True})
        self._workers.flush()
        notify("READY=1")

    def _answer(self, request: Status | Change) -> object:
        """Called on a control client's thread. Status is answered there, so it works even if the core is stuck."""
        if isinstance(request, Status):
            return self.status()
        return asyncio.run_coroutine_threadsafe(self._change(request), self._loop).result()

    async def _change(self, request: Change) -> object:
        try:
            for answer in changes.carry_out(self._core, request):  # noqa: B007  (the last is whole)
                await asyncio.sleep(0)
            committed = self._workers.flush()
        except sqlite3.DatabaseError as error:
            self._end(error)
            raise InputError(f"the store failed: {error}") from None
        if not committed:
            raise InputError(f"done, but only in memory. {self._core.store_failure}")
        return answer

    def _troubles(self) -> list[str]:
        transformers = self._core.transformers.values()
        return [
            *self._workers.troubles(),
            *(f"no link to {each.name}'s {lost}" for each in transformers for lost in each.inputs.lost),
            *(f"{bus} is making no progress" for bus in self._workers.stalled()),
            *(problem.message for problem in self._core.problems.all),
        ]

    def status(self) -> GatewayStatus:
        """Safe on any thread."""
        core, workers, now, monotonic = self._core, self._workers, time.time(), time.monotonic()
        transformers = {name: each.status(now, workers.counters(name)) for name, each in core.transformers.items()}
        return GatewayStatus(
            gateway=core.settings.gateway,
            version=__version__,
            model=workers.plan.diagnosers[GATEWAY].model.version,
            time=as_datetime(round(now, 3)),
            uptime=round(monotonic - self._started, 3),
            heartbeat=self._ticks,
            healthy=monotonic - core.progressed_at < _STUCK_AFTER and not workers.stalled(),
            problems=self._troubles(),
            brokers=workers.brokers(),
            outbox=core.store.outbox.depth,
            delivery=workers.delivery(),
            counters=core.counters | {"messages_shed": core.store.outbox.shed},
            alarms=transformers.pop(GATEWAY).alarms,
            transformers=list(transformers.values()),
        )
