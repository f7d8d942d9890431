"""Writing to the database from many threads."""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any
from weakref import WeakSet

from django.db import DatabaseError, InterfaceError, OperationalError, connection, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.backends.signals import connection_created
from django.dispatch import receiver

LONGEST_OUTAGE_SECONDS = 300
_sqlite_writer = threading.RLock()
_without_jit: WeakSet[Any] = WeakSet()


@receiver(connection_created)
def _switch_jit_off(connection: BaseDatabaseWrapper, **_: Any) -> None:
    """PostgreSQL would spend a second compiling a list's query that runs in 20 ms.

    The signal comes each time that the pool lends a connection, and once for each is enough.
    """
    if connection.vendor == "postgresql" and connection.connection not in _without_jit:
        with connection.cursor() as cursor:
            cursor.execute("SET jit = off")
        _without_jit.add(connection.connection)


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
