"""Callers that each do one piece of work after another, and check every answer."""

import asyncio
import itertools
import json
import re
import statistics
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import click

MODERN, LEGACY = "2026-07-28", "2025-11-25"
INFO = {"name": "studio-bench", "version": "1"}
META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientInfo": INFO,
    "io.modelcontextprotocol/clientCapabilities": {},
}
_numbers = itertools.count(1)


class Client:
    """One caller, over REST or one revision of MCP."""

    def __init__(self, http: aiohttp.ClientSession, mcp_url: str, key: str, via: str) -> None:
        self.http, self.mcp_url, self.via = http, mcp_url, via
        self.headers = {"Accept": "application/json, text/event-stream"}
        self.headers |= {"Authorization": f"Bearer {key}"} if key else {}

    async def open(self) -> None:
        if self.via == LEGACY:
            hello = {"protocolVersion": LEGACY, "capabilities": {}, "clientInfo": INFO}
            await self.mcp("initialize", hello)
            await self.mcp("notifications/initialized", {})

    async def close(self) -> None:
        async with self.http.delete(self.mcp_url, headers=self.headers):
            del self.headers["Mcp-Session-Id"]

    async def listing(self) -> bytes:
        if self.via == "REST":
            return await self.rest("GET", "tools")
        return await self.mcp("tools/list", {})

    async def call(self, tool: str, arguments: dict[str, Any], **more: Any) -> dict[str, Any]:
        if self.via == "REST":
            body = {"tool": tool, "arguments": arguments, **more}
            return json.loads(await self.rest("POST", "calls", body))
        return json.loads(await self.mcp("tools/call", {"name": tool, "arguments": arguments}))

    async def rest(self, method: str, path: str, body: Any = None) -> bytes:
        url = f"{self.mcp_url.removesuffix('/mcp')}/api/v1/{path}"
        async with self.http.request(method, url, json=body, headers=self.headers) as response:
            return await response.read()

    async def mcp(self, method: str, params: dict[str, Any]) -> bytes:
        headers = self.headers | {"MCP-Protocol-Version": self.via}
        if self.via == MODERN:
            params["_meta"], headers["Mcp-Method"] = META, method
            headers |= {"Mcp-Name": params["name"]} if "name" in params else {}
        message: dict[str, Any] = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            message["id"] = next(_numbers)
        async with self.http.post(self.mcp_url, json=message, headers=headers) as response:
            body = await response.read()
        if session := response.headers.get("Mcp-Session-Id"):
            self.headers["Mcp-Session-Id"] = session
        if response.content_type == "text/event-stream":
            return body.rpartition(b"data:")[2]
        return body


# Does one piece of work, and returns the seconds that count, or None if it failed.
Step = Callable[[Client], Awaitable[float | None]]


@dataclass(frozen=True)
class Work:
    name: str
    callers: int = 1
    via: str = MODERN  # Or LEGACY, or "REST".
    tool: str = "echo"  # Its name, after any prefix from the gateway.
    arguments: dict[str, Any] = field(default_factory=dict)
    signin: str = "none"
    sessions: bool = False  # The server has one for each conversation.
    brief: bool = False  # The caller opens a session for each call, and closes it.
    waiters: int = 0  # Callers that wait for an approval meanwhile.
    loaders: int = 0  # Other agents' callers that send 18,000 rows in each call meanwhile.
    rules: int = 0  # Each is about the tool, and has a condition to evaluate.
    downloads: bool = False  # Fetch the whole of a large result too.
    listed: int = 0  # List that many tools instead of calling one.
    allowed: bool = False  # Time only from a person's Allow until the server has the call.


@dataclass(frozen=True)
class Access:
    mcp_url: str
    key: str
    approver_token: str = ""
    waiter_keys: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Figures:
    per_second: float
    p50_ms: float
    p99_ms: float
    failed: int


async def measure(
    access: Access,
    work: Work,
    seconds: float,
    begin: Callable[[], None] = lambda: None,
    *,
    warm_up: float = 2,
) -> Figures:
    """`begin` is called when the warm-up is over."""
    timed: list[float] = []
    failed = 0

    async def keep_going(client: Client) -> float:
        """Its own rate, over whole steps."""
        nonlocal failed
        while time.perf_counter() < start:
            failed += await step(client) is None
        began, done = time.perf_counter(), 0
        while time.perf_counter() < began + seconds:
            if (took := await step(client)) is None:
                failed += 1
            else:
                timed.append(took * 1000)
                done += 1
        return done / (time.perf_counter() - began)

    connector, no_limit = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout()
    async with aiohttp.ClientSession(connector=connector, timeout=no_limit) as http:
        clients = [Client(http, access.mcp_url, access.key, work.via) for _ in range(work.callers)]
        for client in clients:
            await client.open()
        step = await _step(access, work, clients[0])
        waiting = await _start_waiting(http, access, work.waiters)
        waiting += [asyncio.create_task(_keep_loading(http, access)) for _ in range(work.loaders)]
        start = time.perf_counter() + warm_up
        asyncio.get_running_loop().call_later(warm_up, begin)
        rate = sum(await asyncio.gather(*map(keep_going, clients)))
        failed += sum(not waiter.cancel() for waiter in waiting)
    cuts = statistics.quantiles(timed, n=100, method="inclusive") if len(timed) > 1 else [0.0] * 99
    return Figures(rate, cuts[49], cuts[98], failed)


async def _step(access: Access, work: Work, first: Client) -> Step:
    answer = json.loads(await first.listing())
    if error := answer.get("error"):
        raise click.ClickException(f"The tools could not be listed: {str(error)[:300]}")
    names = [tool["name"] for tool in answer.get("result", answer).get("tools", [])]
    tool = next((name for name in names if re.split("__|-", name)[-1] == work.tool), "")
    if not (tool or work.listed):
        raise click.ClickException(f"There is no tool named {work.tool}. See --help.")
    approver = Client(first.http, access.mcp_url, access.approver_token, "REST")

    async def call(client: Client) -> float | None:
        """It counts only if its own text comes back, so an error cannot pass for speed."""
        began, text = time.perf_counter(), f"<{next(_numbers)}>"
        if work.brief:
            await client.open()
        answer = await client.call(tool, {**work.arguments, "text": text})
        if work.brief:
            await client.close()
        result = answer.get("result")
        if work.downloads:
            result = json.loads(await client.rest("GET", f"calls/{answer['id']}/file"))
        fine = result and not result.get("isError") and text in result["content"][0]["text"]
        return time.perf_counter() - began if fine else None

    async def list_tools(client: Client) -> float | None:
        began = time.perf_counter()
        listing = await client.listing()
        took = time.perf_counter() - began
        return took if listing.count(b'"name":"many-') >= work.listed else None

    async def allow(client: Client) -> float | None:
        asked = await client.call(tool, {"text": ""})
        began = time.time()
        await approver.rest("POST", f"approvals/{asked['approval']['id']}/allow", {})
        result = json.loads(await client.rest("GET", f"calls/{asked['id']}?wait=30"))["result"]
        return result and float(result["content"][0]["text"]) - began

    async def search(client: Client) -> float | None:
        began, query = time.perf_counter(), f"find {next(_numbers) % 50} archived records newest"
        answer = await client.call(tool, {"query": query})
        return time.perf_counter() - began if "many-" in str(answer) else None

    if work.listed:
        return search if work.tool == "search_tools" else list_tools
    return allow if work.allowed else call


async def _keep_loading(http: aiohttp.ClientSession, access: Access) -> None:
    client = Client(http, access.mcp_url, access.waiter_keys[0], "REST")
    batch = [{"id": n, "text": f"Row {n} of a long list", "price": n / 4} for n in range(18_000)]
    while (await client.call("bench__load", {"text": "a", "batch": batch}))["result"]:
        pass


async def _start_waiting(
    http: aiohttp.ClientSession, access: Access, count: int
) -> list[asyncio.Task[None]]:
    """Half over REST, and half over MCP, where a caller asks again each time its hold ends."""

    async def wait(client: Client, text: str) -> None:
        while "still_waiting" in str(await client.call("own__clock", {"text": text}, wait=1800)):
            pass

    waiting = []
    for number, key in zip(range(count), itertools.cycle(access.waiter_keys)):
        client = Client(http, access.mcp_url, key, "REST" if number < count / 2 else MODERN)
        waiting.append(asyncio.create_task(wait(client, str(number))))
        await asyncio.sleep(0.002)
    if count:
        await asyncio.sleep(2)
    return waiting
