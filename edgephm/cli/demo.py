"""`edgephm demo`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from edgephm.cli.options import Format, FormatOption
from edgephm.cli.printing import tell
from edgephm.times import spoken

if TYPE_CHECKING:
    from edgephm_sim.demo.paths import DemoPaths

_STARTING = """\
Starting a broker, the daemon and two simulated monitors.
The first time, the daemon compiles its kernels: allow half a minute.\
"""
_BEGUN = """
  TX1  is healthy. Its monitor is polled on a serial line (a pseudo-terminal).
  TX2  is about to develop a hot spot, which turns into arcing. Its monitor
       publishes over MQTT, and its last {replayed} go by at a day a second.

  Trends and Duval figures: {page}
"""
_CAUGHT_UP = """
TX2 has reached the present. While this runs, try in another terminal:

  {edgephm} status -c {config}
  {edgephm} ack TX2 -c {config}

For a whole fleet in one place, end this and run: make demo ARGS=--fleet
(or, with the `hub` extra, `edgephm demo --fleet`).

Ctrl-C ends the demo and removes all that it made.
"""
_FLEET_STARTING = """\
Starting a broker, the hub and three gateways, and simulating {count} transformers that have only laboratory samples.
The first time, the kernels are compiled: allow a minute.\
"""
_FLEET_READY = """
  The hub:   {page}
  Name:      {name}
  Password:  {password}

All the data is simulated, and the login lasts only as long as this demo. Open the worst transformer and acknowledge its
alarm, then see that on its gateway's own page:

{gateways}

Or upload the last month's samples: {upload}

Ctrl-C ends the demo and removes all that it made.\
"""


def demo(
    duration: Annotated[
        str | None, typer.Option(metavar="TIME", help="End after this long, such as 30 (seconds) or 5m.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, metavar="N", help="The web page's port; by default, a free one.")
    ] = None,
    fleet: Annotated[
        bool, typer.Option("--fleet", help="Show the hub instead, with three gateways and a laboratory fleet.")
    ] = False,
    output: FormatOption = Format.TABLE,
) -> None:
    """Watch the real daemon catch a simulated fault. It needs no broker or monitor, and stays on loopback."""
    import asyncio
    import tempfile

    from edgephm_sim.demo.monitors import REPLAYED
    from edgephm_sim.demo.paths import DemoPaths
    from edgephm_sim.demo.station import DemoOutput, StationDemo

    from edgephm.cli.watch import printers, seconds

    lasting = None if duration is None else seconds("--duration", duration)
    with tempfile.TemporaryDirectory(prefix="edgephm-demo-") as folder:
        paths = DemoPaths.find(Path(folder), port)
        if fleet:
            _run_fleet(paths, lasting)
            return
        begun = _BEGUN.format(replayed=spoken(REPLAYED), page=paths.page)
        caught_up = _CAUGHT_UP.format(edgephm=_command(), config=shlex.quote(str(paths.config)))
        tell(_STARTING)
        with printers(output, f"Simulated data.  {paths.page}  Ctrl-C to end.") as (show, draw):
            demo_output = DemoOutput(show, draw, lambda: tell(begun), lambda: tell(caught_up))
            asyncio.run(StationDemo(paths, demo_output).run(lasting))


def _run_fleet(paths: "DemoPaths", lasting: float | None) -> None:
    import asyncio

    from edgephm.cli.hub.options import require_extra

    require_extra()
    from edgephm_sim.demo.fleet import USER, FleetDemo
    from edgephm_sim.demo.utility import SAMPLED_UNITS

    show = FleetDemo(paths)
    gateways = "\n".join(f"  {name:10} {page}" for name, page in show.gateway_pages.items())
    ready = _FLEET_READY.format(
        page=paths.page, name=USER, password=show.password, gateways=gateways, upload=show.upload
    )
    tell(_FLEET_STARTING.format(count=SAMPLED_UNITS))
    asyncio.run(show.run(lasting, lambda: print(ready, flush=True)))


def _command() -> str:
    """How this user can run edgephm: after `make demo` it is not on the PATH."""
    import shutil

    return "edgephm" if shutil.which("edgephm") else shlex.quote(str(Path(sys.executable).with_name("edgephm")))
