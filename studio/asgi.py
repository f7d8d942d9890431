"""The ASGI application: agents have a handler of their own, and Django's serves the pages."""

import asyncio
import os
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.asgi import get_asgi_application
from django.http import HttpResponse

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "studio.settings")
pages = get_asgi_application()

from connectors.egress.urls import MANUAL_PATH  # noqa: E402
from connectors.lib import process, text  # noqa: E402
from studio.api.handler import ApiHandler  # noqa: E402  (needs the apps loaded)
from studio.calls import waiting  # noqa: E402
from studio.calls.messaging import announcements, holds  # noqa: E402
from studio.oauth import server as oauth  # noqa: E402

MCP_PATHS = ("/mcp", MANUAL_PATH)
api = ApiHandler()


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
    elif (path := scope["path"]).startswith("/api/") or path.removesuffix("/") in MCP_PATHS:
        await api(scope, receive, send)
    elif path in oauth.PATHS:
        await oauth.application(scope, receive, send)
    else:
        await pages(scope, _limited(scope, receive, send), send)


def _limited(scope: Any, receive: Any, send: Any) -> Any:
    """Django would write a body of any size to disk before it looks at who sent it.

    It would also cut a request short when its browser leaves, and then nothing would record that a
    form had been carried out.
    """
    size, limit, is_whole = 0, settings.STUDIO_MAX_UPLOAD_BYTES, False

    async def next_message() -> Any:
        nonlocal size, is_whole
        if is_whole and scope["method"] == "POST":
            await asyncio.Future()  # Django stops listening once it has answered.
        message = await receive()
        is_whole = not message.get("more_body")
        size += len(message.get("body", b""))
        if size <= limit:
            return message
        said = f"The request is over {text.size(limit)}, the limit."
        await pages.send_response(HttpResponse(said, "text/plain", 413), send)
        return {"type": "http.disconnect"}

    return next_message


async def _lifespan(receive: Any, send: Any) -> None:
    await receive()
    listening = announcements.listen({holds.channel(process.ID): holds.receive})
    background = asyncio.gather(listening, waiting.make_up_for_lost_announcements())
    await send({"type": "lifespan.startup.complete"})
    await receive()
    background.cancel()
    with suppress(asyncio.CancelledError):
        await background
    await send({"type": "lifespan.shutdown.complete"})
