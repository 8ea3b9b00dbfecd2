"""Simulated Modbus monitors, byte by byte, since the faults that matter lie below any library's interface.

Nothing here uses pymodbus or the daemon's decoding, so that the two ends cannot share a mistake.
"""

from edgephm_sim.modbus.line import SimulatedLine
from edgephm_sim.modbus.monitor import SimulatedMonitor
from edgephm_sim.modbus.responder import LineFaults

__all__ = ["LineFaults", "SimulatedLine", "SimulatedMonitor"]
