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

from studio.bench import signin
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
        *(
            Work(f"MCP {n:,} rows", "bench__table", 1, MODERN, {"rows": n})
            for n in (20_000, 400_000)
        ),
        *(
            Work(f"Sign-in: {name}", "bench__echo", callers, MODERN, signin=name)
            for name in signin.methods("")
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
                    "STUDIO_MICROSOFT_AUTHORITY": f"http://127.0.0.1:{ours}",
                    "AWS_ACCESS_KEY_ID": "AKIABENCHMARK",
                    "AWS_SECRET_ACCESS_KEY": "bench-secret",
                    "AWS_EC2_METADATA_DISABLED": "true",
                }
                key = _set_up(work, upstream, f"http://127.0.0.1:{ours}", environment)
                _move_to(cores[:1])  # A child inherits the core.
                began = time.perf_counter()
                with _running([*STUDIO, "start", "--port", str(port)], environment) as server:
                    ready.append(time.perf_counter() - began)
                    _move_to(cores[1:])
                    _print_row(environment["STUDIO_URL"], key, work, seconds, server)
    where = "on one core" if len(cores) > 1 else "not pinned to a core"
    click.echo(f"\nReady in {statistics.median(ready):.2f} s, {where}.")


def time_pages() -> None:
    port = _free_port()
    with tempfile.TemporaryDirectory() as home:
        environment = {
            k: v for k, v in os.environ.items() if k not in ("DATABASE_URL", "REDIS_URL")
        }
        environment |= {"STUDIO_HOME": home, "STUDIO_URL": f"http://127.0.0.1:{port}"}
        with _running([*STUDIO, "start", "--port", str(port)], environment):
            subprocess.run(
                [sys.executable, "-m", "studio.bench.pages"], env=environment, check=True
            )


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


def _set_up(work: Work, upstream: str, ours: str, environment: dict[str, str]) -> str:
    def run(*command: str, stdin: str | None = None) -> str:
        done = subprocess.run(command, input=stdin, env=environment, text=True, capture_output=True)
        if done.returncode:
            raise click.ClickException(done.stderr)
        return done.stdout.strip()

    # Only our own server has the table and the sign-in provider.
    url = f"{ours}/mcp" if work.name.startswith("Sign-in") or "rows" in work.arguments else upstream
    server = {
        "url": url,
        "signin": signin.methods(ours)[work.signin],
        "tools": {"write": {"ask": False}},
    }
    webhook = {
        "kind": "webhook",
        "url": f"{ours}/webhook",
        "ask": False,
        "parameters": [{"name": "text"}],
    }
    file = {
        "people": [{"username": signin.PERSON}],
        "connectors": [{"slug": "bench", **server}, {"slug": "hook", **webhook}],
        "agents": [{"slug": "bench", "connectors": ["bench", "hook"], "rate_limit": 0}],
    }
    run(*STUDIO, "apply", "-", stdin=json.dumps(file))
    if work.signin != "none":
        run(sys.executable, "-m", signin.__name__, "bench")
    return run(*STUDIO, "key", "bench", "--person", signin.PERSON)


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
