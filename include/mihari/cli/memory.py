"""Keeping freed memory for reuse, in a command that works through many batches."""

import ctypes
import platform

# From glibc's malloc.h.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_SETTINGS = {_TRIM_THRESHOLD: 2**30, _MMAP_THRESHOLD: 2**25, _ARENA_MAX: 1}


def reuse_memory() -> None:
    """By default glibc hands a batch's arrays back, and the next pays a fault for every page."""
    if platform.libc_ver()[0] == "glibc":
        for setting, value in _SETTINGS.items():
            ctypes.CDLL(None).mallopt(setting, value)
