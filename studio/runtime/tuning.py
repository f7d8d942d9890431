"""What Studio asks of the operating system."""

import ctypes
import gc
import os
import resource
from contextlib import suppress


def allow_many_connections() -> None:
    """Each waiting caller is an open file, and the usual soft limit is 1,024."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = 10_240 if most == resource.RLIM_INFINITY else most  # macOS refuses more.
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, most))


def let_threads_finish_their_turns() -> None:
    """Threads share one interpreter lock, so one that is woken gains nothing by cutting in.

    Left alone, they handle calls in larger groups. Threads started after this inherit it.
    """
    with suppress(AttributeError, OSError):  # Only Linux has this, and a container may forbid it.
        if os.sched_getscheduler(0) == os.SCHED_OTHER:
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def collect_garbage_less_often() -> None:
    """A full collection walks every waiting caller's objects, and stops all calls meanwhile."""
    gc.set_threshold(10_000)


def give_large_blocks_back() -> None:
    """glibc would otherwise keep each thread's freed blocks of up to 32 MB."""
    trim_threshold, mmap_threshold = -1, -3  # From malloc.h.
    with suppress(AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(mmap_threshold, 4 * 2**20)
        mallopt(trim_threshold, 8 * 2**20)
