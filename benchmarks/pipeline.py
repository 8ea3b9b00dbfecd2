"""From an MQTT reading to its published diagnosis: throughput, latency and memory, beside a tuned script."""

import contextlib
import json
import socket
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from statistics import median

import paho.mqtt.client as mqtt
import psutil

from benchmarks.row import Row
from benchmarks.site import running_broker, running_daemon, scratch, subscribed
from tests.support.broker import Mosquitto
from tests.support.gassing import payload
from tests.support.waiting import wait_for

TRANSFORMERS = 100
BURST_HOURS = 60
PACED_READINGS, PACE = 200, 20
ROUNDS = 5
MIB = 1 << 20

Contender = Callable[[Mosquitto], contextlib.AbstractContextManager[int]]  # yields its process id


def edgephm(protocol: str) -> Contender:
    @contextlib.contextmanager
    def start(broker: Mosquitto) -> Iterator[int]:
        with running_daemon(f'{broker.toml()}protocol = "{protocol}"\n{subscribed(TRANSFORMERS)}') as daemon:
            yield daemon.process.pid

    return start


@contextlib.contextmanager
def script(broker: Mosquitto) -> Iterator[int]:
    with scratch() as folder:
        command = [sys.executable, "-m", "benchmarks.tuned_script", str(broker.port), folder / "script.db"]
        with subprocess.Popen(command) as process:
            try:
                yield process.pid
            finally:
                process.kill()


def publish_packet(number: int) -> bytes:
    """A QoS 1 PUBLISH, made beforehand so that the load takes no processor time from what is measured."""
    hour, transformer = divmod(number, TRANSFORMERS)
    topic = f"dga/T{transformer}".encode()
    body = len(topic).to_bytes(2) + topic + (number % 65535 + 1).to_bytes(2) + json.dumps(payload(hour)).encode()
    return bytes([0x32, len(body) & 0x7F | 0x80, len(body) >> 7]) + body


class Bench:
    def __init__(self, broker: Mosquitto) -> None:
        self._sent = 0
        self._source = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
        self._source.connect("127.0.0.1", broker.port, keepalive=0)
        self._wire = self._source.socket()
        self._wire.setblocking(True)
        self._wire.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=self._discard_acknowledgements, daemon=True).start()
        address = ["-h", "127.0.0.1", "-p", str(broker.port)]
        topics = ["-t", "edgephm/+/+/reading", "-t", "edgephm/+/status"]
        self._sink = subprocess.Popen(["mosquitto_sub", *address, *topics, "-F", "%U %t"], stdout=subprocess.PIPE)
        wait_for(lambda: (broker.folder / "mosquitto.log").read_text().count("New client connected") == 2)

    def _discard_acknowledgements(self) -> None:
        with contextlib.suppress(OSError):
            while self._wire.recv(1 << 16):
                pass

    def arrivals(self, count: int, topic_ends: bytes = b"/reading\n") -> list[float]:
        """A heartbeat on `status` must not pass for a reading."""
        wanted = (line for line in self._sink.stdout if line.endswith(topic_ends))
        return [float(line.split()[0]) for line in islice(wanted, count)]

    def _packets(self, count: int) -> list[bytes]:
        self._sent += count
        return [publish_packet(number) for number in range(self._sent - count, self._sent)]

    def throughput(self, count: int) -> float:
        burst = b"".join(self._packets(count))
        started = time.time()
        self._wire.sendall(burst)
        return count / (self.arrivals(count)[-1] - started)

    def latency(self) -> float:
        (packet,) = self._packets(1)
        started = time.time()
        self._wire.sendall(packet)
        return 1000 * (self.arrivals(1)[0] - started)

    def close(self) -> None:
        self._sink.kill()
        self._sink.communicate()
        self._wire.close()


def rows() -> Iterator[Row]:
    """Each contender has a broker of its own. They take turns, so that a change of pace hits all alike."""
    contenders = {"script": script, "5": edgephm("5"), "3.1.1": edgephm("3.1.1")}
    rates, delays, memory = defaultdict(list), defaultdict(list), []
    with contextlib.ExitStack() as stack:
        benches, processes = {}, {}
        for name, contender in contenders.items():
            broker = stack.enter_context(running_broker())
            benches[name] = stack.enter_context(contextlib.closing(Bench(broker)))
            processes[name] = psutil.Process(stack.enter_context(contender(broker)))
            benches[name].arrivals(1, b"/status\n")  # online
        for _ in range(ROUNDS):
            for name, bench in benches.items():
                rates[name].append(bench.throughput(BURST_HOURS * TRANSFORMERS))
            memory.append(processes["5"].memory_info().rss / MIB)
        for _ in range(PACED_READINGS):
            for name, bench in benches.items():
                time.sleep(1 / PACE / len(benches))
                delays[name].append(bench.latency())
    their_rate, their_delay = median(rates.pop("script")), median(delays["script"])
    for protocol, ours in rates.items():
        what = f"MQTT {protocol} reading to published diagnosis, {TRANSFORMERS} transformers"
        yield Row(what, "a second", median(ours), "tuned script", their_rate, goal=2, higher_is_better=True)
        what = f"MQTT {protocol} latency at {PACE} a second"
        yield Row(what, "ms", median(delays[protocol]), "tuned script", their_delay)
    what = f"Resident memory under that load ({memory[-1] - memory[0]:+.1f} MiB from first burst to last)"
    yield Row(what, "MiB", memory[-1], "budget", 165)


if __name__ == "__main__":
    print(*rows(), sep="\n")
