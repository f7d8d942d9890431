"""What every command does first."""

import getpass
import os

import click

from studio.runtime import tuning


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
        from studio.runtime.migrating import migrate_if_needed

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
