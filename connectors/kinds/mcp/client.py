"""Studio's MCP client: what its two transports have in common.

It sends requests itself, because the SDK's client rewrites numbers, reads bodies of any size,
hides HTTP statuses and cannot hand a session to another process.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Mapping
from contextlib import aclosing, suppress
from typing import Any

import httpx
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from mcp_types.version import (
    HANDSHAKE_PROTOCOL_VERSIONS,
    LATEST_HANDSHAKE_VERSION,
    MODERN_PROTOCOL_VERSIONS,
)

from connectors import failures
from connectors.egress import bodies
from connectors.egress.transport import ready_request
from connectors.failures import Failure
from connectors.kinds.mcp import messages
from connectors.kinds.mcp.messages import Answer, Message, Request
from connectors.kinds.mcp.session import Session
from connectors.lib import jsontext, text
from connectors.targets.target import Target
from connectors.targets.transport import SignedTransport

SESSION_HEADER = "Mcp-Session-Id"
HEADERS = {
    "Accept": "application/json, text/event-stream",
    "Accept-Encoding": bodies.ACCEPTED_ENCODINGS,
    "User-Agent": messages.STUDIO["name"],
}
COURTESY_SECONDS = 2
_courtesies: set[asyncio.Task[None]] = set()


class Client(ABC):
    """Talks to one server in one session. Apart from being cancelled, it fails by a `Failure`."""

    def __init__(self, target: Target, network: SignedTransport, session: Session) -> None:
        self.target, self.network, self.session = target, network, session

    @abstractmethod
    async def open(self) -> None:
        """Agree on a revision, and fill in the session. Close it even if this fails."""

    @abstractmethod
    async def close(self) -> None:
        """Tell the server that the session is over."""

    @abstractmethod
    async def _exchange(self, request: Request) -> Answer:
        """Send the request once, and wait for its answer."""

    async def ask(self, request: Request) -> Answer:
        try:
            return await self._exchange(request)
        except asyncio.CancelledError:
            # Cancelling has closed the request, which is all that the newer revision asks for.
            is_older = self.session.revision not in MODERN_PROTOCOL_VERSIONS
            if is_older and request.method == "tools/call":
                notice = messages.notification("notifications/cancelled", requestId=request.id)
                in_background(self._tell(notice))
            raise

    async def _tell(self, message: Message) -> None:
        """Send a message that gets no answer."""
        async with aclosing(await self._http("POST", message)):
            pass

    async def _initialize(self) -> Answer:
        self.session.revision = ""
        hello = {
            "protocolVersion": LATEST_HANDSHAKE_VERSION,
            "capabilities": {},
            "clientInfo": messages.STUDIO,
        }
        return await self.ask(Request("initialize", hello))

    async def _finish_handshake(self, answer: Answer) -> None:
        if answer.is_refusal and not answer.is_json_rpc:
            raise failures.not_mcp(answer.status)
        revision = (answer.result or {}).get("protocolVersion")
        if revision not in HANDSHAKE_PROTOCOL_VERSIONS:
            said = answer.error.get("message") if answer.error else f"It offers revision {revision}"
            said = text.excerpt(self.network.masker.text(str(said)), 300)
            message = "The server did not complete the MCP handshake."
            detail = f"{message} Check the URL and the transport. ({said})"
            raise Failure("not_mcp", message, detail)
        self.session.revision = revision
        await self._tell(messages.notification("notifications/initialized"))

    async def _http(
        self, method: str, message: Message | None = None, more: Mapping[str, str] | None = None
    ) -> httpx.Response:
        """One HTTP request in the session. The caller must close the response."""
        session, headers = self.session, {**HEADERS, **(more or {})}
        if session.revision:
            headers[MCP_PROTOCOL_VERSION_HEADER] = session.revision
        if session.id:
            headers[SESSION_HEADER] = session.id
        if message:
            headers["Content-Type"] = "application/json"
        body = jsontext.dumps(message).encode() if message else b""
        request = ready_request(method, session.endpoint or self.target.parsed_url, headers, body)
        request.extensions["timeout"] = {"connect": self.target.connect_timeout}
        session.add_cookies(request)
        response = await self.network.handle_async_request(request)
        response.request = request  # Behind a proxy, the one that was sent names an address.
        session.take_cookies(response)
        return response

    async def _refusal(self, response: httpx.Response) -> Answer:
        """Raises for the statuses that are about signing in or the server, not the request."""
        status = response.status_code
        if not response.is_client_error or status in (401, 403, 429):
            raise failures.for_status(status, self.target.advice)
        body = await bodies.read(response)
        return Answer(await messages.parse(body), len(body), status, body.decode(errors="replace"))

    async def _receive(self, data: str, waiting: Mapping[str, Request]) -> Answer | None:
        """Deal with one message from an event stream. `waiting` has the requests by their ids."""
        message = await messages.parse(data)
        if "method" not in message:
            return Answer(message, len(data)) if "id" in message else None
        if "id" in message:
            await as_a_courtesy(self._tell(messages.reply_to(message)))
        elif message["method"] == "notifications/progress":
            self._report_progress(message.get("params"), waiting)
        return None

    def _report_progress(self, params: Any, waiting: Mapping[str, Request]) -> None:
        request = isinstance(params, dict) and waiting.get(str(params.get("progressToken")))
        if not request or not request.on_progress:
            return
        report = {k: params[k] for k in ("progress", "total") if jsontext.is_number(params.get(k))}
        if isinstance(params.get("message"), str):
            report["message"] = text.excerpt(self.network.masker.text(params["message"]))
        if "progress" in report:
            request.on_progress(report)


async def as_a_courtesy(work: Coroutine[Any, Any, Any]) -> None:
    """For a message that Studio does not depend on: it gets a moment, and may fail."""
    with suppress(Failure, TimeoutError):
        async with asyncio.timeout(COURTESY_SECONDS):
            await work


def in_background(courtesy: Coroutine[Any, Any, Any]) -> None:
    task = asyncio.create_task(as_a_courtesy(courtesy))
    _courtesies.add(task)
    task.add_done_callback(_courtesies.discard)


async def finish_courtesies() -> None:
    await asyncio.gather(*_courtesies)
