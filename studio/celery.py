"""The Celery application."""

from typing import Any

from celery import Celery, signals
from django.conf import settings
from django.db import close_old_connections


def _configuration() -> dict[str, Any]:
    """As plain data. Celery would search Django's settings several times for each task."""
    names = (name for name in dir(settings) if name.startswith("CELERY_"))
    return {name.removeprefix("CELERY_").lower(): getattr(settings, name) for name in names}


# Celery's own Django fix-up would reopen SQLite for every task.
app = Celery("studio", fixups=[])
app.add_defaults(_configuration)
app.set_default()


@signals.task_postrun.connect
def release_connection(**_: Any) -> None:
    close_old_connections()


@signals.setup_logging.connect
def keep_django_logging(**_: Any) -> None:
    """Celery leaves logging alone when this signal has a receiver."""
