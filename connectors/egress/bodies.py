"""Reading what a server sends. The size limit holds while reading, after decompression."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

import httpx
from django.conf import settings
from httpx_sse import EventSource, ServerSentEvent

from connectors import failures
from connectors.egress import budget
from connectors.failures import Failure

ACCEPTED_ENCODINGS = "gzip, deflate"


async def read(response: httpx.Response) -> bytearray:
    body = bytearray()
    async with aclosing(_chunks(response)) as chunks:
        async for chunk in chunks:
            body += chunk
            await _make_room(response, len(body), len(chunk))
    await budget.take(budget.parsed, len(body))
    return body


def is_event_stream(response: httpx.Response) -> bool:
    kind = response.headers.get("content-type", "").lower()
    return response.is_success and kind.startswith("text/event-stream")


async def events(response: httpx.Response) -> AsyncGenerator[ServerSentEvent]:
    """The limit is for each event, because a stream can last for hours."""
    size = 0

    async def counted() -> AsyncGenerator[bytes]:
        nonlocal size
        async for chunk in _chunks(response):
            size += len(chunk)
            await _make_room(response, size, len(chunk))
            yield chunk

    # An event stream is UTF-8 whatever its header says, and may start with a byte order mark.
    headers = {"Content-Type": "text/event-stream; charset=utf-8-sig"}
    source = EventSource(httpx.Response(200, headers=headers, content=counted()))
    async for event in source.aiter_sse():
        await budget.take(budget.parsed, len(event.data))
        size = 0
        yield event
        del event
        budget.give_back()  # Its reader wants another, so it has finished with that one.


async def _chunks(response: httpx.Response) -> AsyncGenerator[bytes]:
    # httpx unpacks each 16 KB that arrives in one go. One layer of gzip or deflate makes at most
    # 17 MB of that, but the other kinds and further layers can make gigabytes.
    named = response.headers.get("content-encoding", "").lower().replace(",", " ").split()
    layers = [name for name in named if name in ("gzip", "deflate", "br", "zstd")]
    if layers not in ([], ["gzip"], ["deflate"]):
        message = "The server compressed its answer in a way that Studio did not ask for."
        raise Failure("server_error", message, unanswered=True)
    try:
        # With nothing to unpack, httpx would only pass each chunk through two more generators.
        async for chunk in response.aiter_bytes() if layers else response.stream:  # type: ignore[union-attr]
            yield chunk
    except httpx.RequestError:
        raise failures.connection_broke(response.request.url.host) from None


async def _make_room(response: httpx.Response, size: int, added: int) -> None:
    if size > (most := settings.STUDIO_MAX_RESULT_BYTES):
        raise failures.result_too_large()
    if size - added <= budget.LARGE < size:
        await budget.take(budget.beginning, budget.BEGINNING)
    if size - added <= budget.BEGINNING < size:
        stated = response.headers.get("content-length", "")
        is_known = stated.isdecimal() and "content-encoding" not in response.headers
        await budget.take(budget.arriving, min(int(stated), most) if is_known else most)
