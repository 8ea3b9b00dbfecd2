"""Subscribes to monitors' topics, and acknowledges a message only once what it said has been committed.

Each transformer has a session of its own. A broker queues by session, so a flood on one topic can neither delay nor
displace another transformer's readings.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import tzinfo

from paho.mqtt.client import MQTTMessage

from edgephm.broker.session import Dialler, Session
from edgephm.config.subscription import SubscriptionSettings
from edgephm.errors import InputError
from edgephm.sources.mqtt.payload import Report, parse_gas, parse_reading

log = logging.getLogger(__name__)


class Subscriber:
    """All the subscriptions on one broker."""

    def __init__(self, zone: tzinfo, deliver: Callable[[str, Report], None], changed: Callable[[], None]) -> None:
        """`changed` is called after a session has read something, which may need committing and acknowledging."""
        self.zone = zone
        self.deliver = deliver
        self.changed = changed
        self.subscriptions: dict[str, Subscription] = {}
        self.by_topic: dict[str, Subscription] = {}
        self.owing: set[Subscription] = set()

    def subscribe(self, dialler: Dialler, client_id: str, name: str, settings: SubscriptionSettings) -> None:
        subscription = self.subscriptions[name] = Subscription(self, dialler, client_id, name, settings)
        self.by_topic |= dict.fromkeys(settings.all_topics, subscription)
        subscription.start()

    def acknowledge(self) -> None:
        """Everything delivered so far has been committed."""
        while self.owing:
            self.owing.pop().acknowledge()

    def redeliver(self) -> None:
        """Some of what was delivered could not be kept: have the broker send it all again."""
        while self.owing:
            self.owing.pop().drop("reconnecting to fetch what could not be stored")


class Subscription(Session):
    def __init__(
        self, subscriber: Subscriber, dialler: Dialler, client_id: str, name: str, settings: SubscriptionSettings
    ) -> None:
        super().__init__(dialler, client_id, settings.all_topics)
        self.counters: Counter[str] = Counter(bad_payloads=0)
        self.origin = settings.origin
        self._subscriber = subscriber
        self._name = name
        self._settings = settings
        self._gas_of: Mapping[str, str] = {topic: quantity for quantity, topic in settings.topics.items()}
        self._unacknowledged: list[MQTTMessage] = []  # in order of arrival, as MQTT wants them acknowledged
        self._delivered = 0  # how many of those are waiting only for the commit
        self._gathered: Report | None = None  # the gases so far, where each has its own topic
        self._gathering: asyncio.TimerHandle | None = None

    def on_read(self) -> None:
        self._subscriber.changed()

    def on_message(self, message: MQTTMessage) -> None:
        owner = self._subscriber.by_topic.get(message.topic)
        if owner is not self and self.client:
            self.client.unsubscribe(message.topic)  # the broker remembers it from an earlier configuration
        if owner:
            owner.take(message)
        self._unacknowledged.append(message)
        if not self._gathered:
            self._release()

    def on_lost(self) -> None:
        if not any(message.qos for message in self._unacknowledged[self._delivered :]):
            self._finish_gathering()  # the broker will not send these again
        self._unacknowledged.clear()
        self._gathered = None
        self._finish_gathering()

    def take(self, message: MQTTMessage) -> None:
        if not message.payload:  # how a retained message is deleted
            return
        try:
            if gas := self._gas_of.get(message.topic):
                report = parse_gas(message.payload, gas, self._settings.fields, self._subscriber.zone)
            else:
                report = parse_reading(message.payload, self._settings.fields, self._subscriber.zone)
        except InputError as error:
            self.counters["bad_payloads"] += 1
            log.warning("%s: refused a message on %s: %s", self._name, message.topic, error)
            return
        if message.retain and report.time is None:
            self.counters["retained_without_time"] += 1  # it could be years old
        elif gas:
            self._gather(report)
        else:
            self._subscriber.deliver(self._name, report)

    def acknowledge(self) -> None:
        if self.client:
            for message in self._unacknowledged[: self._delivered]:
                self.client.ack(message.mid, message.qos)
        del self._unacknowledged[: self._delivered]
        self._delivered = 0
        self.send()

    def _gather(self, report: Report) -> None:
        if self._gathered and not self._belongs(report, self._gathered):
            self._finish_gathering()
        if self._gathered:
            times = [time for time in (report.time, self._gathered.time) if time is not None]
            report = Report(max(times, default=None), self._gathered.found | report.found)
        else:
            self._gathering = self._loop.call_later(self._settings.gather, self._give_up_gathering)
        self._gathered = report
        if len(report.found) == len(self._gas_of):
            self._finish_gathering()

    def _belongs(self, report: Report, gathered: Report) -> bool:
        if report.found.keys() & gathered.found.keys():
            return False
        return report.time is None or gathered.time is None or abs(report.time - gathered.time) <= self._settings.gather

    def _give_up_gathering(self) -> None:
        self._finish_gathering()
        self._subscriber.changed()

    def _finish_gathering(self) -> None:
        if self._gathering:
            self._gathering.cancel()
        gathered, self._gathered, self._gathering = self._gathered, None, None
        if gathered:
            self._subscriber.deliver(self._name, gathered)
        self._release()

    def _release(self) -> None:
        self._delivered = len(self._unacknowledged)
        if self._delivered:
            self._subscriber.owing.add(self)
