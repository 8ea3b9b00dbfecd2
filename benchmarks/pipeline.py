"""From an MQTT reading to its published diagnosis: throughput, latency and memory, beside a tuned script."""

import contextlib
import json
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator

import paho.mqtt.client as mqtt
import psutil

from benchmarks.row import Row
from benchmarks.site import running_broker, running_daemon, scratch, subscribed
from tests.support.broker import Mosquitto
from tests.support.gassing import payload
from tests.support.waiting import wait_for

TRANSFORMERS = 100
BURST_HOURS = 100
PACED_READINGS, PACE = 200, 20
ROUNDS = 3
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
        self._sink = subprocess.Popen(["mosquitto_sub", *address, *topics, "-F", "%U"], stdout=subprocess.PIPE)
        wait_for(lambda: (broker.folder / "mosquitto.log").read_text().count("New client connected") == 2)

    def _discard_acknowledgements(self) -> None:
        with contextlib.suppress(OSError):
            while self._wire.recv(1 << 16):
                pass

    def arrivals(self, count: int) -> list[float]:
        return [float(self._sink.stdout.readline()) for _ in range(count)]

    def _packets(self, count: int) -> list[bytes]:
        self._sent += count
        return [publish_packet(number) for number in range(self._sent - count, self._sent)]

    def throughput(self, count: int) -> float:
        burst = b"".join(self._packets(count))
        started = time.time()
        self._wire.sendall(burst)
        return count / (self.arrivals(count)[-1] - started)

    def latency(self) -> float:
        delays = []
        for packet in self._packets(PACED_READINGS):
            time.sleep(1 / PACE)
            started = time.time()
            self._wire.sendall(packet)
            delays.append(self.arrivals(1)[0] - started)
        return statistics.median(delays) * 1000

    def close(self) -> None:
        self._sink.kill()
        self._sink.communicate()
        self._wire.close()


def measure(contender: Contender) -> tuple[float, float, list[float]]:
    """Return readings a second, the median latency, and the resident MiB after each burst."""
    with running_broker() as broker, contextlib.closing(Bench(broker)) as bench, contender(broker) as process:
        bench.arrivals(1)  # online
        rates, memory = [], []
        for _ in range(ROUNDS):
            rates.append(bench.throughput(BURST_HOURS * TRANSFORMERS))
            memory.append(psutil.Process(process).memory_info().rss / MIB)
        return statistics.median(rates), bench.latency(), memory


def rows() -> Iterator[Row]:
    their_rate, their_latency, _ = measure(script)
    for protocol in ("5", "3.1.1"):
        rate, latency, memory = measure(edgephm(protocol))
        what = f"MQTT {protocol} reading to published diagnosis, {TRANSFORMERS} transformers"
        yield Row(what, "a second", rate, "tuned script", their_rate, goal=2, higher_is_better=True)
        yield Row(f"MQTT {protocol} latency at {PACE} a second", "ms", latency, "tuned script", their_latency)
        if protocol == "5":
            growth = memory[-1] - memory[0]
            yield Row(
                f"Resident memory under that load ({growth:+.1f} MiB from first burst to last)",
                "MiB",
                memory[-1],
                "budget",
                180,
            )


if __name__ == "__main__":
    print(*rows(), sep="\n")
