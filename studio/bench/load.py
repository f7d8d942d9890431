"""Callers that each make one call after another, and check every answer."""

import asyncio
import itertools
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

import aiohttp

WARM_UP_SECONDS = 1
MODERN, LEGACY = "2026-07-28", "2025-11-25"
META = {
    "io.modelcontextprotocol/protocolVersion": MODERN,
    "io.modelcontextprotocol/clientCapabilities": {},
}


@dataclass(frozen=True)
class Work:
    name: str
    tool: str
    callers: int
    via: str  # "REST", or an MCP revision.
    arguments: dict[str, Any] = field(default_factory=dict)
    signin: str = "none"


@dataclass(frozen=True)
class Figures:
    calls_per_second: float
    p50_ms: float
    p99_ms: float
    failed: int


async def measure(url: str, key: str, work: Work, seconds: float) -> Figures:
    """A call counts only if its own text comes back, so an error cannot pass for speed."""
    numbers = itertools.count()
    latencies: list[float] = []
    failed = 0
    start = time.perf_counter() + WARM_UP_SECONDS

    async def caller(http: aiohttp.ClientSession) -> None:
        nonlocal failed
        while (began := time.perf_counter()) < start + seconds:
            text = f"<{next(numbers)}>"
            if not await _succeeds(http, url, work, text):
                failed += 1
            elif (ended := time.perf_counter()) >= start:
                latencies.append((ended - began) * 1000)

    async with aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0), headers={"Authorization": f"Bearer {key}"}
    ) as http:
        await asyncio.gather(*(caller(http) for _ in range(work.callers)))
    rate = len(latencies) / (time.perf_counter() - start)
    cuts = (
        statistics.quantiles(latencies, n=100, method="inclusive")
        if len(latencies) > 1
        else [0.0] * 99
    )
    return Figures(rate, cuts[49], cuts[98], failed)


async def _succeeds(http: aiohttp.ClientSession, url: str, work: Work, text: str) -> bool:
    arguments = {**work.arguments, "text": text}
    if work.via == "REST":
        request = http.post(f"{url}/api/v1/calls", json={"tool": work.tool, "arguments": arguments})
    else:
        params = {
            "name": work.tool,
            "arguments": arguments,
            "_meta": META if work.via == MODERN else {},
        }
        headers = {
            "MCP-Protocol-Version": work.via,
            "Mcp-Method": "tools/call",
            "Mcp-Name": work.tool,
        }
        message = {"jsonrpc": "2.0", "id": text, "method": "tools/call", "params": params}
        request = http.post(f"{url}/mcp", json=message, headers=headers)
    async with request as response:
        result = (await response.json()).get("result")
    return bool(result) and not result.get("isError") and text in result["content"][0]["text"]
