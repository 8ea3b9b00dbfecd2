"""A read-only Modbus TCP server for the station RTU."""

from edgephm.outputs.scada.server import ScadaServer

__all__ = ["ScadaServer"]
