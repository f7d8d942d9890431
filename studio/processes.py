"""The web server, the worker and the scheduler, apart or in one process."""

import gc
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from celery import beat
from celery.worker import WorkController, state
from django.urls import get_resolver

from connectors import loop
from studio.calls import endings
from studio.celery import app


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
        for urlconf in ("studio.urls", "studio.api.urls"):
            get_resolver(urlconf).url_patterns  # noqa: B018  (imports the views)
        await super().startup(sockets)
        gc.freeze()  # What start-up made is here to stay, so collections need not walk it.
        self.when_ready()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        endings.release_all()
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Unlike uvicorn's, this does not raise the signal again: the worker has yet to drain."""
        with _on_stop_signal(self.handle_exit):
            yield


@contextmanager
def worker() -> Iterator[None]:
    """A Celery worker in a thread. On leaving, calls under way are finished and recorded."""
    from connectors.mcp import sessions

    app.loader.import_default_modules()
    controller = WorkController(
        app=app, without_gossip=True, without_mingle=True, without_heartbeat=True
    )
    thread = threading.Thread(target=controller.start, name="worker", daemon=True)
    thread.start()
    try:
        yield
    finally:
        # What Celery's own signal handler sets: an exit code.
        state.should_stop = 0  # type: ignore[assignment]
        thread.join(10)
        loop.drain()
        loop.run(sessions.close_all())


@contextmanager
def scheduler() -> Iterator[None]:
    service: Any = beat.EmbeddedService(app, thread=True, max_interval=1)
    service.start()
    try:
        yield
    finally:
        service.service.stop()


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
