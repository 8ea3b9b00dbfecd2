import json
import subprocess

import msgspec

from tests.outputs.records import event
from tests.support.command import EDGEPHM
from tests.support.waiting import wait_for


class Watch:
    """`edgephm watch` in a process of its own, for the length of a `with`."""

    def __init__(self, folder, *arguments):
        self._out, self._err = folder / "watch.out", folder / "watch.err"
        with self._out.open("w") as out, self._err.open("w") as err:
            self.process = subprocess.Popen([*EDGEPHM, "watch", *map(str, arguments)], stdout=out, stderr=err)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.log)

    @property
    def output(self):
        return self._out.read_text()

    @property
    def log(self):
        return self._err.read_text()

    def events(self):
        return [record for record in lines(self._out) if "probe" not in record["id"]]

    def ids(self):
        return [record["id"] for record in self.events()]

    def await_subscription(self, publisher, tag="probe"):
        def heard():
            publish(publisher, event(tag, severity="advisory"))
            return tag in self.output

        wait_for(heard, "watch to subscribe")


def lines(path):
    """The whole JSON lines of a file that may still be growing."""
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def publish(client, record):
    client.publish(f"edgephm/{record.gateway}/{record.transformer}/event", msgspec.json.encode(record))
