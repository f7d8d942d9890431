"""Conversations' sessions with MCP servers: which worker a call needs, and when a session ends."""

import threading
from collections import defaultdict
from collections.abc import Callable, Coroutine
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db.models import Count, Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from approvals.models import Approval
from connectors import catalog, kinds
from connectors.failures import Failure
from connectors.kinds.invocation import SessionOwner
from connectors.kinds.mcp import keeper, stored
from connectors.kinds.mcp.session import Session
from connectors.lib import config_cache, loop, process, sql
from connectors.lib.config_cache import Snapshot
from connectors.lib.database import write_transaction
from connectors.models import ServerSession, SessionEnd, Version
from connectors.targets.target import Target
from studio.calls import conversations
from studio.calls.models import Call

KEEP_ALIVE_SECONDS = 60
KEPT_AFTER_ENDING = timedelta(days=7)
_sweeping = threading.Lock()


def attach(snapshot: Snapshot, wanted: list[tuple[SessionOwner, Version]]) -> None:
    """Give each its row, if it has one. Must be inside the transaction that claims the calls."""
    by_id: dict[str, list[tuple[SessionOwner, Version]]] = defaultdict(list)
    for owner, version in wanted:
        if _may_have_session(snapshot, version):
            by_id[ServerSession.id_for(owner.conversation_id, version.address)].append(
                (owner, version)
            )
    if not by_id:
        return
    expiry = stored.expiry()
    # A stream's row is made now, so that two workers cannot each open one.
    streamed = [
        ServerSession(
            id=pk,
            conversation_id=owner.conversation_id,
            agent_id=owner.agent_id,
            connector_id=version.connector_id,
            version_id=version.pk,
            expires_at=expiry,
        )
        for pk, [(owner, version), *_] in sorted(by_id.items())
        if version.transport == Version.Transport.SSE
    ]
    ServerSession.objects.bulk_create(streamed, ignore_conflicts=True)
    found = sql.select(ServerSession, "id", by_id, lock="wait")
    for row in found:
        row.expires_at = expiry
        for owner, version in by_id[row.pk]:
            owner.session_row = row
            if version.transport == Version.Transport.SSE:
                _take_unless_held(row)
    sql.save(found, "expires_at")


def other_worker(owner: SessionOwner) -> str:
    """The worker that has this conversation's stream, if that is not this one."""
    row = owner.session_row
    return row.worker if row and row.worker != process.ID else ""


def _may_have_session(snapshot: Snapshot, version: Version) -> bool:
    if not kinds.of(version).has_sessions:
        return False
    is_sse = version.transport == Version.Transport.SSE
    return is_sse or snapshot.get(stored.exist_for, version.connector_id)


def _take_unless_held(row: ServerSession) -> None:
    now = timezone.now()
    # Without Redis there is one process, so any other is an earlier start of this one.
    is_held = row.worker and settings.REDIS_URL and row.worker_until and row.worker_until > now
    if is_held and row.worker != process.ID:
        return
    if row.worker != process.ID and row.opening:
        row.opening, row.ended_because = "", SessionEnd.STREAM
    row.worker, row.worker_until = process.ID, now + stored.LEASE
    sql.save([row], "worker", "worker_until", "opening", "ended_because")


def sweep() -> None:
    """Keep the sessions that calls are waiting for, and end those that are idle or too many."""
    in_use = ServerSession.objects.filter(stored.IN_USE)
    # A long sweep must not be joined by the next ones until no thread is left for calls.
    if in_use.exists() and _sweeping.acquire(blocking=False):
        try:
            _sweep(in_use)
        finally:
            _sweeping.release()


def _sweep(in_use: QuerySet[ServerSession]) -> None:
    # Read before the open calls. A call that is claimed after this changes its row's expiry.
    expired = list(in_use.filter(expires_at__lte=timezone.now()))
    closed = list(
        in_use.filter(Exists(conversations.closed().filter(pk=OuterRef("conversation_id"))))
    )
    crowded = _crowded(in_use)
    needed = _needed()

    def idle(candidates: list[ServerSession]) -> list[ServerSession]:
        return [row for row in candidates if (row.conversation_id, row.connector_id) not in needed]

    ending = dict.fromkeys(idle(expired), SessionEnd.IDLE)
    ending |= dict.fromkeys(idle(closed), SessionEnd.CLOSED)
    for oldest_first in crowded:
        staying = [row for row in oldest_first if row not in ending]
        excess = max(0, len(staying) - settings.STUDIO_MAX_SESSIONS)
        ending |= dict.fromkeys(idle(staying)[:excess], SessionEnd.OVER_LIMIT)
    silent = in_use.filter(
        conversation_id__in={conversation_id for conversation_id, _ in needed},
        expires_at__lt=_expiry_of_the_silent(),
    )
    for row in silent:
        if (row.conversation_id, row.connector_id) in needed:
            _keep_alive(row)
    for row, why in ending.items():
        _end(row, why)


def forget_old() -> None:
    old = ServerSession.objects.filter(expires_at__lt=timezone.now() - KEPT_AFTER_ENDING)
    with write_transaction():
        old.exclude(stored.IN_USE).delete()


def _crowded(in_use: QuerySet[ServerSession]) -> list[list[ServerSession]]:
    """The sessions of each agent that has too many with one connector."""
    counts = in_use.values("agent_id", "connector").annotate(count=Count("pk"))
    return [
        list(in_use.filter(agent_id=agent_id, connector=connector_id).order_by("expires_at"))
        for agent_id, connector_id in counts.filter(
            count__gt=settings.STUDIO_MAX_SESSIONS
        ).values_list("agent_id", "connector")
    ]


def _needed() -> set[tuple[Any, Any]]:
    """The conversation and the connector of each open call."""
    # In this order, in which an allowed call moves. Each condition has an index of its own.
    waiting, under_way = Q(approval__in=Approval.objects.waiting()), Q(overdue_at__isnull=False)
    return {
        pair
        for condition in (waiting, under_way)
        for pair in Call.objects.filter(condition).values_list(
            "conversation_id", "version__connector"
        )
    }


def _expiry_of_the_silent() -> datetime:
    seconds = min(KEEP_ALIVE_SECONDS, settings.STUDIO_SESSION_IDLE_SECONDS / 2)
    return stored.expiry() - timedelta(seconds=seconds)


def _end(row: ServerSession, why: SessionEnd) -> None:
    # The worker that has a stream sees from the row that it should close it.
    if session := stored.end(row.pk, why, expires_at=row.expires_at):
        _tell_server(keeper.say_goodbye, row, session)


def _keep_alive(row: ServerSession) -> None:
    unchanged = ServerSession.objects.filter(pk=row.pk, expires_at=row.expires_at)
    with write_transaction():
        is_our_turn = unchanged.update(expires_at=stored.expiry())
    if is_our_turn and (session := stored.load(row.pk)[1]):
        _tell_server(keeper.keep_alive, row, session)


def _tell_server(
    message: Callable[[Target, UUID | None, Session], Coroutine[Any, Any, None]],
    row: ServerSession,
    session: Session,
) -> None:
    snapshot = config_cache.current()
    pinned = snapshot.get(catalog.pinned, row.version_id)
    if pinned and pinned.connector.enabled:
        with suppress(Failure):  # It has no credential now, or the policy blocks it.
            target = snapshot.get(catalog.target, row.version_id)
            loop.spawn(message(target, row.connection_id, session), must_finish=True)
