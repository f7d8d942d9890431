"""The web server, the worker and the scheduler, apart or in one process."""

import gc
import logging
import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import uvicorn
from celery import beat
from celery.worker import WorkController, state
from django.conf import settings
from django.urls import get_resolver
from kombu.exceptions import OperationalError

from connectors import kinds
from connectors.lib import loop, process
from studio.calls.messaging import announcements, dispatch
from studio.calls.upkeep import restoring
from studio.celery import app
from studio.runtime.scheduler import Scheduler

logger = logging.getLogger(__name__)
_stopping = threading.Event()


class WebServer(uvicorn.Server):
    def __init__(self, when_ready: Callable[[], None]) -> None:
        from studio.asgi import application

        options: dict[str, Any] = {"access_log": False, "log_config": None, "server_header": False}
        config = uvicorn.Config(
            application, ws="none", timeout_keep_alive=75, timeout_graceful_shutdown=5, **options
        )
        super().__init__(config)
        self.when_ready = when_ready

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        for urlconf in ("studio.urls", "studio.api_urls"):
            get_resolver(urlconf).url_patterns  # noqa: B018  (imports the views)
        await super().startup(sockets)
        gc.freeze()  # What start-up made is here to stay, so collections need not walk it.
        self.when_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        announcements.release_all()
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Unlike uvicorn's, this does not raise the signal again: the worker has yet to drain."""
        with _on_stop_signal(self.handle_exit):
            yield


@contextmanager
def worker() -> Iterator[None]:
    """A Celery worker in a thread. On leaving, calls under way are finished and recorded."""
    app.loader.import_default_modules()
    if settings.REDIS_URL:
        app.amqp.queues.select_add(dispatch.queue_of(process.ID))
    controller = WorkController(
        app=app, without_gossip=True, without_mingle=True, without_heartbeat=True
    )
    thread = _essential_thread("worker", controller.start)
    try:
        yield
    finally:
        _stopping.set()
        # What Celery's own signal handler sets: an exit code.
        state.should_stop = 0  # type: ignore[assignment]
        thread.join(10)
        loop.drain()
        loop.run(kinds.close_all())
        restoring.leave_one_file()


@contextmanager
def scheduler() -> Iterator[None]:
    service = beat.Service(app, max_interval=1, scheduler_cls=Scheduler)
    _essential_thread("scheduler", service.start)
    with suppress(OperationalError):  # Its own first sweep is two seconds away.
        app.send_task("studio.calls.tasks.sweep")
    try:
        yield
    finally:
        _stopping.set()
        service.stop()


def _essential_thread(name: str, work: Callable[[], None]) -> threading.Thread:
    """If it dies, the process stops, so that a supervisor notices and starts another."""

    def run() -> None:
        try:
            work()
        finally:
            if not _stopping.is_set():
                logger.critical("The %s has died, so Studio is stopping.", name)
                os.kill(os.getpid(), signal.SIGTERM)

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread


def wait_for_stop_signal() -> None:
    gc.freeze()
    stop = threading.Event()
    with _on_stop_signal(lambda *_: stop.set()):
        stop.wait()


@contextmanager
def _on_stop_signal(handler: Callable[..., None]) -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
