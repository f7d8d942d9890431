"""Writing to the database from many threads."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction

LONGEST_OUTAGE_SECONDS = 300
_sqlite_writer = threading.RLock()


def turn_to_write() -> AbstractContextManager[object]:
    """SQLite makes a second writer sleep and retry. Threads queue here instead.

    Inside a transaction it has SQLite's own lock already, and must not wait for this one.
    """
    queues = connection.vendor == "sqlite" and not connection.in_atomic_block
    return _sqlite_writer if queues else nullcontext()


@contextmanager
def write_transaction() -> Iterator[None]:
    with turn_to_write(), transaction.atomic():
        yield


def is_outage(error: BaseException | None) -> bool:
    return isinstance(error, OperationalError | InterfaceError)


async def ride_out_outage(write: Callable[[], Awaitable[None]]) -> bool:
    """For a fact that exists only in this process. Says whether it was written in the end."""
    give_up_at = time.monotonic() + LONGEST_OUTAGE_SECONDS
    while time.monotonic() < give_up_at:
        try:
            await write()
        except (DatabaseError, InterfaceError):
            await asyncio.sleep(1)
        else:
            return True
    return False
