"""The ASGI handler of the API and the MCP endpoint, and the one place where their callers wait.

Django's own handler keeps a thread for each request until it is answered, and reads a body of
any size. This one borrows a thread only while the view runs. It has no middleware: the API
uses no cookies, sessions or pages.
"""

import asyncio
import io
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine, Hashable
from contextlib import suppress
from functools import lru_cache
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from django.conf import settings
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.core.handlers.exception import response_for_exception
from django.dispatch import Signal
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.template.response import SimpleTemplateResponse
from django.urls import ResolverMatch, resolve, set_urlconf

from connectors.lib import config_cache, loop, text
from connectors.lib.config_cache import Snapshot
from connectors.lib.grouping import LARGEST_GROUP, Grouper
from studio.api import errors
from studio.refusal import Refusal

T = TypeVar("T")
logger = logging.getLogger(__name__)
URLCONF = "studio.api_urls"
GROUP_SECONDS = 0.05  # Then the views that have run get their answers, before any more run.

_queues: WeakValueDictionary[Hashable, Grouper] = WeakValueDictionary()
answered = Signal()  # Sent with `status`.


class ApiRequest(ASGIRequest):
    snapshot: Snapshot


class Later(HttpResponse):
    """A view returns this to have the real response made on the event loop.

    `afterwards` is told whether that was sent to a caller who had not hung up.
    """

    def __init__(
        self,
        finish: Callable[[], Coroutine[Any, Any, HttpResponseBase]],
        afterwards: Callable[[bool], Awaitable[None]] | None = None,
    ) -> None:
        super().__init__(content_type="")
        self.finish, self.afterwards = finish, afterwards


class ApiHandler(ASGIHandler):
    def load_middleware(self, is_async: bool = False) -> None:
        """There is none."""

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        response = await _guarded(self._run_view(scope, receive))
        if response is None:
            return
        if not isinstance(response, Later) and not response.streaming:
            await self._send(response, send)
            return
        was_sent = False

        async def answer() -> None:
            nonlocal was_sent
            await self._send(response, send)
            was_sent = not hanging_up.done()  # Sending to a caller who has gone raises nothing.

        # A caller that hangs up stops the waiting or the stream.
        answering = asyncio.create_task(answer())
        hanging_up = asyncio.create_task(receive())
        hanging_up.add_done_callback(lambda _: answering.cancel())
        try:
            with suppress(asyncio.CancelledError):
                await answering
        finally:
            hanging_up.cancel()
            if isinstance(response, Later) and response.afterwards:
                await response.afterwards(was_sent)

    async def _run_view(self, scope: Any, receive: Any) -> HttpResponseBase | None:
        body = await read_body(receive)
        if body is None:
            return None
        request = ApiRequest(scope | {"path": scope["path"].removesuffix("/")}, io.BytesIO(body))
        request.META["CONTENT_LENGTH"] = len(body)  # A chunked request has none.
        # Checking arguments can be slow, so each credential has a queue and uses one thread.
        is_bulky = len(body) > loop.BULKY
        # Workers reach the manual from their own event loop, and a queue belongs to one loop.
        whose = asyncio.get_running_loop(), request.META.get("HTTP_AUTHORIZATION", ""), is_bulky
        if (queue := _queues.get(whose)) is None:
            largest = 1 if is_bulky else LARGEST_GROUP
            queue = _queues[whose] = Grouper(_run_views, largest=largest, bulky=is_bulky)
        return await queue(request)

    async def _send(self, response: HttpResponseBase, send: Any) -> None:
        if isinstance(response, Later):
            response = await _guarded(response.finish())
        response["Cache-Control"] = "no-store"
        response["X-Content-Type-Options"] = "nosniff"
        if isinstance(response, HttpResponse):
            response["Content-Length"] = len(response.content)
        answered.send(None, status=response.status_code)
        await self.send_response(response, send)


def _run_views(requests: list[ApiRequest]) -> list[HttpResponseBase]:
    snapshot = config_cache.current()  # They have all arrived, so it is as new as each needs.
    set_urlconf(URLCONF)  # For its error handlers.
    responses, stop_at = [], time.monotonic() + GROUP_SECONDS
    for request in requests:
        request.snapshot = snapshot
        responses.append(_respond(request))
        if time.monotonic() > stop_at:
            break
    return responses


def _respond(request: HttpRequest) -> HttpResponseBase:
    try:
        match = request.resolver_match = _resolve(request.path_info)
        response = match.func(request, *match.args, **match.kwargs)
        return response.render() if isinstance(response, SimpleTemplateResponse) else response
    except Exception as error:
        return response_for_exception(request, error)


@lru_cache(256)
def _resolve(path: str) -> ResolverMatch:
    return resolve(path, URLCONF)


async def _guarded(work: Awaitable[T]) -> T | HttpResponse:
    try:
        return await work
    except Refusal as refusal:
        return errors.response(refusal)
    except Exception:
        logger.exception("A request failed")
        return errors.server_error()


async def read_body(receive: Any) -> bytes | None:
    """None if the caller hung up. Raises a Refusal as soon as the body passes the limit."""
    body = bytearray()
    while (message := await receive())["type"] == "http.request":
        body += message.get("body", b"")
        if len(body) > (limit := settings.STUDIO_MAX_REQUEST_BYTES):
            raise Refusal("request_too_large", f"The body is over {text.size(limit)}, the limit.")
        if not message.get("more_body"):
            return bytes(body)
    return None
