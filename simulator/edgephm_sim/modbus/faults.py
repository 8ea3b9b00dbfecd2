"""What can be wrong with a simulated line."""

from typing import Annotated

from pydantic import Field

from edgephm.config.modbus import MAX_REGISTERS, Quirk
from edgephm.config.section import Duration, Section

_Chance = Annotated[float, Field(ge=0, le=1)]


class LineFaults(Section):
    """A chance is drawn for each request. Durations are real seconds, however fast a scenario plays."""

    delay: _Chance = 0  # the reply comes `delay_by` late, and the unit's later replies queue behind it
    delay_by: Duration = 3
    echo: _Chance = 0  # the request comes back: whole, in pieces, or joined to the reply
    noise: _Chance = 0  # one to three zero bytes before the reply, after it, or both
    bad_crc: _Chance = 0  # a bit flips; on Modbus TCP, which has no checksum, the gateway reports exception 0B
    silence: _Chance = 0
    exceptions: _Chance = 0  # device failure, or busy
    busy: _Chance = 0
    sentinels: _Chance = 0  # one value in the reply reads "no value"
    unplug: _Chance = 0  # the port or the server vanishes for `unplug_for`
    unplug_for: Duration = 5

    # Standing limits of a device, rather than accidents.
    needs_pause: Duration = 0  # it ignores a request this soon after a reply or a new connection
    max_registers: int = Field(MAX_REGISTERS, ge=1, le=MAX_REGISTERS)
    max_connections: int = Field(16, ge=1, le=256)
    baud: int | None = Field(None, gt=0)  # on a pseudo-terminal, it hears only a master set to this speed
    quirks: list[Quirk] = []  # on Modbus TCP: it swaps the id's bytes, answers as unit 0, or gives a length one short
