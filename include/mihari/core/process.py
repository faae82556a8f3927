"""Tunes the threads and the memory management of a process that does one job and ends."""

import atexit
import ctypes
import gc
import os
import platform
from functools import cache

# From glibc's malloc.h.
_TRIM_THRESHOLD = -1
_MMAP_THRESHOLD = -3
_ARENA_MAX = -8
_MALLOC_OPTIONS = {_TRIM_THRESHOLD: 2**30, _MMAP_THRESHOLD: 2**25, _ARENA_MAX: 1}
# New objects between two collections. At Python's 700, collecting is a quarter of importing.
_COLLECT_EVERY = 100_000


@cache
def tune_process() -> None:
    """Spare the process idle threads, frequent garbage collection, and giving memory back."""
    # Batches and tasks already fill the cores. A numeric library's own threads would only spin.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("JAX_CPU_ENABLE_ASYNC_DISPATCH", "false")
    # So that NumPy can reuse the memory that Arrow frees.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # What is there by now, such as Airflow, stays to the end.
    gc.freeze()
    gc.set_threshold(_COLLECT_EVERY)
    # Python would go through every object of every library several times more as it ends.
    atexit.register(gc.freeze)
    if platform.libc_ver()[0] == "glibc":
        for setting, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(setting, value)
