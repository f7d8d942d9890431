"""What sits between the MCP SDK and the network.

The SDK speaks the protocol. But it rewrites numbers, refuses half a surrogate pair, rejects a
whole listing for one bad tool, reads bodies of any size and hides HTTP statuses. So arguments
and answers pass around it: the SDK sends a ticket, the wire swaps in the exact arguments, keeps
the exact answer on the `Exchange`, and gives the SDK an empty one.
"""

import asyncio
import itertools
import re
from abc import abstractmethod
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, suppress
from typing import Any
from uuid import UUID

import httpx2
from django.conf import settings
from yarl import URL

from connectors import failures, jsontext, loop, text
from connectors.egress import urls
from connectors.failures import Failure
from connectors.mcp.exchange import Exchange
from connectors.signin.transport import SignedTransport
from connectors.target import Target

TICKET = "studio/ticket"
# Valid for tools/list and tools/call, in both eras.
EMPTY = {"resultType": "complete", "content": [], "tools": [], "ttlMs": 0, "cacheScope": "private"}
SESSION_LOST = re.compile(
    r"(bad request: )?(no valid session id provided|server not initialized|session not found"
    r"|(invalid|unknown)( or missing)? session( id)?|no transport found for sessionid)\.?",
    re.IGNORECASE,
)
Message = dict[str, Any]


class Carrier(httpx2.RequestError):
    """Brings a `Failure` through the SDK, which fails one request for an error of this type."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.code)
        self.failure = failure


class Wire(httpx2.AsyncBaseTransport):
    """Each MCP transport has a subclass. `on_broken` is told when the whole session has failed."""

    mode: str  # How the SDK negotiates the protocol's revision.

    def __init__(
        self, target: Target, connection_id: UUID | None, on_broken: Callable[[Failure], None]
    ) -> None:
        self.target, self.on_broken = target, on_broken
        self.network = SignedTransport(target, connection_id)
        self._has_given_up = False  # On some request, whose answer may yet come.
        self._tickets = itertools.count(1)
        self._by_ticket: dict[int, Exchange] = {}
        self._by_request_id: dict[str, Exchange] = {}
        self._background: set[asyncio.Task[None]] = set()

    @abstractmethod
    def sdk_transport(self, http: httpx2.AsyncClient) -> AbstractAsyncContextManager[Any]:
        """The SDK's transport, over a client that uses this wire."""

    @abstractmethod
    async def carry(
        self, request: httpx2.Request, message: Message, exchange: Exchange | None
    ) -> httpx2.Response:
        """Send what the SDK wants sent, and return what it should see."""

    @contextmanager
    def ticket(self, exchange: Exchange) -> Iterator[dict[str, Any]]:
        """The `_meta` with which the SDK must send the exchange's request."""
        self._by_ticket[ticket := next(self._tickets)] = exchange
        try:
            yield {TICKET: ticket}
        finally:
            self._has_given_up |= exchange.sent and not exchange.answer
            del self._by_ticket[ticket]
            self._by_request_id.pop(str(exchange.request_id), None)

    async def aclose(self) -> None:
        if self._background:
            await asyncio.wait(self._background, timeout=1)
        await self.network.aclose()

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        message = jsontext.loads(request.content) if request.method == "POST" else {}
        if message.get("method") == "notifications/cancelled":
            # The SDK holds back every request while a notification is under way.
            self.in_background(self._send_and_forget(request))
            return httpx2.Response(202)
        exchange = None
        if ticket := message.get("params", {}).get("_meta", {}).pop(TICKET, None):
            if (exchange := self._by_ticket.get(ticket)) is None:
                return httpx2.Response(202)  # Its time ran out before it left.
            request = _with_arguments(request, message, exchange)
            exchange.request_id, exchange.sent = message["id"], True
            self._by_request_id[str(exchange.request_id)] = exchange
        try:
            return await self.carry(request, message, exchange)
        except Failure as failure:
            raise Carrier(failure) from None

    def in_background(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._background.discard)

    async def _send_and_forget(self, request: httpx2.Request) -> None:
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(2):
                await (await self.network.handle_async_request(request)).aclose()

    async def for_sdk(self, data: str) -> str:
        """What the SDK should see of one event."""
        message = await loop.sized(len(data), parse, data)
        if message.get("method") == "notifications/progress":
            self._report_progress(message.get("params"))
        if "id" not in message:
            return ""  # Logs and other notices, which it would fail the request for misreading.
        if "method" not in message and (exchange := self._by_request_id.get(str(message["id"]))):
            return keep_answer(exchange, message, len(data))
        return jsontext.dumps(message)

    def _report_progress(self, params: Any) -> None:
        exchange = isinstance(params, dict) and self._by_request_id.get(
            str(params.get("progressToken"))
        )
        if not exchange or not exchange.on_progress:
            return
        report = {k: params[k] for k in ("progress", "total") if jsontext.is_number(params.get(k))}
        if isinstance(params.get("message"), str):
            report["message"] = text.excerpt(self.network.masker.text(params["message"]))
        if "progress" in report:
            exchange.on_progress(report)

    def own_path(self, endpoint: str) -> str:
        """Where an SSE server wants messages posted. It must be on the connector's own origin."""
        with suppress(ValueError):
            url = URL(self.target.url).join(URL(endpoint.strip()))
            if urls.origin(str(url)) == self.network.origin:
                return url.raw_path_qs
        reason = "the server asks for messages to go there, which is not the connector's own origin"
        named = text.excerpt(self.network.masker.text(endpoint.partition("?")[0]), 200)
        self.on_broken(failures.address_refused(self.network.host, named, reason))
        return ""

    def event_too_large(self, exchange: Exchange | None) -> None:
        # On a stream that several requests share, nothing says whose answer it was.
        candidates = [exchange] if exchange else list(self._by_request_id.values())
        certain = exchange or (len(candidates) == 1 and not self._has_given_up)
        for candidate in candidates:
            candidate.fail(failures.result_too_large() if certain else failures.stream_overflowed())


class Events(httpx2.AsyncByteStream):
    """A server's event stream, with each event passed through the wire."""

    def __init__(
        self,
        response: httpx2.Response,
        wire: Wire,
        exchange: Exchange | None = None,
        on_end: Callable[[], None] = lambda: None,
    ) -> None:
        self.response, self.wire, self.exchange, self.on_end = response, wire, exchange, on_end

    async def __aiter__(self) -> AsyncIterator[bytes]:
        try:
            async for event in httpx2.EventSource(self.response, settings.STUDIO_MAX_RESULT_BYTES):
                if event.event == "message":
                    retry = "" if event.retry is None else f"retry: {event.retry}\n"
                    data = await self.wire.for_sdk(event.data)
                    yield f"id: {event.id}\n{retry}data: {data}\n\n".encode()
                elif event.event == "endpoint":
                    yield f"event: endpoint\ndata: {self.wire.own_path(event.data)}\n\n".encode()
        except httpx2.SSEError:
            self.wire.event_too_large(self.exchange)
        except httpx2.RequestError:
            pass  # To the SDK, a stream that broke is one that ended.
        self.on_end()

    async def aclose(self) -> None:
        await self.response.aclose()


def parse(data: str | bytearray) -> Message:
    with suppress(ValueError):
        if isinstance(message := jsontext.loads(data), dict):
            return message
    return {}


def keep_answer(exchange: Exchange, answer: Message, size: int) -> str:
    """Returns the empty answer for the SDK."""
    exchange.answer, exchange.size = answer, size
    return jsontext.dumps({"jsonrpc": "2.0", "id": exchange.request_id, "result": EMPTY})


def is_event_stream(response: httpx2.Response) -> bool:
    kind = response.headers.get("content-type", "").lower()
    return response.is_success and kind.startswith("text/event-stream")


def replacing(response: httpx2.Response, kind: str, **body: Any) -> httpx2.Response:
    """The response with another body."""
    kept = [
        (name, value)
        for name, value in response.headers.raw
        if name.lower() in (b"mcp-session-id", b"set-cookie")
    ]
    headers = [(b"content-type", kind.encode()), *kept]
    return httpx2.Response(response.status_code, headers=headers, **body)


def says_session_is_lost(response: httpx2.Response, body: bytearray) -> bool:
    """The protocol says 404. Many servers say 400, and then only their exact words are proof."""
    if response.status_code != 400:
        return response.status_code == 404
    error = parse(body).get("error")
    said = (
        error.get("message") if isinstance(error, dict) else error or body.decode(errors="replace")
    )
    return bool(SESSION_LOST.fullmatch(str(said).strip()))


def _with_arguments(
    request: httpx2.Request, message: Message, exchange: Exchange
) -> httpx2.Request:
    params = message["params"]
    if exchange.on_progress:
        params["_meta"]["progressToken"] = message["id"]
    if not params["_meta"]:
        del params["_meta"]
    if exchange.arguments_json is not None:
        params["arguments"] = jsontext.Raw(exchange.arguments_json)
    body = jsontext.dumps(message).encode()
    request.headers["Content-Length"] = str(len(body))
    if exchange.headers:
        request.headers.update(exchange.headers)
    # Given as a stream, the body does not make httpx2 work out the headers again.
    stream = httpx2.ByteStream(body)
    exact = httpx2.Request(
        "POST", request.url, headers=request.headers, stream=stream, extensions=request.extensions
    )
    exact.read()
    return exact
