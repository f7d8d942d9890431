"""The streamable HTTP transport: each request's answer comes back on its own POST."""

from contextlib import AbstractAsyncContextManager, aclosing
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client
from mcp_types import UNSUPPORTED_PROTOCOL_VERSION

from connectors import failures, loop
from connectors.egress import bodies
from connectors.mcp import wire
from connectors.mcp.exchange import Exchange, SessionLost
from connectors.mcp.wire import Events, Message, Wire


class StreamableWire(Wire):
    mode = "auto"

    def sdk_transport(self, http: httpx2.AsyncClient) -> AbstractAsyncContextManager[Any]:
        return streamable_http_client(
            self.target.url,
            http_client=http,
            max_sse_event_size=None,  # The wire has the limit.
            keep_open_on_network_error=True,
        )

    async def carry(
        self, request: httpx2.Request, message: Message, exchange: Exchange | None
    ) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(405)  # We need nothing that a server sends unasked.
        response = await self.network.handle_async_request(request)
        if wire.is_event_stream(response):
            return wire.replacing(
                response, "text/event-stream", stream=Events(response, self, exchange)
            )
        async with aclosing(response):
            if "id" not in message or "method" not in message:  # No answer is expected.
                return httpx2.Response(response.status_code if response.is_success else 400)
            try:
                return await self._whole_answer(response, exchange)
            except failures.Failure:
                if message["method"] != "server/discover":
                    raise
                # Older servers refuse the probe in many ways. The SDK then tries the handshake.
                return httpx2.Response(400)

    async def _whole_answer(
        self, response: httpx2.Response, exchange: Exchange | None
    ) -> httpx2.Response:
        status = response.status_code
        if status in (401, 403, 429) or status >= 500 or 300 <= status < 400:
            raise failures.for_status(status, self.target.advice)
        body = await bodies.read(response)
        in_session = "mcp-session-id" in response.request.headers
        answer = await loop.sized(len(body), wire.parse, body)
        if exchange and status >= 400:
            error = answer.get("error")
            changed_era = (
                isinstance(error, dict) and error.get("code") == UNSUPPORTED_PROTOCOL_VERSION
            )
            if changed_era or (in_session and wire.says_session_is_lost(response, body)):
                raise SessionLost
            # Not proof enough to send this request again, but the next gets a new session.
            self.on_broken(failures.not_mcp(status))
        is_answer = "result" in answer or isinstance(answer.get("error"), dict)
        if not is_answer or answer.get("jsonrpc") != "2.0":
            failure = failures.not_mcp(status)
            failure.unanswered = response.is_success
            raise failure
        if exchange:
            response.status_code = 200
        content = wire.keep_answer(exchange, answer, len(body)) if exchange else bytes(body)
        return wire.replacing(response, "application/json", content=content)
