"""The ASGI application: agents have a handler of their own, and Django's serves the pages."""

import asyncio
import os
from typing import Any

from django.core.asgi import get_asgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "studio.settings")
pages = get_asgi_application()

from connectors.egress.urls import MANUAL_PATH  # noqa: E402
from studio.api.handler import ApiHandler  # noqa: E402  (needs the apps loaded)
from studio.calls import announcements  # noqa: E402

MCP_PATHS = ("/mcp", MANUAL_PATH)
api = ApiHandler()


async def application(scope: Any, receive: Any, send: Any) -> None:
    if scope["type"] == "lifespan":
        await _lifespan(receive, send)
    elif (path := scope["path"]).startswith("/api/") or path.removesuffix("/") in MCP_PATHS:
        await api(scope, receive, send)
    else:
        await pages(scope, receive, send)


async def _lifespan(receive: Any, send: Any) -> None:
    await receive()
    listener = asyncio.create_task(announcements.listen())
    await send({"type": "lifespan.startup.complete"})
    await receive()
    listener.cancel()
    await send({"type": "lifespan.shutdown.complete"})
