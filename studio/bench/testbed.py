"""A Studio of the benchmark's own, with its server, each on its cores."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from urllib.parse import urlsplit

import click
import psutil


class Testbed:
    """Studio gets the first core, and everything else the others."""

    def __init__(self, home: str, upstream: str | None, *, pin: bool) -> None:
        can_pin = pin and hasattr(os, "sched_getaffinity")
        self.cores = sorted(os.sched_getaffinity(0)) if can_pin else []
        self.port, self.server_port = _free_port(), _free_port()
        self.url, self.server = (f"http://127.0.0.1:{p}" for p in (self.port, self.server_port))
        self.upstream = upstream or f"{self.server}/mcp"
        self.environment = os.environ | {
            "STUDIO_HOME": home,
            "STUDIO_URL": self.url,
            "STUDIO_DEV_UPSTREAMS": ",".join(
                urlsplit(u).netloc for u in (self.upstream, self.server)
            ),
            "STUDIO_MICROSOFT_AUTHORITY": self.server,
            "AWS_ACCESS_KEY_ID": "AKIABENCHMARK",
            "AWS_SECRET_ACCESS_KEY": "bench-secret",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        _move_to(self.cores[1:])

    def run(self, module: str, *arguments: str, stdin: str | None = None) -> str:
        command = [sys.executable, "-m", module, *arguments]
        done = subprocess.run(
            command, input=stdin, env=self.environment, text=True, capture_output=True
        )
        if done.returncode:
            raise click.ClickException(done.stderr)
        return done.stdout.strip()

    def apply(self, **file: Any) -> None:
        self.run("studio", "apply", "-", stdin=json.dumps(file))

    @contextmanager
    def studio(self) -> Iterator[list[psutil.Process]]:
        """One process or, with Redis, a web process, a worker and a scheduler."""
        roles = [["start", "--port", str(self.port)]]
        if self.environment.get("REDIS_URL"):
            roles = [["web", "--port", str(self.port)], ["worker"], ["scheduler"]]
        with ExitStack() as stack:
            _move_to(self.cores[:1])  # A child inherits the core.
            processes = [stack.enter_context(self.running("studio", *role)) for role in roles]
            _move_to(self.cores[1:])
            yield processes

    @contextmanager
    def running(self, module: str, *arguments: str) -> Iterator[psutil.Process]:
        command = [sys.executable, "-m", module, *arguments]
        with subprocess.Popen(command, env=self.environment, stdout=subprocess.PIPE) as process:
            try:
                if not any(b"is ready" in x or b"is running" in x for x in process.stdout or ()):
                    raise click.ClickException(f"{' '.join(command[2:])} did not start.")
                yield psutil.Process(process.pid)
            finally:
                process.terminate()
                process.wait()


@contextmanager
def build(upstream: str | None = None, *, pin: bool) -> Iterator[Testbed]:
    with tempfile.TemporaryDirectory() as home:
        testbed = Testbed(home, upstream, pin=pin)
        with testbed.running("studio.bench.upstream", str(testbed.server_port)):
            yield testbed


def _move_to(cores: list[int]) -> None:
    if cores:
        os.sched_setaffinity(0, cores)


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]
