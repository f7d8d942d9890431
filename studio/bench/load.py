"""Callers that each make one call after another, and check every answer."""

import asyncio
import itertools
import statistics
import time
from dataclasses import dataclass, field
from typing import Any

import aiohttp

WARM_UP_SECONDS = 1


@dataclass(frozen=True)
class Work:
    name: str
    tool: str
    callers: int
    arguments: dict[str, Any] = field(default_factory=dict)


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
            body = {"tool": work.tool, "arguments": {**work.arguments, "text": text}}
            async with http.post(f"{url}/api/v1/calls", json=body) as response:
                call = await response.json()
            if (
                call.get("status") != "succeeded"
                or text not in call["result"]["content"][0]["text"]
            ):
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
