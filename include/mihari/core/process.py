"""Tunes the memory management of a process that does one job and ends."""

import ctypes
import gc
import platform

# From glibc's malloc.h.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8
_MALLOC_OPTIONS = {_TRIM_THRESHOLD: 2**30, _MMAP_THRESHOLD: 2**25, _ARENA_MAX: 1}
# New objects between two collections. At Python's 700, collecting is a quarter of importing.
_COLLECT_EVERY = 100_000


def tune_memory() -> None:
    """Collect garbage less often, and make glibc keep freed memory for the next batch."""
    gc.set_threshold(_COLLECT_EVERY)
    if platform.libc_ver()[0] == "glibc":
        for setting, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(setting, value)
