"""Opens a serial port, and keeps other programs off it as far as Linux allows."""

import contextlib
import errno
import fcntl
import os
import termios
from pathlib import Path

import serial
from serial.rs485 import RS485Settings

from edgephm.sources.modbus.failures import PortError
from edgephm.sources.modbus.monitor import ModbusMonitor

_PARITIES = {"none": serial.PARITY_NONE, "even": serial.PARITY_EVEN, "odd": serial.PARITY_ODD}
_HINTS = {
    errno.EACCES: "permission denied; the user must be in the port's group, usually dialout",
    errno.EAGAIN: "another program has it open",
    errno.EBUSY: "another program has it open",
    errno.ENOENT: "there is no such device",
    errno.EINVAL: "it does not support this baud, parity or number of bits",
}


def is_pseudo_terminal(path: str) -> bool:
    return os.path.realpath(path).startswith("/dev/pts/")


class SerialPort:
    def __init__(self, monitor: ModbusMonitor) -> None:
        self._serial = _open(monitor)
        try:
            _set_direction(self._serial, monitor)
            self._settings = termios.tcgetattr(self._serial)
            # pyserial's lock binds only programs that ask for it; this binds all but root's. On a pseudo-terminal it
            # outlasts a crash, and would then shut out the daemon itself.
            if os.geteuid() == 0 or not is_pseudo_terminal(monitor.endpoint.place):
                fcntl.ioctl(self._serial, termios.TIOCEXCL)
        except (termios.error, OSError):
            self._serial.close()
            raise PortError("the serial port has gone") from None

    def fileno(self) -> int:
        return self._serial.fileno()

    @property
    def was_altered(self) -> bool:
        """Whether its speed or the like has changed, as it does when another program opens it."""
        try:
            return termios.tcgetattr(self._serial) != self._settings
        except termios.error:
            return False

    def close(self) -> None:
        with contextlib.suppress(OSError):
            fcntl.ioctl(self._serial, termios.TIOCNXCL)
        self._serial.close()


def _open(monitor: ModbusMonitor) -> serial.Serial:
    path, profile = monitor.endpoint.place, monitor.profile
    data_bits, parity = profile.data_bits, _PARITIES[profile.parity]
    if is_pseudo_terminal(path):  # it carries whole bytes, and refuses any other setting
        data_bits, parity = serial.EIGHTBITS, serial.PARITY_NONE
    try:
        return serial.Serial(path, profile.baud, data_bits, parity, profile.stop_bits, exclusive=True)
    except (termios.error, ValueError):
        number: int | None = errno.EINVAL
    except OSError as error:
        number = error.errno
    cause = _HINTS.get(number, os.strerror(number)) if number else "it is not a serial port"
    raise PortError(f"cannot open {path}: {cause}", number)


def _set_direction(port: serial.Serial, monitor: ModbusMonitor) -> None:
    if level := monitor.profile.rs485:
        try:
            port.rs485_mode = RS485Settings(rts_level_for_tx=level == "rts-high", rts_level_for_rx=level == "rts-low")
        except ValueError:
            port.close()
            cause = "its driver has no RS-485 mode; remove rs485 if the adapter switches direction by itself"
            raise PortError(f"cannot open {monitor.endpoint.place}: {cause}") from None


def other_users(monitor: ModbusMonitor) -> str:
    """Name the programs that have a monitor's port open, as the end of a sentence. Only root sees other users'."""
    device, names = os.path.realpath(monitor.endpoint.place), []
    for process in Path("/proc").glob("[0-9]*") if monitor.endpoint.is_serial else ():
        with contextlib.suppress(OSError):
            opened = {str(descriptor.readlink()) for descriptor in (process / "fd").iterdir()}
            is_far_end = any(path.endswith("/ptmx") for path in opened)  # of a pseudo-terminal
            if device in opened and int(process.name) != os.getpid() and not is_far_end:
                names.append(f"{(process / 'comm').read_text(errors='replace').strip()} (process {process.name})")
    return f"; the port is also open in {', '.join(names)}" if names else ""
