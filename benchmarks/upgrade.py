"""Upgrades a running gateway from an earlier release to this tree, with each one's own bundle and installer.

    mkdir /tmp/earlier && git archive RELEASE | tar -x -C /tmp/earlier
    python -m benchmarks.upgrade /tmp/earlier

It needs a package index, takes a few minutes, and installs into a scratch root, with a stand-in for systemd. The
gateway has an unanswered alarm, an acknowledged one, a shelved one, and events that its broker has not taken. The first
upgrade fails once the store has been converted, and the second succeeds. Then it goes back by hand, as the manual says,
and upgrades once more. The readings are simulated.
"""

import argparse
import contextlib
import json
import os
import platform
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from benchmarks.site import running_broker, scratch
from edgephm.times import HOUR, iso
from tests.install.installing import SOURCE, run, script
from tests.support.broker import Client, Mosquitto
from tests.support.daemon import Daemon
from tests.support.gassing import arcing, healthy
from tests.support.waiting import wait_for
from tests.support.watch import lines

UNANSWERED, ACKNOWLEDGED, SHELVED, UNSENT = NAMES = ("T1", "T2", "T3", "T4")
READINGS = healthy(30) + arcing(30)
ALARM_FIELDS = ("active", "state", "severity", "fault", "until", "event_id")


class InstalledGateway:
    """The daemon under a scratch root, seen only through its installed command and its brokers."""

    def __init__(self, root: Path, output: Mosquitto, monitors: Mosquitto) -> None:
        self.root, self.output = root, output
        self.command = root / "usr/local/bin/edgephm"
        self.daemon = Daemon(root, "", {"NUMBA_CACHE_DIR": str(root / "var/cache/edgephm")}, [self.command])
        self.daemon.config, self.daemon.state_dir = root / "etc/edgephm/edgephm.toml", root / "var/lib/edgephm"
        topics = "".join(f'[transformers.{name}.mqtt]\ntopic = "dga/{name}"\n' for name in NAMES)
        self.daemon.configure(output.toml() + monitors.toml("mqtt_input") + topics)
        self._monitor = monitors.client()
        self._first_time = time.time() - (len(READINGS) + 1) * HOUR

    def records(self, *arguments: str) -> list[dict[str, Any]]:
        printed = run(self.command, *arguments, "-c", self.daemon.config, "--format", "jsonl").stdout
        return [json.loads(line) for line in printed.splitlines()]

    def send(self, name: str, readings: list[dict[str, Any]], first_hour: int = 0) -> None:
        for hour, reading in enumerate(readings, first_hour):
            self._monitor.publish(f"dga/{name}", reading | {"time": iso(round(self._first_time + hour * HOUR))})

    def wait_for_readings(self, count: int) -> None:
        wait_for(lambda: len(self.records("export", "readings")) == count, f"{count} stored readings")

    def is_running(self) -> bool:
        return self.daemon.process.poll() is None

    def version(self) -> str:
        return self.daemon.status()["version"]

    def store_format(self) -> int:
        with contextlib.closing(sqlite3.connect(self.daemon.state_dir / "edgephm.db")) as store:
            return store.execute("PRAGMA user_version").fetchone()[0]

    def alarms(self) -> dict[tuple[str, str], list[Any]]:
        return {
            (alarm["transformer"], alarm["alarm"]): [alarm[field] for field in ALARM_FIELDS]
            for transformer in self.daemon.status()["transformers"]
            for alarm in transformer["alarms"]
        }

    def history(self) -> dict[str, list[dict[str, Any]]]:
        return {kind: self.records("export", kind) for kind in ("readings", "events", "actions")}


def unpacked_bundle(source: Path, folder: Path) -> Path:
    target = ("--machine", platform.machine(), "--python", "{}.{}".format(*sys.version_info))
    archive = Path(run(sys.executable, source / "deploy/bundle.py", *target, "--output", folder).stdout.strip())
    run("tar", "-xf", archive, "-C", folder)
    return archive.with_suffix("")


def upgrade(installer: ModuleType, bundle: Path, gateway: InstalledGateway, *, dies: bool) -> list[int]:
    """Return the store's format after each start. If the new daemon `dies`, it is killed once it has converted that."""
    formats = []

    class Host(installer.Host):
        def is_running(self) -> bool:
            return gateway.is_running()

        def systemctl(self, verb: str, *_: str) -> None:
            if verb == "stop" and gateway.is_running():
                gateway.daemon.stop()
            if verb == "start":
                with contextlib.suppress(AssertionError):
                    gateway.daemon.start()
                formats.append(gateway.store_format())
                if dies and len(formats) == 1:
                    gateway.daemon.kill()
                if not gateway.is_running():
                    raise installer.InstallError("the service did not start")

    with contextlib.suppress(installer.InstallError) if dies else contextlib.nullcontext():
        installer.install(Host(gateway.root), bundle)
    return formats


def go_back(bundle: Path, gateway: InstalledGateway) -> None:
    gateway.daemon.stop()
    snapshot = max((gateway.root / "var/backups/edgephm").iterdir())
    run(gateway.command, "restore", snapshot, "-c", gateway.daemon.config)
    run(sys.executable, bundle / "deploy/install.py", "--root", gateway.root)
    gateway.daemon.start()


@contextlib.contextmanager
def watching(command: list[str | Path], broker: Mosquitto, folder: Path) -> Iterator[Path]:
    """Run `watch` as its service does, with calls going to `calls.jsonl`. Yield its log."""
    calling = ("--exec", "cat >> calls.jsonl", "--memory", "memory.json", "--offline-after", "1h", "--repeat", "1h")
    arguments = [*command, "watch", "--port", str(broker.port), *calling]
    with (
        (folder / "watch.log").open("w") as log,
        subprocess.Popen(arguments, cwd=folder, stdout=log, stderr=log) as watch,
    ):
        try:
            yield folder / "watch.log"
        finally:
            watch.terminate()


def calls_among(events: list[dict[str, Any]]) -> set[str]:
    loud = (event for event in events if event["event"] in ("raised", "escalated") and event["severity"] != "advisory")
    return {event["id"] for event in loud}


def assert_kept(before: dict[str, list[dict[str, Any]]], after: dict[str, list[dict[str, Any]]]) -> None:
    """A later release may add fields, and events that call nobody."""
    for kind, records in before.items():
        for record in records:
            assert any(record.items() <= other.items() for other in after[kind]), f"lost from the {kind}: {record}"
    assert calls_among(after["events"]) == calls_among(before["events"]), "there is a new call"


def raise_alarms(gateway: InstalledGateway, seen: Client, folder: Path) -> None:
    """Under the earlier release and its own `watch`."""
    with watching([gateway.command], gateway.output, folder) as log:
        for name in (UNANSWERED, ACKNOWLEDGED, SHELVED):
            gateway.send(name, READINGS)
        gateway.wait_for_readings(3 * len(READINGS))
        latest = {state[-1] for state in gateway.alarms().values()}
        wait_for(lambda: latest <= {call["id"] for call in lines(folder / "calls.jsonl")}, "the first calls")
        gateway.records("ack", ACKNOWLEDGED, "gassing")
        gateway.records("shelve", SHELVED, "gassing", "--for", "7d", "--reason", "known")

        unknown = seen.wait_for("event", event="raised") | {"id": "new-kind", "gateway": "south", "alarm": "thermal"}
        seen.publish("edgephm/south/T1/event", unknown | {"transformer": "T1", "severity": "critical"})
        wait_for(lambda: "thermal" in log.read_text(), "watch to hear of a new kind of alarm")
    called = any(call["id"] == "new-kind" for call in lines(folder / "calls.jsonl"))
    print(f"| The earlier `watch`, given a `thermal` alarm | {'Calls' if called else 'Logs it, and calls nobody'} |")
    gateway.output.stop()
    gateway.send(UNSENT, READINGS)
    gateway.wait_for_readings(4 * len(READINGS))


def check(earlier: Path, folder: Path, output: Mosquitto, monitors: Mosquitto) -> None:
    old, new = unpacked_bundle(earlier, folder / "old"), unpacked_bundle(SOURCE, folder / "new")
    installer, seen = script("install", new), output.client("edgephm/north/#")
    run(sys.executable, old / "deploy/install.py", "--root", folder / "root")
    gateway = InstalledGateway(folder / "root", output, monitors)
    with contextlib.closing(gateway.daemon):
        gateway.daemon.start()
        seen.wait_for("status", online=True)
        raise_alarms(gateway, seen, folder)
        version, store_format = gateway.version(), gateway.store_format()
        alarms, history = gateway.alarms(), gateway.history()
        states = [alarms[name, "gassing"][1] for name in NAMES]
        assert states == ["unacknowledged", "acknowledged", "shelved", "unacknowledged"]
        assert not seen.records(f"{UNSENT}/event")

        converted, *_ = upgrade(installer, new, gateway, dies=True)
        assert (gateway.version(), gateway.store_format()) == (version, store_format)
        assert (gateway.alarms(), gateway.history()) == (alarms, history)
        # What is done after going back must outlast the converted store, which is still in the state directory.
        gateway.records("ack", UNANSWERED, "level")
        gateway.send(UNANSWERED, READINGS[-1:], len(READINGS))
        gateway.wait_for_readings(4 * len(READINGS) + 1)
        print(f"| An upgrade that fails with the store at format {converted} | {version} runs on, with all it had |")

        alarms, history = gateway.alarms(), gateway.history()
        calls_before = lines(folder / "calls.jsonl")
        upgrade(installer, new, gateway, dies=False)
        assert gateway.version() != version
        assert gateway.alarms() == alarms, (alarms, gateway.alarms())
        output.start()
        with watching([gateway.command], output, folder):
            ids = {event["id"] for event in history["events"]}
            wait_for(lambda: ids <= {event["id"] for event in seen.records("event")}, "the unsent events")
            gateway.send(ACKNOWLEDGED, READINGS[-1:], len(READINGS))
            gateway.wait_for_readings(4 * len(READINGS) + 2)
            [last] = gateway.records("test-alarm", ACKNOWLEDGED)
            owed = {last["id"], *(state[-1] for (name, _), state in alarms.items() if name == UNSENT)}
            wait_for(lambda: owed <= {call["id"] for call in lines(folder / "calls.jsonl")}, "the calls still owed")
        new_calls = [call for call in lines(folder / "calls.jsonl")[len(calls_before) :] if call["id"] != last["id"]]
        assert {call["transformer"] for call in new_calls} == {UNSENT}, new_calls
        assert_kept(history | {"events": [*history["events"], last]}, gateway.history())
        assert alarms.items() <= gateway.alarms().items()
        counts = ", ".join(f"{len(records)} {kind}" for kind, records in history.items())
        unsent = sum(event["transformer"] == UNSENT for event in history["events"])
        print(f"| {version} to {gateway.version()} | {len(alarms)} alarms as they were; {counts} kept |")
        print(f"| Events that the broker had not taken | All {unsent} delivered; no other call was made or repeated |")

        go_back(old, gateway)
        assert (gateway.version(), gateway.alarms(), gateway.history()) == (version, alarms, history)
        gateway.records("ack", UNSENT, "gassing")
        gateway.records("shelve", SHELVED, "gassing", "--end")
        alarms = gateway.alarms()
        upgrade(installer, new, gateway, dies=False)
        assert gateway.alarms() == alarms, (alarms, gateway.alarms())
        print("| Going back by hand, and upgrading again | The alarms are as they were before each step |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("earlier", type=Path, help="a folder with the source of the earlier release")
    earlier = parser.parse_args().earlier.resolve()
    os.environ.pop("PYTHONPATH", None)  # or an installed release might import this tree
    print("| What | Outcome |\n|---|---|")
    with scratch() as folder, running_broker(persistent=True) as output, running_broker() as monitors:
        check(earlier, folder, output, monitors)


if __name__ == "__main__":
    main()
