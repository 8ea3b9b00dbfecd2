"""Readies a process that runs for years: it loads every kernel, and then keeps no more memory than it needs."""

import ctypes
import gc
import os
import sys

from edgephm import jit
from edgephm.config.settings import Settings
from edgephm.daemon.trackers import diagnoser_for, tracker_for
from edgephm.diagnosis.model import load_model
from edgephm.reading import QUANTITIES, Reading
from edgephm.times import HOUR

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from glibc's malloc.h
_LARGE_BLOCK_BYTES = 128 * 1024
_OBJECTS_BETWEEN_COLLECTIONS = 5000
_RESTARTED = "_EDGEPHM_RESTARTED"


def warm_up() -> None:
    """Put a throwaway transformer through a sudden fault, so that no real reading waits for a kernel."""
    settings, name = Settings(), "warm-up"
    diagnoser = diagnoser_for(settings, name, load_model())
    tracker = tracker_for(settings, name, diagnoser)
    for hour, ppm in enumerate((5.0, 5.0, 5.0, 5000.0, 6000.0)):
        reading = Reading(name, hour * HOUR, (ppm,) * len(QUANTITIES))
        tracker.step([reading])
        tracker.prognosis()
        tracker.assessment()
        diagnoser.diagnose(reading)


def restart_if_compiled() -> None:
    """Compiling leaves some 200 MiB behind for good. With the kernels now cached, a fresh process is spared that."""
    restarted = os.environ.pop(_RESTARTED, None)
    if jit.newly_cached() and not restarted:
        os.execve(sys.executable, sys.orig_argv, os.environ | {_RESTARTED: "1"})


def keep_small() -> None:
    gc.freeze()  # or each full collection would pause for all of Numba's objects
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    libc = ctypes.CDLL(None)
    if hasattr(libc, "malloc_trim"):  # only glibc
        # By default it keeps what each thread once needed, such as ten years of readings for one page.
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.malloc_trim(0)  # what loading the kernels took
