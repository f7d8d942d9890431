from celery import shared_task
from django.conf import settings

from studio.calls import callbacks, conversations, executor
from studio.calls.executor import server_sessions
from studio.calls.repeats import joining
from studio.calls.upkeep import recovery, retention


@shared_task
def run_calls(call_ids: list[str]) -> None:
    executor.execute(call_ids)


@shared_task
def sweep() -> None:
    recovery.sweep()


@shared_task
def sweep_sessions() -> None:
    server_sessions.sweep()


@shared_task
def call_back() -> None:
    callbacks.outbox.send_due()


@shared_task
def delete_old_runs() -> None:
    callbacks.outbox.forget_old()
    joining.forget_old()
    conversations.forget_old()
    server_sessions.forget_old()
    if settings.STUDIO_KEEP_DAYS:
        retention.delete_older_than(settings.STUDIO_KEEP_DAYS)
