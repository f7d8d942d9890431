"""The older SSE transport: requests are posted, and all answers come on one long event stream."""

import asyncio
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext
from typing import Any

import httpx2
from mcp.client.sse import sse_client

from connectors import failures
from connectors.egress import bodies
from connectors.failures import Failure
from connectors.mcp import wire
from connectors.mcp.exchange import Exchange, SessionLost
from connectors.mcp.wire import Events, Message, Wire


class SseWire(Wire):
    mode = "legacy"

    def sdk_transport(self, http: httpx2.AsyncClient) -> AbstractAsyncContextManager[Any]:
        def ours(*_: Any, **__: Any) -> Any:
            return nullcontext(http)

        return sse_client(self.target.url, httpx_client_factory=ours, max_sse_event_size=None)

    async def carry(
        self, request: httpx2.Request, message: Message, exchange: Exchange | None
    ) -> httpx2.Response:
        if request.method == "GET":
            return await self._open_stream(request)
        # The SDK posts one message at a time, and stops for good if one fails.
        if exchange:
            self.in_background(self._post(request, exchange))
        else:
            await self._post(request, None)
        return httpx2.Response(202)

    async def _open_stream(self, request: httpx2.Request) -> httpx2.Response:
        def ended() -> None:
            self.on_broken(failures.connection_broke(self.network.host))

        response = await self.network.handle_async_request(request)
        if wire.is_event_stream(response):
            return wire.replacing(
                response, "text/event-stream", stream=Events(response, self, on_end=ended)
            )
        await response.aclose()
        raise failures.for_status(response.status_code, self.target.advice)

    async def _post(self, request: httpx2.Request, exchange: Exchange | None) -> None:
        try:
            async with (
                asyncio.timeout(self.target.timeout),
                aclosing(await self.network.handle_async_request(request)) as response,
            ):
                body = await bodies.read(response)
            if exchange and wire.says_session_is_lost(response, body):
                raise SessionLost
            if not response.is_success:
                raise failures.for_status(response.status_code, self.target.advice)
        except TimeoutError:
            pass  # Whoever waits for the answer has the same limit.
        except Failure as failure:
            (exchange.fail if exchange else self.on_broken)(failure)
