"""The table of calls. Each row has fresh processes, with default settings and no rate limit."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import aiohttp
import click
import psutil
import uvloop

from studio.bench import signin, testbed
from studio.bench.load import LEGACY, Access, Work, measure
from studio.bench.testbed import Testbed

WAITING_AGENTS, TOOLS_A_SERVER = 10, 50


def for_any_gateway(callers: int) -> list[Work]:
    return [
        Work("MCP read", callers),
        Work("MCP write", callers, tool="write"),
        Work("MCP read, older revision", callers, LEGACY),
        Work("MCP write, older revision", callers, LEGACY, "write"),
        Work("MCP read, one caller"),
        Work("MCP 500 ms tool", 200, tool="slow", arguments={"ms": 500}),
        Work("MCP 1 MB result", 4, tool="big", arguments={"size": 2**20}),
    ]


def for_studio(callers: int) -> list[Work]:
    return [
        *for_any_gateway(callers),
        Work("MCP read, 100 rules", callers, rules=100),
        Work("Conversations: stateless server", 200, LEGACY),
        Work("Conversations: server with sessions", 200, LEGACY, sessions=True),
        Work("Conversations: one for each write", callers, LEGACY, "write", brief=True),
        Work(
            "Conversations: one for each write, server with sessions",
            callers,
            LEGACY,
            "write",
            sessions=True,
            brief=True,
        ),
        Work("REST read", callers, "REST"),
        Work("REST write", callers, "REST", "write"),
        Work("REST read, one caller", via="REST"),
        Work("REST 1 MB result, downloaded too", 4, "REST", "big", {"size": 2**20}, downloads=True),
        Work("MCP search of 2,000 tools", tool="search_tools", listed=2000),
        Work("MCP webhook", callers, tool="hook"),
        Work("From Allow to the server", via="REST", tool="clock", allowed=True),
        Work("MCP list of 2,000 tools", listed=2000),
        Work("REST list of 2,000 tools", via="REST", listed=2000),
        Work("MCP read, 5,000 callers waiting", callers, waiters=5000),
        Work("MCP read, beside four calls of 18,000 rows", loaders=4),
        Work("Large: 20 MB of text", tool="big", arguments={"size": 20 * 2**20}),
        *(
            Work(f"Large: {n:,} rows", tool="table", arguments={"rows": n})
            for n in (20_000, 400_000)
        ),
        *(Work(f"Sign-in: {name}", callers, signin=name) for name in signin.methods("")),
    ]


def time_gateway(url: str, key: str, works: list[Work], seconds: float) -> None:
    _print_head()
    for work in works:
        try:
            _print_row(Access(url, key), work, seconds, [])
        except (aiohttp.ClientError, ValueError) as error:
            raise click.ClickException(
                f"{url} does not answer as an MCP endpoint: {error}"
            ) from None


def time_studio(
    works: list[Work], seconds: float, *, upstream: str | None, stored: int, pin: bool
) -> None:
    with testbed.build(upstream, pin=pin) as it:
        if stored:
            it.run("studio.bench.pages", str(stored))
        _print_head()
        for work in works:
            access = set_up(it, work)
            with it.studio() as processes:
                _print_row(access, work, seconds, processes)


def _print_head() -> None:
    click.echo("| Work | Callers | A second | p50 ms | p99 ms | CPU ms each | Peak MB | Failed |")
    click.echo("|---|--:|--:|--:|--:|--:|--:|--:|")


def _print_row(access: Access, work: Work, seconds: float, processes: list[psutil.Process]) -> None:
    def usage() -> list[float]:
        return [time.perf_counter(), *(sum(p.cpu_times()[:2]) for p in processes)]

    before: list[float] = []
    memory: list[list[int]] = []
    with ThreadPoolExecutor(1) as pool:
        measuring = pool.submit(
            uvloop.run, measure(access, work, seconds, lambda: before.extend(usage()))
        )
        while not measuring.done():
            memory.append([p.memory_info().rss >> 20 for p in processes])
            time.sleep(0.05)
    got = measuring.result()
    elapsed, *busy = (now - then for now, then in zip(usage(), before, strict=True))
    cpu = " + ".join(f"{1000 * each / elapsed / (got.per_second or 1):.2f}" for each in busy)
    peak = " + ".join(str(max(sizes)) for sizes in zip(*memory, strict=True))
    click.echo(
        f"| {work.name} | {work.callers} | {got.per_second:.0f} | {got.p50_ms:.1f} "
        f"| {got.p99_ms:.1f} | {cpu} | {peak} | {got.failed} |"
    )
    if seconds >= 60 and processes:
        tenths = [sum(memory[len(memory) * n // 10 - 1]) for n in range(1, 11)]
        click.echo(f"MB after each tenth of the run: {', '.join(map(str, tenths))}", err=True)


def set_up(it: Testbed, work: Work) -> Access:
    server = {
        "slug": "bench",
        # Only our own server takes every sign-in.
        "url": it.upstream if work.signin == "none" else f"{it.server}/mcp",
        "signin": signin.methods(it.server)[work.signin],
        "tools": {"write": {"ask": False}},
    }
    if work.sessions:
        server["url"] = f"{it.server}/sessions/mcp"
    own = {"slug": "own", "url": f"{it.server}/mcp"}
    webhook = {"slug": "hook", "kind": "webhook", "url": f"{it.server}/webhook", "ask": False}
    connectors: list[dict[str, Any]] = [server, own, webhook | {"parameters": [{"name": "text"}]}]
    connectors += [
        {"slug": f"many-{n}", "url": f"{it.server}/{TOOLS_A_SERVER}/mcp"}
        for n in range(work.listed // TOOLS_A_SERVER)
    ]
    waiting = [f"waiting-{n}" for n in range(WAITING_AGENTS if work.waiters or work.loaders else 0)]
    agent: dict[str, Any] = {
        "connectors": [c["slug"] for c in connectors],
        "rate_limit": 0,
        "owner": signin.PERSON,
    }
    agent["connectors"][1] = {"slug": "own", "tools": ["clock", "table"]}
    agent["search_tools"] = work.tool == "search_tools"
    agent["rules"] = [
        {
            "tool": "bench__*",
            "when": f"size(args.text) > {n + 99} || args.text == 'x{n}'",
            "then": "deny",
        }
        for n in range(work.rules)
    ]
    it.apply(
        people=[{"username": signin.PERSON}],
        connectors=connectors,
        agents=[agent | {"slug": slug} for slug in ("bench", *waiting)],
    )
    if work.signin != "none":
        it.run(signin.__name__, "bench")
    return Access(
        f"{it.url}/mcp",
        it.run("studio", "key", "bench", "--person", signin.PERSON),
        it.run("studio", "token", signin.PERSON) if work.allowed else "",
        [it.run("studio", "key", slug) for slug in waiting],
    )
