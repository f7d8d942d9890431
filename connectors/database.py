"""Writing to the database from many threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from django.db import InterfaceError, OperationalError, connection, transaction

_sqlite_writer = threading.RLock()


@contextmanager
def write_transaction() -> Iterator[None]:
    """SQLite makes a second writer sleep and retry. Threads queue here instead.

    Inside another transaction it has SQLite's own lock already, and must not wait for this one.
    """
    queues = connection.vendor == "sqlite" and not connection.in_atomic_block
    with _sqlite_writer if queues else nullcontext(), transaction.atomic():
        yield


def is_outage(error: BaseException | None) -> bool:
    return isinstance(error, OperationalError | InterfaceError)
