"""The benchmark: a fresh Studio with default settings, and its rate limit off."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import click
import psutil
import uvloop

from studio.bench.load import Work, measure

STUDIO = [sys.executable, "-m", "studio"]


def main(*, callers: int, seconds: float, only: str, upstream: str | None, pin: bool) -> None:
    rows = [
        Work("REST read", "bench__echo", callers),
        Work("REST write", "bench__write", callers),
        Work("REST read, one caller", "bench__echo", 1),
        Work("REST 500 ms tool", "bench__slow", 200, {"ms": 500}),
        Work("REST 1 MB result", "bench__big", 4, {"size": 2**20}),
    ]
    if upstream and urlsplit(upstream).hostname not in ("127.0.0.1", "localhost", "::1"):
        raise click.BadParameter("It must be on loopback.", param_hint="--upstream")
    cores = sorted(os.sched_getaffinity(0)) if pin and hasattr(os, "sched_getaffinity") else []
    with ExitStack() as stack:
        _move_to(cores[1:])
        if upstream is None:
            port = _free_port()
            _start(stack, [sys.executable, "-m", "studio.bench.upstream", str(port)])
            _wait_until_listening(port)
            upstream = f"http://127.0.0.1:{port}/mcp"
        port = _free_port()
        environment = os.environ | {
            "STUDIO_HOME": stack.enter_context(tempfile.TemporaryDirectory()),
            "STUDIO_URL": f"http://127.0.0.1:{port}",
            "STUDIO_DEV_UPSTREAMS": urlsplit(upstream).netloc,
        }
        key = _set_up(upstream, environment)

        _move_to(cores[:1])  # A child inherits the core.
        began = time.perf_counter()
        server = _start(stack, [*STUDIO, "start", "--port", str(port)], environment)
        _move_to(cores[1:])
        assert server.stdout
        if not any(b"is ready" in line for line in server.stdout):
            raise click.ClickException("Studio did not start.")
        where = "on one core" if len(cores) > 1 else "not pinned to a core"
        click.echo(f"Ready in {time.perf_counter() - began:.2f} s, {where}.\n")

        click.echo("| Work | Callers | Calls/s | p50 ms | p99 ms | Peak MB | Failed |")
        click.echo("|---|--:|--:|--:|--:|--:|--:|")
        for work in rows:
            if only in work.name:
                _print_row(
                    environment["STUDIO_URL"], key, work, seconds, psutil.Process(server.pid)
                )


def _print_row(url: str, key: str, work: Work, seconds: float, server: psutil.Process) -> None:
    peak = 0
    with ThreadPoolExecutor(1) as pool:
        measuring = pool.submit(uvloop.run, measure(url, key, work, seconds))
        while not measuring.done():
            peak = max(peak, server.memory_info().rss)
            time.sleep(0.05)
    got = measuring.result()
    click.echo(
        f"| {work.name} | {work.callers} | {got.calls_per_second:.0f} | {got.p50_ms:.1f} "
        f"| {got.p99_ms:.1f} | {peak / 2**20:.0f} | {got.failed} |"
    )


def _set_up(upstream: str, environment: dict[str, str]) -> str:
    file = {
        "connectors": [{"slug": "bench", "url": upstream, "tools": {"write": {"ask": False}}}],
        "agents": [{"slug": "bench", "connectors": ["bench"], "rate_limit": 0}],
    }
    subprocess.check_output(
        [*STUDIO, "apply", "-"], input=json.dumps(file), env=environment, text=True
    )
    return subprocess.check_output([*STUDIO, "key", "bench"], env=environment, text=True).strip()


def _start(
    stack: ExitStack, command: list[str], environment: dict[str, str] | None = None
) -> subprocess.Popen[bytes]:
    process = stack.enter_context(
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE)
    )
    stack.callback(process.terminate)
    return process


def _move_to(cores: list[int]) -> None:
    if cores:
        os.sched_setaffinity(0, cores)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _wait_until_listening(port: int) -> None:
    for _ in range(200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise click.ClickException("The benchmark's MCP server did not start.")
