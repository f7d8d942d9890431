"""The older SSE transport: requests are posted, and all answers come on one long event stream."""

import asyncio
from contextlib import aclosing, suppress

import httpx

from connectors import failures
from connectors.egress import bodies, budget, urls
from connectors.failures import Failure
from connectors.kinds.mcp.client import Client
from connectors.kinds.mcp.messages import Answer, Request
from connectors.lib import text
from connectors.targets import pool


class Stream:
    """The requests that wait for an answer on one stream, and the task that reads it."""

    reading: asyncio.Task[None]

    def __init__(self) -> None:
        self.requests: dict[str, Request] = {}
        self.answers: dict[str, asyncio.Future[Answer | Failure]] = {}
        self.is_ready = asyncio.Event()  # The server has named its endpoint, or the stream ended.
        self.failure: Failure | None = None  # Why it ended.
        self.is_unwanted = False
        self.has_given_up = False  # On some request, whose answer may yet come.

    @property
    def is_usable(self) -> bool:
        return not (self.failure or self.is_unwanted)

    def close(self) -> None:
        """As soon as no request waits on it."""
        self.is_unwanted = True
        if not self.requests:
            self.reading.cancel()

    def deliver(self, request_id: str, outcome: Answer | Failure) -> None:
        if (answer := self.answers.get(request_id)) and not answer.done():
            answer.set_result(outcome)

    def end(self, failure: Failure) -> None:
        # Nothing says whose answer was too large, unless only one was expected.
        if failure.code == "result_too_large" and (len(self.requests) > 1 or self.has_given_up):
            failure = failures.stream_overflowed()
        self.failure = failure
        self.is_ready.set()
        for request_id in self.requests:
            self.deliver(request_id, failure)


class SseClient(Client):
    @property
    def stream(self) -> Stream:
        assert self.session.stream
        return self.session.stream

    async def open(self) -> None:
        self.session.stream = stream = Stream()
        stream.reading = asyncio.create_task(self._read_stream())
        await stream.is_ready.wait()
        await self._finish_handshake(await self._initialize())

    async def close(self) -> None:
        self.stream.close()
        await asyncio.wait([self.stream.reading])

    async def _exchange(self, request: Request) -> Answer:
        stream, request_id = self.stream, str(request.id)
        if stream.failure:
            raise stream.failure.unsent()
        stream.requests[request_id] = request
        answer = stream.answers[request_id] = asyncio.get_running_loop().create_future()
        # Apart, because some servers accept the POST only after they have answered.
        posting = asyncio.create_task(self._post(request))
        try:
            outcome = await answer
        except asyncio.CancelledError:
            stream.has_given_up = True
            raise
        finally:
            posting.cancel()
            del stream.requests[request_id], stream.answers[request_id]
            if stream.is_unwanted:
                stream.close()
        if isinstance(outcome, Failure):
            raise outcome
        return outcome

    async def _post(self, request: Request) -> None:
        message = request.message(self.session.revision)
        try:
            async with aclosing(await self._http("POST", message, request.headers)) as response:
                if not response.is_success:
                    self.stream.deliver(str(request.id), await self._refusal(response))
        except Failure as failure:
            self.stream.deliver(str(request.id), failure)

    async def _read_stream(self) -> None:
        ending = failures.connection_broke(self.network.host)
        try:
            async with (
                pool.borrow(self.target, self.network.connection_id),  # So that it stays open.
                aclosing(await self._http("GET", more={"Accept": "text/event-stream"})) as response,
            ):
                if not bodies.is_event_stream(response):
                    raise failures.for_status(response.status_code, self.target.advice)
                # Its own share, because it outlives the call that opened it.
                opener = budget.current.get()
                with budget.using(share := budget.Share(opener and opener.owner)):
                    await self._hand_out(response, share)
        except Failure as failure:
            ending = failure
        finally:
            self.stream.end(ending)

    async def _hand_out(self, response: httpx.Response, share: budget.Share) -> None:
        stream = self.stream
        async with aclosing(bodies.events(response)) as events:
            async for event in events:
                if event.event == "endpoint":
                    self.session.endpoint = self._own_endpoint(event.data)
                    stream.is_ready.set()
                elif event.event == "message":
                    await self._deliver(event.data, share)
                del event  # It may be large, and the next may be hours away.

    async def _deliver(self, data: str, share: budget.Share) -> None:
        if answer := await self._receive(data, self.stream.requests):
            request = self.stream.requests.get(request_id := str(answer.message["id"]))
            if request and request.share:
                share.pass_to(request.share)
            self.stream.deliver(request_id, answer)

    def _own_endpoint(self, endpoint: str) -> httpx.URL:
        with suppress(ValueError, httpx.InvalidURL):
            url = self.target.parsed_url.join(endpoint.strip())
            if urls.origin(str(url)) == self.network.origin:
                return url.copy_with(userinfo=b"")
        reason = "the server asks for messages to go there, which is not the connector's own origin"
        named = text.excerpt(self.network.masker.text(endpoint.partition("?")[0]), 200)
        raise failures.address_refused(self.network.host, named, reason)
