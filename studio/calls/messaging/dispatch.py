"""Telling the workers about queued calls. The message may arrive twice or never."""

from datetime import datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.utils import timezone
from kombu import Exchange, Queue

from studio.celery import app

RESEND_AFTER = timedelta(seconds=10)


def overdue_at() -> datetime:
    return timezone.now() + RESEND_AFTER


def queue_of(worker: str) -> Queue:
    """One worker's own queue, for the calls whose SSE stream it has."""
    name = f"studio.worker.{worker}"
    return Queue(name, Exchange("studio.workers"), name, auto_delete=True)


def after_commit(call_ids: list[UUID], *, worker: str = "") -> None:
    def send() -> None:
        ids = [pk.hex for pk in call_ids]
        # Workers declare the queue, and nobody reads Celery's description of the arguments.
        app.send_task(
            "studio.calls.tasks.run_calls",
            [ids],
            queue=queue_of(worker) if worker else None,  # type: ignore[arg-type]
            ignore_result=True,
            declare=[],
            argsrepr="",
            kwargsrepr="",
        )

    if call_ids:
        # If the broker is down, the calls are safe in their rows and the sweep sends them later.
        transaction.on_commit(send, robust=True)
