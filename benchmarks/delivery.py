"""How long an alarm takes through a broker that hangs up on another transformer's topics and drops bursts.

Run as `python -m benchmarks.delivery`. Each round starts a new gateway, so nothing has been learned of the broker.
"""

import contextlib
import json
import sys
import time

from benchmarks.site import running_broker, running_daemon, subscribed
from tests.support.gassing import arcing, healthy
from tests.support.proxy import Proxy
from tests.support.waiting import wait_for

TRANSFORMERS = 25
GOAL = 60
DELAYS = (0, 1, 5, 12, 30)  # from the daemon's start to the fault, to catch it at each stage of learning


def seconds_to_arrive(protocol: str, delay: float) -> float:
    """T1's topics are the denied ones. Every transformer sends a backlog, and then T1 and the last one arc."""
    with (
        running_broker() as broker,
        contextlib.closing(Proxy(broker, hang_up_on=["/T1/"], rate=100)) as proxy,
        running_daemon(
            f'{proxy.toml()}protocol = "{protocol}"\n{broker.toml("mqtt_input")}{subscribed(TRANSFORMERS)}'
        ) as daemon,
    ):
        seen, last = broker.client("edgephm/+/+/event"), f"T{TRANSFORMERS - 1}"
        wait_for(lambda: daemon.status()["brokers"]["mqtt_input"])
        for number in range(TRANSFORMERS):
            for payload in healthy(30):
                seen.paho.publish(f"dga/T{number}", json.dumps(payload), qos=1)
        time.sleep(delay)
        started = time.monotonic()
        for name in ("T1", last):
            for payload in arcing(30):
                seen.paho.publish(f"dga/{name}", json.dumps(payload), qos=1)
        seen.wait_for(f"{last}/event", alarm="gassing", severity="critical")
        return time.monotonic() - started


if __name__ == "__main__":
    slowest = 0.0
    for protocol in ("5", "3.1.1"):
        times = [seconds_to_arrive(protocol, delay) for delay in DELAYS]
        print(f"MQTT {protocol}:", ", ".join(f"{seconds:.1f} s" for seconds in times), flush=True)
        slowest = max(slowest, *times)
    sys.exit(slowest > GOAL)
