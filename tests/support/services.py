"""A PostgreSQL and a Redis of one test's own, which it may stop and empty."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest
import redis

from tests.support.ports import free_port
from tests.support.processes import Process


def postgres_program(name):
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    if not (initdb := (found and found[-1]) or shutil.which("initdb")):
        pytest.skip("Needs PostgreSQL's programs.")
    return Path(initdb).resolve().with_name(name)


def dump_and_restore(old_url, new_url):
    def run(name, *arguments, **options):
        return subprocess.check_output([postgres_program(name), *arguments], **options)

    run("createdb", "--maintenance-db", old_url, new_url.rpartition("/")[2])
    run("pg_restore", "--dbname", new_url, input=run("pg_dump", "--format=custom", old_url))


@contextmanager
def postgres():
    """Yields its URL, and a function that crashes and restarts it, or stops or starts it."""
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [postgres_program(program), "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        control = [
            "-l",
            "log",
            "-w",
            "-m",
            "immediate",
            "-o",
            f"-h 127.0.0.1 -p {port} -k {folder}",
        ]
        run("initdb", "-U", "studio", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        run("pg_ctl", *control, "start")
        try:
            yield (
                f"postgres://studio@127.0.0.1:{port}/postgres",
                lambda action="restart": run("pg_ctl", *control, action),
            )
        finally:
            run("pg_ctl", *control, "stop")


@contextmanager
def redis_server():
    """Yields its URL, and a function that empties it and drops its clients."""
    if not shutil.which("redis-server"):
        pytest.skip("Needs redis-server.")
    port = free_port()
    options = ["--bind", "127.0.0.1", "--port", port, "--save", ""]

    def lose_everything():
        with redis.Redis("127.0.0.1", port) as client:
            client.flushall()
            for kind in ("normal", "pubsub"):
                client.client_kill_filter(_type=kind)

    with Process(*options, program=["redis-server"]).wait_for("Ready to accept"):
        yield f"redis://127.0.0.1:{port}/0", lose_everything


@contextmanager
def hanging(redis_url):
    with redis.from_url(redis_url) as client:
        pid = client.info()["process_id"]
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)
