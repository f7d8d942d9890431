"""The SSE sessions whose streams this process has. Used only on the event loop."""

import asyncio
from contextlib import suppress
from datetime import timedelta

from django.db import DatabaseError, InterfaceError

from connectors.kinds.mcp import stored
from connectors.kinds.mcp.session import Session
from connectors.lib import loop

RENEW_SECONDS = 3
_sessions: dict[str, Session] = {}  # By the id of the row.
_tending: asyncio.Task[None] | None = None


def find(row_id: str) -> Session | None:
    session = _sessions.get(row_id)
    return session if session and session.stream and session.stream.is_usable else None


def keep(row_id: str, session: Session) -> None:
    _close(row_id)
    _sessions[row_id] = session


def start_tending() -> None:
    global _tending
    if _tending is None:
        _tending = asyncio.create_task(_tend())


async def close_all() -> None:
    """Other workers can then take the conversations over at once."""
    global _tending
    if _tending:
        _tending.cancel()
        _tending = None
        for row_id in list(_sessions):
            _close(row_id)
        with suppress(DatabaseError, InterfaceError):
            await loop.in_thread(stored.renew_leases, timedelta(0))


async def _tend() -> None:
    """Keep other workers sending us these conversations' calls, and close the streams that the
    sweep has ended."""
    while True:
        await asyncio.sleep(RENEW_SECONDS)
        before = _sessions.copy()
        with suppress(DatabaseError, InterfaceError):
            ours = await loop.in_thread(stored.renew_leases)
            for row_id, session in before.items():
                if session.opening not in ours and _sessions.get(row_id) is session:
                    _close(row_id)


def _close(row_id: str) -> None:
    if (session := _sessions.pop(row_id, None)) and session.stream:
        session.stream.close()
