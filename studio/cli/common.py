import getpass
import os
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import click

from studio import tuning


def load_studio() -> None:
    import django
    from django.core.exceptions import ImproperlyConfigured
    from django.db import OperationalError

    tuning.collect_garbage_less_often()
    os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
    try:
        django.setup()
        from connectors.audit import log
        from connectors.audit.models import Via
        from studio.database import migrate_if_needed

        log.actor.set((Via.COMMAND, _account))
        migrate_if_needed()
    except OperationalError as error:
        raise click.ClickException(f"The database cannot be used: {error}") from None
    except (ImproperlyConfigured, OSError, ValueError) as error:
        raise click.ClickException(f"Studio cannot start with these settings: {error}") from None


def _account() -> str:
    """Marked, so that it cannot be taken for one of Studio's people."""
    try:
        return f"shell:{os.environ.get('SUDO_USER') or getpass.getuser()}"[:150]
    except (KeyError, OSError):  # In a container, the id may have no name.
        return f"shell:{os.getuid()}"


def find(label: str, field: str, value: str) -> Any:
    """The row of a model, such as "agents.Agent", or an error that names the closest one."""
    from django.apps import apps

    model = apps.get_model(label)
    if found := model.objects.filter(**{field: value}).first():
        return found
    close = get_close_matches(value, list(model.objects.values_list(field, flat=True)), n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise click.ClickException(f"There is no {model._meta.verbose_name} named {value}.{hint}")


@contextmanager
def reporting_failures() -> Iterator[None]:
    from connectors.failures import Failure

    try:
        yield
    except Failure as failure:
        raise click.ClickException(f"{failure.detail} ({failure.code})") from None
