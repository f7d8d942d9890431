"""An MCP server and a webhook that cost next to nothing, so that only Studio is timed."""

import asyncio
import json
import secrets
import sys
import time
from functools import cache
from typing import Any

from aiohttp import web


def _tool(name: str, *, read_only: bool, **numbers: str) -> dict[str, Any]:
    properties = {key: {"type": kind} for key, kind in {"text": "string", **numbers}.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": read_only}}


ROWS = {
    "type": "array",
    "items": _tool("", read_only=True, id="integer", price="number")["inputSchema"],
}
LOADING = _tool("load", read_only=True)
LOADING["inputSchema"]["properties"]["batch"] = ROWS
CACHING = {"ttlMs": 0, "cacheScope": "private"}
ANSWERS: dict[str, dict[str, Any]] = {
    "server/discover": {
        "supportedVersions": ["2026-07-28"],
        "capabilities": {"tools": {}},
        **CACHING,
    },
    "ping": {},
    "tools/list": {
        "tools": [
            _tool("echo", read_only=True),
            _tool("write", read_only=False),
            _tool("clock", read_only=False),
            _tool("slow", read_only=True, ms="integer"),
            _tool("table", read_only=True, rows="integer"),
            _tool("big", read_only=True, size="integer"),
            LOADING,
        ],
        **CACHING,
    },
}


@cache
def _rows(count: int) -> list[dict[str, Any]]:
    return [{"id": number, "name": f"Row {number}", "price": number / 4} for number in range(count)]


@cache
def _many_tools(count: int) -> dict[str, Any]:
    about = "Finds the records that match, newest first, and says how many there are in all. " * 3
    tool = _tool("", read_only=True, limit="integer", offset="integer", archived="boolean")
    return {"tools": [tool | {"name": f"find_{n}", "description": about} for n in range(count)]}


async def answer(request: web.Request) -> web.Response:
    message = json.loads(await request.read())
    if (result := ANSWERS.get(message["method"])) is None:
        arguments = message["params"]["arguments"]
        if "ms" in arguments:
            await asyncio.sleep(arguments["ms"] / 1000)
        text = arguments["text"].ljust(arguments.get("size", 0), ".")
        result = {"content": [{"type": "text", "text": text}]}
        if message["params"]["name"] == "clock":
            result["content"][0]["text"] = str(time.time())
        if "rows" in arguments:
            result["structuredContent"] = {"rows": _rows(arguments["rows"])}
    elif "tools" in result and "count" in request.match_info:
        result = result | _many_tools(int(request.match_info["count"]))
    return web.json_response(
        {"jsonrpc": "2.0", "id": message["id"], "result": result | {"resultType": "complete"}}
    )


async def answer_in_session(request: web.Request) -> web.Response:
    """The same tools, on a server that has only the handshake and gives out sessions."""
    message = json.loads(await request.read())
    if message["method"] == "initialize":
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {}}
        answer_to_hello = {"jsonrpc": "2.0", "id": message["id"], "result": result}
        return web.json_response(answer_to_hello, headers={"Mcp-Session-Id": secrets.token_hex()})
    if "Mcp-Session-Id" not in request.headers:
        return web.Response(status=400)
    return await answer(request) if "id" in message else web.Response(status=202)


async def goodbye(request: web.Request) -> web.Response:
    return web.Response()


async def webhook(request: web.Request) -> web.Response:
    return web.Response(text=(await request.json())["args"]["text"])


async def token(request: web.Request) -> web.Response:
    return web.json_response({"access_token": "bench-access-token", "expires_in": 3600})


async def provider(request: web.Request) -> web.Response:
    origin = str(request.url.origin())
    endpoints = {
        "authorization_endpoint": f"{origin}/authorize",
        "token_endpoint": f"{origin}/token",
    }
    return web.json_response(
        {"issuer": origin, "code_challenge_methods_supported": ["S256"], **endpoints}
    )


if __name__ == "__main__":
    application = web.Application(client_max_size=2**24)
    application.router.add_post("/mcp", answer)
    application.router.add_post("/{count:[0-9]+}/mcp", answer)
    application.router.add_post("/sessions/mcp", answer_in_session)
    application.router.add_delete("/sessions/mcp", goodbye)
    application.router.add_post("/webhook", webhook)
    application.router.add_post("/{path:.*token}", token)
    application.router.add_get("/.well-known/oauth-authorization-server", provider)
    web.run_app(
        application,
        host="127.0.0.1",
        port=int(sys.argv[1]),
        print=lambda _: print("It is ready.", flush=True),
        backlog=4096,
    )
