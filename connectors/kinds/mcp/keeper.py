"""Getting a call into its conversation's session with a server. Used only on the event loop."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from typing import TypeVar
from uuid import UUID
from weakref import WeakValueDictionary

from django.db import DatabaseError, InterfaceError

from connectors.failures import Failure
from connectors.kinds.invocation import SessionOwner
from connectors.kinds.mcp import stored, streams
from connectors.kinds.mcp.client import Client, as_a_courtesy, in_background
from connectors.kinds.mcp.messages import Request
from connectors.kinds.mcp.session import Session
from connectors.kinds.mcp.sse import SseClient
from connectors.kinds.mcp.streamable import StreamableClient
from connectors.lib import loop, process
from connectors.models import ServerSession, SessionEnd
from connectors.targets import pool
from connectors.targets.target import Target
from connectors.targets.transport import SignedTransport

T = TypeVar("T")
logger = logging.getLogger(__name__)

CLIENTS: dict[str, type[Client]] = {"http": StreamableClient, "sse": SseClient}
STATELESS_SECONDS = 300  # After this, a server is asked again which revision it speaks.
MOST_REMEMBERED = 10_000

_stateless: dict[str, tuple[str, float]] = {}  # By address: the revision, and until when.
_remembered: OrderedDict[str, Session] = OrderedDict()  # Spares reading the vault for each call.
_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()


class Keeper:
    """Finds, opens and stores the session for one call."""

    def __init__(self, target: Target, network: SignedTransport, owner: SessionOwner) -> None:
        self.target, self.network, self.owner = target, network, owner
        self.note = ""  # For the trace.
        self._is_sse = target.transport == "sse"
        self._session: Session | None = None
        self._ending = ""  # Of a session that ended during this call.

    async def client(self) -> Client:
        """Raises a `Failure`, after which the call itself is known not to have been sent."""
        if self._session and self._session.stream and self._session.stream.failure:
            self._session, self._ending = None, SessionEnd.STREAM
        if self._session is None:
            try:
                session = self._recall(self.owner.session_row) or await self._load_or_open()
            except Failure as failure:
                raise failure.unsent() from None
            if why := self._ending or self._earlier_ending(session):
                self.note = (
                    f"This call went to a new session with the server. {SessionEnd(why).label}"
                )
            self._session = session
        return self._client_in(self._session)

    async def drop(self) -> None:
        """The server refuses the session, so the next request needs another."""
        session, self._session = self._session, None
        _stateless.pop(self.target.address, None)
        if session and session.opening:
            self._ending = SessionEnd.FORGOTTEN
            _remembered.pop(self._row_id, None)
            if session.stream:
                session.stream.close()
            end = partial(stored.end, self._row_id, SessionEnd.FORGOTTEN, opening=session.opening)
            with suppress(Failure):
                await _in_database(end)

    async def try_another_session(self) -> None:
        """Raises a `Failure` if the server will not open one."""
        client = self._client_in(Session())
        try:
            await client.open()
        finally:
            in_background(client.close())

    async def keep_cookies(self) -> None:
        """Before the call's outcome is stored, so that the conversation's next call has them."""
        session = self._session
        if session and session.has_new_cookies and not self._is_sse:
            with suppress(Failure):  # The answer is worth more than its cookies.
                async with self._lock:
                    await self._store(session, instead_of=session.opening)

    def _recall(self, row: ServerSession | None) -> Session | None:
        """The row's session, if it can be had without the database."""
        if row is None:
            revision, until = _stateless.get(self.target.address, ("", 0))
            return Session(revision) if time.monotonic() < until else None
        session = streams.find(row.pk) if self._is_sse else _remembered.get(row.pk)
        if session and session.opening == row.opening and session.generation == row.generation:
            return session if self._has_same_sign_in(row) else None
        return None

    async def _load_or_open(self) -> Session:
        async with self._lock:
            # Most likely it is the conversation's first call. If not, storing will show that.
            is_first = not (self.owner.session_row or self._ending or self._is_sse)
            is_first = is_first and self._row_id not in _remembered
            if is_first and (session := self._recall(None) or await self._open(None)):
                return session
            while True:
                row, found = await _in_database(partial(stored.load, self._row_id))
                if self._is_sse and (row is None or row.worker != process.ID):
                    raise Failure("interrupted", "The worker had lost the session. Try again.")
                if session := self._recall(row):
                    return session
                if row and found and self._has_same_sign_in(row):
                    return _remember(row.pk, found)
                if session := await self._open(row):
                    if found:
                        in_background(self._client_in(found).close())
                    return session

    async def _open(self, row: ServerSession | None) -> Session | None:
        """None if another worker was quicker."""
        if self._is_sse:
            streams.start_tending()
        client, is_stored = self._client_in(session := Session()), False
        try:
            await client.open()
            if session.has_state:
                is_stored = await self._store(session, instead_of=row.opening if row else "")
                return session if is_stored else None
        finally:
            if not is_stored:
                in_background(client.close())
        _stateless[self.target.address] = (session.revision, time.monotonic() + STATELESS_SECONDS)
        if row:
            await _in_database(partial(stored.forget, row.pk))
        return session

    async def _store(self, session: Session, *, instead_of: str) -> bool:
        values = session.for_storing()
        row = ServerSession(
            id=self._row_id,
            conversation_id=self.owner.conversation_id,
            agent_id=self.owner.agent_id,
            version_id=self.owner.version_id,
            connector_id=self.target.login.connector_id,
            connection_id=self.network.connection_id,
            binding=self.target.login.binding,
            opening=session.opening,
            worker=process.ID if self._is_sse else "",
            expires_at=stored.expiry(),
        )
        generation = await _in_database(partial(stored.save, row, values, instead_of=instead_of))
        if generation is None:
            return False
        session.generation = generation
        (streams.keep if self._is_sse else _remember)(row.pk, session)
        return True

    def _earlier_ending(self, session: Session) -> str:
        """Why the session that the conversation had before this call is not this one."""
        row = self.owner.session_row
        if row is None or not row.opening:
            return row.ended_because if row else ""
        if row.opening == session.opening:
            return ""
        if not self._has_same_sign_in(row):
            return SessionEnd.SIGN_IN
        return SessionEnd.STREAM if self._is_sse else SessionEnd.LOST

    def _has_same_sign_in(self, row: ServerSession) -> bool:
        same_account = row.connection_id == self.network.connection_id
        return same_account and row.binding == self.target.login.binding

    def _client_in(self, session: Session) -> Client:
        return CLIENTS[self.target.transport](self.target, self.network, session)

    @cached_property
    def _row_id(self) -> str:
        return ServerSession.id_for(self.owner.conversation_id, self.target.address)

    @property
    def _lock(self) -> asyncio.Lock:
        return _locks.setdefault(self._row_id, asyncio.Lock())


async def keep_alive(target: Target, connection_id: UUID | None, session: Session) -> None:
    """Many servers drop a session that has been silent for some minutes."""
    async with pool.borrow(target, connection_id) as network:
        await as_a_courtesy(StreamableClient(target, network, session).ask(Request("ping")))


async def say_goodbye(target: Target, connection_id: UUID | None, session: Session) -> None:
    async with pool.borrow(target, connection_id) as network:
        await as_a_courtesy(StreamableClient(target, network, session).close())


def _remember(row_id: str, session: Session) -> Session:
    _remembered[row_id] = session
    _remembered.move_to_end(row_id)
    if len(_remembered) > MOST_REMEMBERED:
        _remembered.popitem(last=False)
    return session


async def _in_database(work: Callable[[], T]) -> T:
    try:
        return await loop.in_thread(work)
    except (DatabaseError, InterfaceError) as error:
        logger.warning("A server's session could not be read or stored (%s).", type(error).__name__)
        message = "Studio's database did not answer, so the call was not sent. Try again."
        raise Failure("unavailable", message) from None
