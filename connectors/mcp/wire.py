"""What sits between the MCP SDK and the network.

The SDK speaks the protocol. But it rewrites numbers, refuses half a surrogate pair, rejects a
whole listing for one bad tool, reads bodies of any size and hides HTTP statuses. So arguments
and answers pass around it: the SDK sends a ticket, the wire swaps in the exact arguments, keeps
the exact answer on the `Exchange`, and gives the SDK an empty one.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import httpx2
from django.conf import settings

from connectors import failures, jsontext
from connectors.egress.transport import GuardedTransport
from connectors.failures import Failure
from connectors.target import Target

TICKET = "studio/ticket"
TOO_LARGE = "studio/too-large"
# Valid for tools/list and tools/call, in both eras.
EMPTY = {"resultType": "complete", "content": [], "tools": [], "ttlMs": 0, "cacheScope": "private"}


@dataclass
class Exchange:
    """One request, and what became of it."""

    arguments_json: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    sent: bool = False
    request_id: int | None = None
    answer: dict[str, Any] = field(default_factory=dict)  # The whole JSON-RPC response.


class SessionLost(Failure):
    """The server has forgotten the session, so it did not run the request."""

    def __init__(self) -> None:
        super().__init__("server_error", "The server keeps dropping its sessions.")


class Carrier(httpx2.RequestError):
    """Brings a `Failure` through the SDK, which fails one request for an error of this type."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.code)
        self.failure = failure


class Wire(httpx2.AsyncBaseTransport):
    def __init__(self, target: Target) -> None:
        self.target = target
        self.network = GuardedTransport(
            target.url, target.rules, needs_privacy=target.needs_privacy
        )
        self._by_ticket: dict[int, Exchange] = {}
        self._by_request_id: dict[int | None, Exchange] = {}
        self._notices: set[asyncio.Task[None]] = set()

    @contextmanager
    def ticket(self, exchange: Exchange) -> Iterator[dict[str, Any]]:
        """The `_meta` with which the SDK must send the exchange's request."""
        self._by_ticket[id(exchange)] = exchange
        try:
            yield {TICKET: id(exchange)}
        finally:
            del self._by_ticket[id(exchange)]
            self._by_request_id.pop(exchange.request_id, None)

    async def aclose(self) -> None:
        await asyncio.gather(*self._notices)
        await self.network.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        try:
            return await self._handle(request)
        except Failure as failure:
            raise Carrier(failure) from None

    async def _handle(self, request: httpx2.Request) -> httpx2.Response:
        if request.method == "GET" and "last-event-id" not in request.headers:
            return httpx2.Response(405)  # We need nothing that a server sends unasked.
        message = jsontext.loads(request.content) if request.method == "POST" else {}
        method = message.get("method")
        if (
            request.method == "POST"
            and "id" not in message
            and method != "notifications/initialized"
        ):
            self._notify(request)
            return httpx2.Response(202)

        exchange = None
        if ticket := message.get("params", {}).get("_meta", {}).pop(TICKET, None):
            if (exchange := self._by_ticket.get(ticket)) is None:
                raise failures.timeout(self.target.timeout, unanswered=False)  # Given up on.
            request = self._with_arguments(request, message, exchange)
            exchange.request_id, exchange.sent = message["id"], True
            self._by_request_id[exchange.request_id] = exchange

        response = await self.network.handle_async_request(request)
        kind = response.headers.get("content-type", "").lower()
        if response.is_success and kind.startswith("text/event-stream"):
            return _replacing(response, "text/event-stream", stream=Events(response, self))
        async with aclosing(response):
            return await self._whole_answer(response, message, exchange)

    def _with_arguments(
        self, request: httpx2.Request, message: dict[str, Any], exchange: Exchange
    ) -> httpx2.Request:
        if not message["params"]["_meta"]:
            del message["params"]["_meta"]
        if exchange.arguments_json is not None:
            message["params"]["arguments"] = jsontext.Raw(exchange.arguments_json)
        del request.headers["content-length"]
        request.headers.update(exchange.headers)
        return httpx2.Request(
            "POST",
            request.url,
            headers=request.headers,
            content=jsontext.dumps(message).encode(),
            extensions=request.extensions,
        )

    def _notify(self, request: httpx2.Request) -> None:
        """Send in the background: the SDK holds back every request while a notice is under way."""

        async def send() -> None:
            with suppress(Failure, TimeoutError):
                async with asyncio.timeout(2):
                    await (await self.network.handle_async_request(request)).aclose()

        task = asyncio.create_task(send())
        self._notices.add(task)
        task.add_done_callback(self._notices.discard)

    async def _whole_answer(
        self, response: httpx2.Response, asked: dict[str, Any], exchange: Exchange | None
    ) -> httpx2.Response:
        status = response.status_code
        # Older servers refuse the probe in many ways. The SDK then tries the handshake.
        is_probe = asked.get("method") == "server/discover"
        if "id" not in asked or "method" not in asked:
            return httpx2.Response(status if status < 300 else 400)
        if status in (401, 403, 429) or status >= 500 or 300 <= status < 400:
            if is_probe:
                return httpx2.Response(400)
            raise failures.for_status(status, self.target.sign_in_hint)

        body = await self._read(response)
        answer = _message(body)
        if exchange and _session_is_lost(response, body):
            raise SessionLost
        if "result" not in answer and not isinstance(answer.get("error"), dict):
            answer = {}
        if answer.get("jsonrpc") != "2.0":
            if is_probe:
                return httpx2.Response(400)
            failure = failures.not_mcp(status)
            failure.unanswered = response.is_success
            raise failure
        if exchange:
            exchange.answer, response.status_code = answer, 200
            return _replacing(response, "application/json", content=_empty_answer(exchange))
        return _replacing(response, "application/json", content=bytes(body))

    async def _read(self, response: httpx2.Response) -> bytearray:
        body = bytearray()
        try:
            async with aclosing(response.aiter_bytes()) as chunks:
                async for chunk in chunks:
                    body += chunk
                    if len(body) > settings.STUDIO_MAX_RESULT_BYTES:
                        raise failures.result_too_large()
        except httpx2.RequestError:
            raise failures.connection_broke(self.network.host) from None
        return body

    def for_sdk(self, data: str) -> str:
        """What the SDK should see of one event."""
        message = _message(data)
        if "id" not in message:
            return ""  # Logs and other notices, which it would fail the request for misreading.
        if "method" not in message and isinstance(message["id"], int | str):
            number = str(message["id"])
            if exchange := self._by_request_id.get(int(number) if number.isdecimal() else -1):
                exchange.answer = message
                return _empty_answer(exchange)
        return jsontext.dumps(message)


class Events(httpx2.AsyncByteStream):
    """A server's event stream, with each event passed through the wire."""

    def __init__(self, response: httpx2.Response, wire: Wire) -> None:
        self.response, self.wire = response, wire

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for event in httpx2.EventSource(self.response, settings.STUDIO_MAX_RESULT_BYTES):
                if event.event == "message":
                    retry = "" if event.retry is None else f"retry: {event.retry}\n"
                    data = self.wire.for_sdk(event.data)
                    yield f"id: {event.id}\n{retry}data: {data}\n\n".encode()
        except httpx2.SSEError:
            raise httpx2.SSEError(TOO_LARGE) from None

    async def aclose(self) -> None:
        await self.response.aclose()


def _message(data: str | bytearray) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(message := jsontext.loads(data), dict):
            return message
    return {}


def _empty_answer(exchange: Exchange) -> str:
    return jsontext.dumps({"jsonrpc": "2.0", "id": exchange.request_id, "result": EMPTY})


def _replacing(response: httpx2.Response, kind: str, **body: Any) -> httpx2.Response:
    kept = [
        (name, value)
        for name, value in response.headers.raw
        if name.lower() in (b"mcp-session-id", b"set-cookie")
    ]
    headers = [(b"content-type", kind.encode()), *kept]
    return httpx2.Response(response.status_code, headers=headers, **body)


def _session_is_lost(response: httpx2.Response, body: bytearray) -> bool:
    if response.status_code == 404:
        return "mcp-session-id" in response.request.headers
    # Many servers say 400 instead, as does one that now speaks the other era. A complaint about
    # the arguments (-32602) can name a session too.
    said = body[:1000].lower()
    return (
        response.status_code == 400
        and b"-32602" not in said
        and (b"session" in said or b"protocol version" in said)
    )
