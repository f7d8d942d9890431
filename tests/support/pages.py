"""An MCP server with state: like a browser, it has one open page in each session."""

import asyncio

from tests.support.upstream import SseServer, text, tool

KINDS = ["http", "sse"]
SWITCHES = {"open": {"ask": False}, "press": {"ask": False}}


def session_of(request):
    return request.headers.get("Mcp-Session-Id") or request.query["session"]


def browser_on(host, kind="http"):
    """`open`, `click` and `press` are writes, and only `click` asks. `look` is a read.

    A call with `hang` set gets no answer until that word is in the server's `released`.
    """
    server = host.add(SseServer) if kind == "sse" else host.add(legacy=True)
    server.tools = [tool("look"), *(tool(n, read_only=False) for n in ("open", "click", "press"))]
    server.released, pages = set(), {}

    async def call(request, message):
        name, arguments = message["params"]["name"], message["params"]["arguments"]
        if name == "open":
            pages[session_of(request)] = arguments["page"]
        while "hang" in arguments and arguments["hang"] not in server.released:
            await asyncio.sleep(0.02)
        return text(f"{name} on {pages.get(session_of(request), 'blank')}")

    server.on["tools/call"] = call
    return server


def said(call):
    """The text of a call's result, over REST."""
    call = call if isinstance(call, dict) else call.json()
    assert call["status"] == "succeeded", call
    return call["result"]["content"][0]["text"]


def new_run(api):
    return api.post("runs", {}).json()["id"]


def session_notes(api, run):
    return [entry["session"] for entry in api.get(f"runs/{run}/trace").json()["results"]]
