"""The read-only Modbus TCP server for the station RTU: `[scada]`."""

from edgephm.config.section import Section


class ScadaSettings(Section):
    listen: str = "127.0.0.1:5502"
