"""Sessions as rows, so that any worker can go on with them. These functions use the database."""

from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils import timezone

from connectors.failures import Failure
from connectors.kinds.mcp.session import Session
from connectors.lib import config_cache, process
from connectors.lib.config_cache import Snapshot
from connectors.lib.database import write_transaction
from connectors.models import ServerSession, SessionEnd
from connectors.vault import store

LEASE = timedelta(seconds=12)  # A worker that has not renewed it for this long is taken for dead.
IN_USE = ~Q(opening="", worker="")


def expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.STUDIO_SESSION_IDLE_SECONDS)


def exist_for(_: Snapshot, connector_id: UUID) -> bool:
    """For `Snapshot.get`, so that calls to a stateless server need not look for a session."""
    over_http = ServerSession.objects.filter(worker_until=None)
    return over_http.filter(connector=connector_id).exists()


def load(row_id: str) -> tuple[ServerSession | None, Session | None]:
    with write_transaction():  # So that the row and its secret belong together.
        row = _locked(pk=row_id).first()
        return row, _session_of(row) if row else None


def save(new: ServerSession, values: dict[str, str], *, instead_of: str) -> int | None:
    """Store a session if its row still has the opening `instead_of`, and return its generation.

    Two workers can each open a conversation's first session. Only one of them gets to store it.
    """
    with write_transaction():
        is_first = not exist_for(config_cache.current(), new.connector_id)
        ServerSession.objects.bulk_create([new], ignore_conflicts=True)
        row = _locked(pk=new.pk).get()
        if row.opening not in (instead_of, new.opening) or row.worker != new.worker:
            return None
        new.generation = row.generation + 1
        new.worker_until = row.worker_until
        new.save(force_update=True)
        if not new.worker:  # A stream is of no use to another process.
            store.put(new.secret_name, values, local=True)
        if is_first and not new.worker:
            config_cache.advance()
        return new.generation


def end(row_id: str, why: SessionEnd, **unchanged: Any) -> Session | None:
    """End a session if its row still has these values. Returns what the vault had of it."""
    with write_transaction():
        if (row := _locked(pk=row_id, **unchanged).first()) is None:
            return None
        session = _session_of(row)
        store.put(row.secret_name, {})
        if row.opening:
            row.opening, row.ended_because = "", why
        if why != SessionEnd.FORGOTTEN:  # In that case its worker is about to open another.
            row.worker = ""
        row.save()
        return session


def forget(row_id: str) -> None:
    """For a server that no longer has sessions."""
    with write_transaction():
        for row in _locked(pk=row_id):
            store.put(row.secret_name, {})
            row.delete()


def renew_leases(lease: timedelta = LEASE) -> set[str]:
    """Say that this process is alive. Returns the openings of the rows that are still its own."""
    with write_transaction():
        ours = dict(_locked(worker=process.ID).values_list("pk", "opening"))
        ServerSession.objects.filter(pk__in=ours).update(worker_until=timezone.now() + lease)
    return set(ours.values())


def _locked(**having: Any) -> QuerySet[ServerSession]:
    return ServerSession.objects.filter(**having).select_for_update(no_key=True).order_by("pk")


def _session_of(row: ServerSession) -> Session | None:
    try:
        values = store.get(row.secret_name)
    except Failure:  # The encryption key has changed.
        return None
    return Session.from_stored(values, row.opening, row.generation) if values else None
