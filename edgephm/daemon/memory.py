"""Keeps a process that runs for years no larger than it needs to be."""

import ctypes
import gc
import os
import sys

from edgephm import jit

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from glibc's malloc.h
_LARGE_BLOCK_BYTES = 128 * 1024
_OBJECTS_BETWEEN_COLLECTIONS = 5000
_RESTARTED = "_EDGEPHM_RESTARTED"


def settle_after_warm_up() -> None:
    # Compiling leaves some 100 MiB behind for good. With the kernels now cached, a fresh process is spared that.
    if jit.newly_cached() and not os.environ.pop(_RESTARTED, None):
        os.execve(sys.executable, sys.orig_argv, os.environ | {_RESTARTED: "1"})
    keep_small()


def keep_small() -> None:
    gc.freeze()  # or each full collection would pause for all of Numba's objects
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    # By default glibc keeps what each thread once needed, such as ten years of readings for one page.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK_BYTES)
        mallopt(_M_ARENA_MAX, 1)
