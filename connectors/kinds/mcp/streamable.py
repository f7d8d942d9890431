"""The streamable HTTP transport: each request's answer comes back on its own POST.

Studio never opens the stream on which a server sends messages unasked. Some servers end the
session when that stream breaks, and a session has to outlive the worker that opened it.
"""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass

import httpx
from mcp_types.version import LATEST_MODERN_VERSION

from connectors import failures
from connectors.egress import bodies
from connectors.failures import Failure
from connectors.kinds.mcp import messages
from connectors.kinds.mcp.client import SESSION_HEADER, Client
from connectors.kinds.mcp.messages import Answer, Request

PROBE_SECONDS = 5
RESUME_TRIES = 2


@dataclass
class Bookmark:
    """How far a stream has been read, and how long its server wants us to wait before resuming."""

    event_id: str = ""
    seconds: float = 1


class StreamableClient(Client):
    async def open(self) -> None:
        await self.network.sign_in()  # First, so that its failure is not taken for the probe's.
        # Older servers refuse the probe in many ways, and some hang up or never answer.
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(min(PROBE_SECONDS, self.target.timeout / 3)):
                if await self._speaks_newest_revision():
                    return
        answer = await self._initialize()
        # A server that has only the newest revision, and was slow to start or briefly away.
        if answer.refuses_revision and await self._speaks_newest_revision():
            return
        await self._finish_handshake(answer)

    async def close(self) -> None:
        if self.session.id:
            async with aclosing(await self._http("DELETE")):
                pass

    async def _speaks_newest_revision(self) -> bool:
        self.session.revision = LATEST_MODERN_VERSION
        answer = await self.ask(Request("server/discover"))
        # A refusal lists the revisions to try. If ours is among them, the protocol says to retry.
        if answer.refuses_revision and LATEST_MODERN_VERSION in answer.revisions_to_try:
            answer = await self.ask(Request("server/discover"))
        offered = (answer.result or {}).get("supportedVersions")
        return isinstance(offered, list) and LATEST_MODERN_VERSION in offered

    async def _exchange(self, request: Request) -> Answer:
        revision, bookmark = self.session.revision, Bookmark()
        sending = self._http("POST", request.message(revision), request.routing_headers(revision))
        async with aclosing(await sending) as response:
            if not response.is_success:
                return await self._refusal(response)
            if request.method == "initialize":
                self.session.id = _session_id(response)
            if not bodies.is_event_stream(response):
                return await _whole_answer(response)
            answer = await self._read_events(response, request, bookmark)
        return answer or await self._resume(request, bookmark)

    async def _read_events(
        self, response: httpx.Response, request: Request, bookmark: Bookmark
    ) -> Answer | None:
        """None if the stream ends or breaks before the answer."""
        waiting = {str(request.id): request}
        try:
            async with aclosing(bodies.events(response)) as events:
                async for event in events:
                    if event.id and _fits_a_header(event.id):
                        bookmark.event_id = event.id
                    if event.retry is not None:
                        bookmark.seconds = min(event.retry, self.target.timeout * 1000) / 1000
                    answer = event.event == "message" and await self._receive(event.data, waiting)
                    # An error has no id if the server could not read the request's.
                    if answer and answer.message["id"] in (request.id, str(request.id), None):
                        return answer
        except Failure as failure:
            if failure.code != "unreachable":
                raise
        return None

    async def _resume(self, request: Request, bookmark: Bookmark) -> Answer:
        """Ask for the rest of a stream, which does not send the request again."""
        failed = 0
        while bookmark.event_id and failed < RESUME_TRIES:
            await asyncio.sleep(bookmark.seconds)
            try:
                response = await self._http("GET", more={"Last-Event-ID": bookmark.event_id})
            except Failure:
                failed += 1
                continue
            async with aclosing(response):
                if not bodies.is_event_stream(response):
                    failed += 1
                elif answer := await self._read_events(response, request, bookmark):
                    return answer
        raise failures.connection_broke(self.network.host)


async def _whole_answer(response: httpx.Response) -> Answer:
    body = await bodies.read(response)
    answer = Answer(await messages.parse(body), len(body))
    if not answer.is_json_rpc:
        raise failures.not_mcp(response.status_code, unanswered=True)
    return answer


def _session_id(response: httpx.Response) -> str:
    if not _fits_a_header(found := response.headers.get(SESSION_HEADER, "")):
        raise failures.not_mcp(response.status_code)
    return found


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()
