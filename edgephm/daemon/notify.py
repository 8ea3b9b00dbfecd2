"""Tells systemd how the service is doing, as sd_notify(3) describes."""

import logging
import os
import socket

log = logging.getLogger(__name__)


def notify(*lines: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as connection:
        connection.settimeout(1)
        try:
            connection.sendto("\n".join(lines).encode(), f"\0{address[1:]}" if address.startswith("@") else address)
        except OSError as error:
            log.warning("cannot notify systemd: %s", error)


def watchdog_timeout() -> float | None:
    microseconds = os.environ.get("WATCHDOG_USEC", "")
    return int(microseconds) / 1e6 or None if microseconds.isdecimal() else None
