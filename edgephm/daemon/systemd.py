"""What a service tells systemd: its state, as sd_notify(3) describes, and logs that spare an SD card."""

import contextlib
import logging
import os
import re
import socket
import sys
from dataclasses import dataclass

from edgephm.times import HOUR, MINUTE, spoken

_SYSLOG_PRIORITIES = {logging.CRITICAL: 2, logging.ERROR: 3, logging.WARNING: 4, logging.INFO: 6}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_FIRST_QUIET, _LONGEST_QUIET = MINUTE, 6 * HOUR
_CAUSES_SHOWN = 10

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


@dataclass
class _Repeats:
    until: float
    quiet: float
    shown: set[str]
    held_back: int = 0
    last: logging.LogRecord | None = None


class SummarisingHandler(logging.Handler):
    """Writes each distinct line once, then only how often it came again, at lengthening intervals.

    `extra={"always": True}` exempts a line.
    """

    def __init__(self, journal: bool) -> None:
        super().__init__()
        self._journal = journal
        self._repeats: dict[tuple[str, int, str], _Repeats] = {}
        self.setFormatter(logging.Formatter("%(message)s" if journal else "%(asctime)s %(levelname)s %(message)s"))

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if not getattr(record, "always", False):
            # By convention the first argument is the subject: a transformer, a broker, a bus.
            subject = str(record.args[0]) if isinstance(record.args, tuple) and record.args else ""
            repeats = self._repeats.setdefault(
                (record.pathname, record.lineno, subject), _Repeats(record.created + _FIRST_QUIET, _FIRST_QUIET, set())
            )
            if text in repeats.shown or len(repeats.shown) >= _CAUSES_SHOWN:
                repeats.held_back += 1
                repeats.last = record
                return
            repeats.shown.add(text)
        self._write(record, text, {})

    def summarise(self, now: float) -> None:
        """Call now and then, to report what was held back and forget what has stopped."""
        with self.lock or contextlib.nullcontext():
            for key, repeats in list(self._repeats.items()):
                if repeats.until - repeats.quiet <= now < repeats.until:
                    continue
                if not repeats.last:
                    del self._repeats[key]
                    continue
                count = f"{repeats.held_back} more like this in {spoken(repeats.quiet)}"
                summary: dict[str, object] = {"created": now, "exc_info": None}
                self._write(repeats.last, f"{repeats.last.getMessage()} ({count})", summary)
                quiet = min(2 * repeats.quiet, _LONGEST_QUIET)
                self._repeats[key] = _Repeats(now + quiet, quiet, repeats.shown)

    def _write(self, record: logging.LogRecord, text: str, changes: dict[str, object]) -> None:
        # A payload's text must not be able to forge a line, or drive a terminal.
        plain = logging.makeLogRecord(
            record.__dict__ | changes | {"msg": _CONTROL_CHARACTERS.sub(" ", text), "args": None}
        )
        prefix = f"<{_SYSLOG_PRIORITIES.get(record.levelno, 7)}>" if self._journal else ""
        try:
            print("\n".join(prefix + line for line in self.format(plain).splitlines()), file=sys.stderr, flush=True)
        except OSError:  # a full disk or a closed pipe must not stop an alarm
            return


def start_logging() -> SummarisingHandler:
    handler = SummarisingHandler(journal="JOURNAL_STREAM" in os.environ)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("edgephm").setLevel(logging.INFO)
    return handler
