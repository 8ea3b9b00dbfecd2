"""The daemon's sessions at a broker: their names, and the readings that wait in them."""

import asyncio
import shutil
import time
from pathlib import Path

import paho.mqtt.client as mqtt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgephm.broker.client import Broker, input_id, publisher_id
from edgephm.broker.session import Connector, Session
from edgephm.config.network import BrokerSettings
from edgephm.store.database import DATABASE
from tests.support.gassing import T1_OVER_MQTT, payload
from tests.support.proxy import SUBSCRIBE
from tests.support.publishing import ManualClockLoop
from tests.support.waiting import wait_for

NAMES = st.lists(st.sampled_from(["north", "0", "1", "2", "12"]), min_size=1, max_size=3).map("-".join)


@given(st.sets(NAMES, min_size=2, max_size=12))
def test_no_two_gateways_share_a_client_id(gateways):
    broker = BrokerSettings()
    ids = [publisher_id(broker, name) for name in gateways]
    ids += [input_id(broker, name, number, label) for name in gateways for number in (1, 12) for label in ("", "1")]
    assert len(set(ids)) == len(ids)


def test_the_ids_that_an_acl_may_name_are_as_released():
    assert publisher_id(BrokerSettings(), "north") == "edgephm-north"
    assert input_id(BrokerSettings(), "north-1", 3) == "edgephm-north-1-3"
    assert publisher_id(BrokerSettings(), "north-1") == "edgephm-north-1-0"  # new, but fits a pattern for the inputs
    chosen = BrokerSettings(client_id="gw-7")
    assert (publisher_id(chosen, "north"), input_id(chosen, "north", 3)) == ("gw-7", "gw-7-3")


def leave_a_session(broker, client_id, topic):
    client, answers = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id, clean_session=False), []
    client.on_subscribe = lambda *_: answers.append(True)
    client.connect("127.0.0.1", broker.port)
    client.subscribe(topic, 1)
    wait_for(lambda: client.loop(0.1) == 0 and answers)
    client.disconnect()


def test_readings_queued_for_the_first_release_arrive_and_a_forgotten_session_is_reported(
    broker, start_daemon, tmp_path
):
    (tmp_path / "state").mkdir()
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "store-1.db", tmp_path / "state" / DATABASE)
    seen, queued = broker.client("edgephm/#"), payload(60_000)
    for name, released_id in {"T1": "edgephm-north-1", "T2": "edgephm-north-3"}.items():
        leave_a_session(broker, released_id, f"dga/{name}")
        seen.publish(f"dga/{name}", queued)
    daemon = start_daemon(broker.toml() + T1_OVER_MQTT + T1_OVER_MQTT.replace("T1", "T2"))
    for name in ("T1", "T2"):
        seen.wait_for(f"{name}/reading", time=queued["time"])

    def forgot():
        return [problem for problem in daemon.status()["problems"] if "forgot a session" in problem]

    daemon.stop()
    assert "forgot a session" not in daemon.log
    broker.stop()
    broker.start()
    daemon.start()
    [problem] = wait_for(forgot)
    wait_for(lambda: any(problem in alarm["message"] for alarm in daemon.status()["alarms"] if alarm["active"]))


@pytest.mark.parametrize(
    ("options", "trouble"),
    [
        ({"most_filters": 8}, "ready"),
        ({"hang_up_on": ["gas/19"]}, "it hangs up on a subscription to "),
        ({"ignore": ["gas/19"]}, "it does not answer a subscription"),
        ({"most_clients": 0}, "it hangs up without an answer"),
    ],
)
def test_twenty_topics_are_subscribed_to_or_the_cause_is_named(broker, start_proxy, options, trouble):
    async def subscribe(loop):
        connector = Connector(Broker(BrokerSettings(port=proxy.port)))
        session = Session(connector, "many", [f"gas/{number}" for number in range(20)])
        session.start()
        deadline = time.monotonic() + 90
        while not (session.ready or session.trouble) and time.monotonic() < deadline:
            loop.now += "ignore" in options and proxy.packets[SUBSCRIBE] == 3
            session.keep_alive()
            await loop.read_sockets()
        found = "ready" if session.ready else session.trouble
        session.close()
        connector.close()
        return found

    proxy = start_proxy(broker, **options)
    with asyncio.Runner(loop_factory=ManualClockLoop) as runner:
        found = runner.run(subscribe(runner.get_loop()))
    assert found.startswith(trouble)
