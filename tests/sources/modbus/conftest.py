import contextlib

import pytest
from edgephm_sim.modbus import LineFaults, SimulatedLine

from edgephm.config.inputs import ModbusSettings
from edgephm.sources.modbus.monitor import resolve
from edgephm.sources.modbus.poller import Poller
from tests.support.modbus import Polls, monitor_keys, url_for


@pytest.fixture
def serve(tmp_path):
    """Serves simulated monitors in the given scheme, with the given faults."""
    with contextlib.ExitStack() as stack:
        yield lambda scheme, *monitors, **faults: stack.enter_context(
            SimulatedLine(url_for(scheme, tmp_path), monitors, LineFaults(**faults), seed=1)
        )


@pytest.fixture
def poll(serve):
    """Polls one transformer, T1, or else one for each of `units`, which maps an address N to the keys of TN."""
    started = []

    def start(url, units=(), saved=None, emit=None, **keys):
        named = {f"T{unit}": {"unit": unit, **own} for unit, own in dict(units).items()} or {"T1": {}}
        monitors = {name: ModbusSettings(**monitor_keys(url, **keys) | own) for name, own in named.items()}
        polls = Polls()
        polls.poller = Poller(resolve(monitors), saved or {}, emit or polls.emit)
        started.append(polls.poller)
        polls.poller.start()
        return polls

    yield start
    for poller in started:
        poller.stop()
