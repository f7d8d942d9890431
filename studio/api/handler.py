"""The API's ASGI handler, and the one place where its callers wait.

Django's own handler keeps a thread for each request until it is answered, and reads a body of
any size. This one borrows a thread only while the view runs. It has no middleware: the API
uses no cookies, sessions or pages.
"""

import asyncio
import io
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from django.conf import settings
from django.core.handlers.asgi import ASGIHandler, ASGIRequest
from django.core.handlers.exception import convert_exception_to_response
from django.http import HttpResponse
from django.http.response import HttpResponseBase

from connectors import loop, text
from studio.api import errors
from studio.refusal import Refusal

logger = logging.getLogger(__name__)


class Later(HttpResponse):
    """A view returns this to have the real response made on the event loop."""

    def __init__(self, finish: Callable[[], Coroutine[Any, Any, HttpResponseBase]]) -> None:
        super().__init__()
        self.finish = finish


class ApiHandler(ASGIHandler):
    def load_middleware(self, is_async: bool = False) -> None:
        self._view_middleware = self._template_response_middleware = self._exception_middleware = []  # type: ignore[var-annotated]
        self._middleware_chain = convert_exception_to_response(self._get_response)  # type: ignore[attr-defined]

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            response = await self._respond(scope, receive)
        except Refusal as refusal:
            response = errors.response(refusal)
        except Exception:
            logger.exception("A request to %s failed", scope["path"])
            response = errors.server_error()
        if response is not None:
            response["Cache-Control"] = "no-store"
            response["X-Content-Type-Options"] = "nosniff"
            if isinstance(response, HttpResponse):
                response["Content-Length"] = len(response.content)
            await self.send_response(response, send)

    async def _respond(self, scope: Any, receive: Any) -> HttpResponseBase | None:
        body = await read_body(receive)
        if body is None:
            return None
        request = ASGIRequest(scope | {"path": scope["path"].removesuffix("/")}, io.BytesIO(body))
        request.META["CONTENT_LENGTH"] = len(body)  # A chunked request has none.
        request.urlconf = "studio.api.urls"
        response = await loop.in_thread(self.get_response, request)
        if not isinstance(response, Later):
            return response
        # If the caller hangs up, the call goes on and only the waiting stops.
        finishing, hanging_up = (
            asyncio.create_task(response.finish()),
            asyncio.create_task(receive()),
        )
        try:
            await asyncio.wait([finishing, hanging_up], return_when=asyncio.FIRST_COMPLETED)
            return finishing.result() if finishing.done() else None
        finally:
            finishing.cancel()
            hanging_up.cancel()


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
