"""Timing what staff wait for: commands, start-up and pages."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import click

from studio.bench import testbed


def time_commands(*, pin: bool) -> None:
    with _own_stage(pin) as it:
        click.echo("| Command | Seconds |\n|---|--:|")
        _time_start(it, "First start")
        servers = [{"slug": f"s{n}", "url": f"{it.server}/20/mcp"} for n in range(200)]
        agents = [{"slug": "all", "connectors": [server["slug"] for server in servers]}]
        for name in ("`apply`, 200 new connectors of 20 tools", "The same again"):
            with _timed(name):
                it.apply(connectors=servers, agents=agents)
        with _timed("`export` of those"):
            it.run("studio", "export")
        it.apply(connectors=[{"slug": "huge", "url": f"{it.server}/5000/mcp"}])
        with _timed("`refresh` of a server with 5,000 tools"):
            it.run("studio", "refresh", "huge")
        with _timed("`key`"):
            it.run("studio", "key", "all")
        _time_start(it, "A later start")


def time_pages(*, pin: bool) -> None:
    with _own_stage(pin) as it, it.studio():
        click.echo(it.run("studio.bench.pages"))


def _time_start(it: testbed.Testbed, name: str) -> None:
    with ExitStack() as stopping, _timed(name):
        stopping.enter_context(it.studio())


@contextmanager
def _own_stage(pin: bool) -> Iterator[testbed.Testbed]:
    for name in ("DATABASE_URL", "REDIS_URL"):
        os.environ.pop(name, None)
    with testbed.build(pin=pin) as it:
        yield it


@contextmanager
def _timed(name: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    click.echo(f"| {name} | {time.perf_counter() - began:.1f} |")
