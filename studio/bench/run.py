"""The benchmark: for each row, a fresh Studio with default settings and its rate limit off."""

import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlsplit

import click
import psutil
import uvloop

from studio.bench.load import LEGACY, MODERN, Work, measure

STUDIO = [sys.executable, "-m", "studio"]


def rows(callers: int) -> list[Work]:
    return [
        Work("MCP read", "bench__echo", callers, MODERN),
        Work("MCP write", "bench__write", callers, MODERN),
        Work("MCP read, older revision", "bench__echo", callers, LEGACY),
        Work("REST read", "bench__echo", callers, "REST"),
        Work("REST write", "bench__write", callers, "REST"),
        Work("MCP webhook", "hook", callers, MODERN),
        Work("MCP read, one caller", "bench__echo", 1, MODERN),
        Work("REST read, one caller", "bench__echo", 1, "REST"),
        Work("MCP 500 ms tool", "bench__slow", 200, MODERN, {"ms": 500}),
        *(
            Work(f"MCP {mb} MB result", "bench__big", 1, MODERN, {"size": mb * 2**20})
            for mb in (1, 5, 20)
        ),
    ]


def main(*, callers: int, seconds: float, only: str, upstream: str | None, pin: bool) -> None:
    if upstream and urlsplit(upstream).hostname not in ("127.0.0.1", "localhost", "::1"):
        raise click.BadParameter("It must be on loopback.", param_hint="--upstream")
    if not (chosen := [work for work in rows(callers) if only in work.name]):
        raise click.BadParameter("No row has that in its name.", param_hint="--only")
    cores = sorted(os.sched_getaffinity(0)) if pin and hasattr(os, "sched_getaffinity") else []
    _move_to(cores[1:])
    ours, port, ready = _free_port(), _free_port(), []
    upstream = upstream or f"http://127.0.0.1:{ours}/mcp"
    click.echo("| Work | Callers | Calls/s | p50 ms | p99 ms | Peak MB | Failed |")
    click.echo("|---|--:|--:|--:|--:|--:|--:|")
    with _running([sys.executable, "-m", "studio.bench.upstream", str(ours)], dict(os.environ)):
        for work in chosen:
            with tempfile.TemporaryDirectory() as home:
                environment = os.environ | {
                    "STUDIO_HOME": home,
                    "STUDIO_URL": f"http://127.0.0.1:{port}",
                    "STUDIO_DEV_UPSTREAMS": f"{urlsplit(upstream).netloc},127.0.0.1:{ours}",
                }
                key = _set_up(upstream, f"http://127.0.0.1:{ours}/webhook", environment)
                _move_to(cores[:1])  # A child inherits the core.
                began = time.perf_counter()
                with _running([*STUDIO, "start", "--port", str(port)], environment) as server:
                    ready.append(time.perf_counter() - began)
                    _move_to(cores[1:])
                    _print_row(environment["STUDIO_URL"], key, work, seconds, server)
    where = "on one core" if len(cores) > 1 else "not pinned to a core"
    click.echo(f"\nReady in {statistics.median(ready):.2f} s, {where}.")


def _print_row(url: str, key: str, work: Work, seconds: float, server: psutil.Process) -> None:
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        measuring = pool.submit(uvloop.run, measure(url, key, work, seconds))
        while not measuring.done():
            peak = max(peak, server.memory_info().rss)
            time.sleep(0.02)
    got = measuring.result()
    click.echo(
        f"| {work.name} | {work.callers} | {got.calls_per_second:.0f} | {got.p50_ms:.1f} "
        f"| {got.p99_ms:.1f} | {peak / 2**20:.0f} | {got.failed} |"
    )


def _set_up(upstream: str, webhook: str, environment: dict[str, str]) -> str:
    file = {
        "connectors": [
            {"slug": "bench", "url": upstream, "tools": {"write": {"ask": False}}},
            {
                "slug": "hook",
                "kind": "webhook",
                "url": webhook,
                "ask": False,
                "parameters": [{"name": "text"}],
            },
        ],
        "agents": [{"slug": "bench", "connectors": ["bench", "hook"], "rate_limit": 0}],
    }
    subprocess.check_output(
        [*STUDIO, "apply", "-"], input=json.dumps(file), env=environment, text=True
    )
    return subprocess.check_output([*STUDIO, "key", "bench"], env=environment, text=True).strip()


@contextmanager
def _running(command: list[str], environment: dict[str, str]) -> Iterator[psutil.Process]:
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            if not any(b"is ready" in line for line in process.stdout or ()):
                raise click.ClickException(f"{' '.join(command[2:])} did not start.")
            yield psutil.Process(process.pid)
        finally:
            process.terminate()
            process.wait()


def _move_to(cores: list[int]) -> None:
    if cores:
        os.sched_setaffinity(0, cores)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
