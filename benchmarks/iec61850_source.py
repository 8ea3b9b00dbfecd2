"""What a poll of an IEC 61850 monitor costs, with the server's share, beside reading each attribute by itself."""

import contextlib
import time
from collections.abc import Callable, Iterator

from open61850.mms import MmsClient, discover

from benchmarks.row import Row
from edgephm.config.inputs import Iec61850Settings
from edgephm.reading import GASES, LABELS
from edgephm.sources.iec61850.client import Iec61850Client
from edgephm.sources.iec61850.node import read_input
from tests.support.iec61850 import Monitor

POLLS = 20


def milliseconds(poll: Callable[[], object]) -> float:
    poll()
    began = time.process_time()
    for _ in range(POLLS):
        poll()
    return 1000 * (time.process_time() - began) / POLLS


def rows() -> Iterator[Row]:
    monitor = Monitor({"Tank/SIML1": {f"{LABELS[gas]}ppm": "" for gas in GASES}})
    table = Iec61850Settings(host="127.0.0.1", port=monitor.port)
    with contextlib.closing(Iec61850Client(table)) as client, MmsClient.connect(table.host, table.port) as plain:
        references = list(discover(plain).references(fc="MX"))
        ours = milliseconds(lambda: read_input(client, table))
        theirs = milliseconds(lambda: [plain.read(reference) for reference in references])
    monitor.stop()
    yield Row("A poll of nine gases over IEC 61850", "ms of processor", ours, "a read for each", theirs, goal=2)


if __name__ == "__main__":
    for row in rows():
        print(row, flush=True)
