"""Commands that keep running."""

import os
import socket
from collections.abc import Callable

import click

from studio import home
from studio.runtime import tuning
from studio.runtime.startup import load_studio

port_option = click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
host_option = click.option(
    "--host", default="127.0.0.1", show_default=True, help="Where to listen."
)
metrics_option = click.option(
    "--metrics",
    metavar="[HOST:]PORT",
    envvar="STUDIO_METRICS",
    help="Serve Prometheus metrics there, without a sign-in. HOST is 127.0.0.1 by default.",
)


@click.command()
@port_option
@host_option
@metrics_option
@click.option("--demo", is_flag=True, help="Add a sample CRM, an agent and a waiting approval.")
def start(host: str, port: int, metrics: str | None, demo: bool) -> None:
    """Run the web server, a worker and the scheduler in one process."""
    listener = _listen(host, port)
    load_studio()
    from studio.runtime import processes

    _prepare(metrics, with_totals=True)
    lines = _welcome()
    if demo:
        from studio.demo import setup

        lines += setup.start()
    with processes.worker(), processes.scheduler():
        processes.WebServer(_printing(lines)).run([listener])


@click.command()
@port_option
@host_option
@metrics_option
def web(host: str, port: int, metrics: str | None) -> None:
    """Run only the web server. Needs REDIS_URL."""
    _need_redis()
    listener = _listen(host, port)
    load_studio()
    from studio.runtime import processes

    _prepare(metrics)
    processes.WebServer(_printing(_welcome())).run([listener])


@click.command()
@metrics_option
def worker(metrics: str | None) -> None:
    """Run only a Celery worker. Needs REDIS_URL."""
    _need_redis()
    load_studio()
    from studio.runtime import processes

    _prepare(metrics)
    with processes.worker():
        click.echo("The worker is running.")
        processes.wait_for_stop_signal()


@click.command()
@metrics_option
def scheduler(metrics: str | None) -> None:
    """Run only the scheduler, which starts the sweeps. Needs REDIS_URL."""
    _need_redis()
    load_studio()
    from studio.runtime import processes

    _prepare(metrics, with_totals=True)
    with processes.scheduler():
        click.echo("The scheduler is running.")
        processes.wait_for_stop_signal()


def _need_redis() -> None:
    if not os.environ.get("REDIS_URL"):
        raise click.ClickException(
            "Separate processes talk through Redis. Set REDIS_URL, or use studio start."
        )
    if not os.environ.get("DATABASE_URL"):
        warning = "DATABASE_URL is not set, so every process must have this same data folder."
        click.echo(f"Warning: {warning}", err=True)


def _prepare(metrics_address: str | None, *, with_totals: bool = False) -> None:
    from django.conf import settings

    from studio.calls import spans

    tuning.allow_many_connections()
    tuning.let_threads_finish_their_turns()
    tuning.give_large_blocks_back()
    if settings.STUDIO_TRACES:
        spans.tracer()  # Now, so that no call waits for the import.
    if not metrics_address:
        return
    from studio.runtime import metrics

    host, _, port = metrics_address.rpartition(":")
    try:
        metrics.serve(host.strip("[]") or "127.0.0.1", int(port), with_totals=with_totals)
    except (OSError, OverflowError, ValueError) as error:
        raise click.ClickException(f"Cannot serve metrics on {metrics_address}: {error}") from None


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=4096)
    except OSError as error:
        raise click.ClickException(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another with --port."
        ) from None
    shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]", "::1": "[::1]"}.get(host, host)
    home.remember_url(os.environ.get("STUDIO_URL") or f"http://{shown}:{port}")
    return listener


def _welcome() -> list[str]:
    from django.conf import settings

    from studio.accounts import actions

    url = settings.STUDIO_URL
    lines = [
        f"Connector Studio is ready at {url}",
        f"  Inbox:  {url}/inbox/",
        f"  Set-up: {url}/admin/",
    ]
    if person := actions.administrator_without_password():
        link = actions.invitation_link(person)
        lines += ["", f"To sign in as {person.username}, choose a password here:", f"  {link}"]
    return lines


def _printing(lines: list[str]) -> Callable[[], None]:
    return lambda: click.echo("\n".join(["", *lines, ""]))
