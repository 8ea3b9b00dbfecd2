import pytest

from edgephm.store.database import DATABASE
from edgephm.store.history import History
from tests.support.gassing import T1_OVER_MQTT, arcing, healthy
from tests.support.waiting import wait_for


class Site:
    """A broker, the daemon subscribed to T1's topic, a monitor to publish with, and a subscriber that sees all."""

    def __init__(self, broker, start_daemon, toml=None, **options):
        self.broker = broker
        self.seen = broker.client("edgephm/#")
        self.monitor = broker.client()
        self.toml = toml or broker.toml() + "commands = true\n" + T1_OVER_MQTT
        self.daemon = start_daemon(self.toml, **options)
        self.seen.wait_for("status", online=True)

    def send(self, payloads, topic="dga/T1", retain=False):
        for payload in payloads:
            self.monitor.publish(topic, payload, retain)

    def raise_arcing(self):
        """Return the alarm's state once it is critical and every reading has been published."""
        payloads = healthy(30) + arcing(30)
        self.send(payloads)
        self.seen.wait_for("T1/reading", time=payloads[-1]["time"])
        return self.seen.records("alarm/gassing", severity="critical")[-1]

    def alarm(self, kind, name="T1"):
        owner = self.daemon.status() if name == "gateway" else self.daemon.transformer(name)
        return next((alarm for alarm in owner["alarms"] if alarm["alarm"] == kind), None)

    def count(self, counter, reaches, name="T1"):
        wait_for(lambda: self.daemon.transformer(name)["counters"].get(counter, 0) >= reaches, f"{reaches} {counter}")

    def stored(self, name="T1"):
        with History.open(self.daemon.state_dir / DATABASE) as history:
            return list(history.readings(name))

    def retained(self):
        """What a new subscriber finds. The marker comes after every retained message."""
        newcomer = self.broker.client("#")
        newcomer.publish("marker", {"end": True})
        newcomer.wait_for("marker")
        return {message.topic: message.record for message in newcomer.messages if message.retained}

    def restart(self, stop=None):
        online = len(self.seen.records("status", online=True))
        (stop or self.daemon.kill)()
        self.daemon.start()
        wait_for(lambda: len(self.seen.records("status", online=True)) > online, "the gateway to be online again")


@pytest.fixture
def start_site(start_broker, start_daemon):
    return lambda toml=None, broker=None, **options: Site(broker or start_broker(), start_daemon, toml, **options)


@pytest.fixture
def site(start_site):
    return start_site()
