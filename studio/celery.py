"""The Celery application."""

from typing import Any

from celery import Celery, signals
from django.db import close_old_connections

# Celery's own Django fix-up would reopen SQLite for every task.
app = Celery("studio", fixups=[])
app.config_from_object("django.conf:settings", namespace="CELERY")
app.set_default()


@signals.task_postrun.connect
def release_connection(**_: Any) -> None:
    close_old_connections()


@signals.setup_logging.connect
def keep_django_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
