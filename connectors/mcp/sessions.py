"""SDK sessions with servers, and the pool that keeps them open. Used only on the event loop."""

import asyncio
from collections.abc import Hashable
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from uuid import UUID

import httpx2
import mcp_types
from mcp import Client, MCPError

from connectors import failures, text
from connectors.failures import Failure
from connectors.mcp.exchange import Exchange
from connectors.mcp.sse import SseWire
from connectors.mcp.streamable import StreamableWire
from connectors.mcp.wire import Carrier, Wire
from connectors.target import Target
from connectors.vault.masking import Masker

IDLE_SECONDS = 300
STUDIO = mcp_types.Implementation(name="connector-studio", version=version("connector-studio"))
WIRES: dict[str, type[Wire]] = {"http": StreamableWire, "sse": SseWire}


class Session:
    """The SDK's client must be opened and closed by one task, so each session has its own."""

    def __init__(self, target: Target, connection_id: UUID | None) -> None:
        self.target = target
        self.wire = WIRES[target.transport](target, connection_id, self._broken)
        self.usable = True
        self._loop = asyncio.get_running_loop()
        self._opened: asyncio.Future[Client | Failure] = self._loop.create_future()
        self._in_flight = 0
        self._last_used = self._loop.time()
        self._nudge = asyncio.Event()
        self.task = asyncio.create_task(self._live())

    @property
    def masker(self) -> Masker:
        return self.wire.network.masker

    async def send(
        self, request_type: type[mcp_types.Request], params: dict[str, Any], exchange: Exchange
    ) -> dict[str, Any]:
        """Return the server's JSON-RPC response, or raise a `Failure`."""
        self._in_flight += 1
        try:
            client = await asyncio.shield(self._opened)
            if isinstance(client, Failure):
                raise client.unsent()
            await self.wire.network.sign_in()  # Now, while the request is known not to have left.
            with self.wire.ticket(exchange) as meta, exchange.waiting:
                request = request_type.model_validate({"params": {**params, "_meta": meta}})
                await client.session.send_request(request, mcp_types.EmptyResult)
        except MCPError as error:
            exchange.failure = exchange.failure or self._failure(error)
        finally:
            self._in_flight -= 1
            self._last_used = self._loop.time()
            if not self.usable:
                self._nudge.set()
        if exchange.failure and not exchange.answer:
            exchange.failure.unanswered &= exchange.sent
            raise exchange.failure
        return exchange.answer

    def retire(self) -> None:
        """Take no new requests, and close when those under way have ended."""
        self.usable = False
        self._nudge.set()

    def _broken(self, failure: Failure) -> None:
        self.retire()
        if not self._opened.done():
            self._opened.set_result(failure)
            self.task.cancel()

    async def _live(self) -> None:
        http = httpx2.AsyncClient(
            transport=self.wire,
            headers={"User-Agent": STUDIO.name},
            timeout=httpx2.Timeout(None, connect=self.target.connect_timeout),
            trust_env=False,
        )
        transport = self.wire.sdk_transport(http)
        try:
            async with (
                http,
                asyncio.timeout(self.target.timeout) as limit,
                Client(transport, mode=self.wire.mode, client_info=STUDIO, cache=None) as client,
            ):
                limit.reschedule(None)
                self._opened.set_result(client)
                await self._until_unwanted()
                limit.reschedule(self._loop.time() + 2)  # For saying goodbye.
        except Exception as error:
            if not self._opened.done():
                self._opened.set_result(self._failure_to_open(error))
        finally:
            self.usable = False

    async def _until_unwanted(self) -> None:
        while self.usable or self._in_flight:
            self._nudge.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._nudge.wait(), IDLE_SECONDS / 5)
            if not self._in_flight and self._loop.time() - self._last_used > IDLE_SECONDS:
                self.usable = False

    def _failure(self, error: MCPError) -> Failure:
        if isinstance(error.__cause__, Carrier):
            return error.__cause__.failure
        return failures.connection_broke(self.wire.network.host)

    def _failure_to_open(self, error: BaseException) -> Failure:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, Carrier):
            return error.failure
        if isinstance(error, TimeoutError):
            return failures.timeout(self.target.timeout, unanswered=False)
        if isinstance(error, MCPError) and isinstance(error.__cause__, Carrier):
            return error.__cause__.failure
        said = text.excerpt(self.masker.text(str(error)), 300)
        message = "The server did not complete the MCP handshake."
        return Failure("not_mcp", message, f"{message} Check the URL and the transport. ({said})")


_pool: dict[Hashable, Session] = {}


def pooled(target: Target, identity: Hashable, connection_id: UUID | None) -> Session:
    """The open session for this target and identity. Two identities never share one."""
    key = (target, identity, connection_id)
    session = _pool.get(key)
    if session is None or not session.usable:
        session = _pool[key] = Session(target, connection_id)

        def forget(_: object) -> None:
            if _pool.get(key) is session:
                del _pool[key]

        session.task.add_done_callback(forget)
    return session


async def close_all() -> None:
    sessions = list(_pool.values())
    for session in sessions:
        session.retire()
    await asyncio.gather(*(session.task for session in sessions), return_exceptions=True)
