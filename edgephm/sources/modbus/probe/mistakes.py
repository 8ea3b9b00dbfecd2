"""What to tell the person who is commissioning a monitor."""

from collections.abc import Iterable, Iterator

from edgephm.sources.modbus.monitor import Monitor
from edgephm.sources.modbus.port import Port
from edgephm.sources.modbus.probe.line import line_mistake
from edgephm.sources.modbus.probe.register_map import map_mistakes
from edgephm.sources.modbus.probe.trial import Trial


def explain(port: Port, trial: Trial, bus: Iterable[Monitor]) -> Iterator[str]:
    """Yield remarks on a trial. If it went wrong this makes further reads, with other settings."""
    if any(exchange.echoed and exchange.seconds is not None for exchange in trial.exchanges):
        yield "The adapter echoes each request. edgephm skips the echo, so there is nothing to set."
    if noise := sum(exchange.noise for exchange in trial.exchanges):
        yield f"{noise} stray bytes came with the replies. edgephm skips them, but check the line's bias resistors."
    if trial.failure:
        yield line_mistake(port, trial, trial.failure, {monitor.unit for monitor in bus})
    else:
        yield from map_mistakes(port, trial)
