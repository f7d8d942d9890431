"""Commands that look after stored secrets. Both are safe to run again, and beside a server."""

import click

from studio.cli.common import reporting_failures
from studio.runtime.startup import load_studio


@click.command()
def move_secrets() -> None:
    """Move every secret into the store that STUDIO_SECRET_STORE names."""
    load_studio()
    from django.conf import settings

    from connectors.audit import log
    from connectors.vault import store

    with reporting_failures():
        done = f"Moved {store.move_all()} to the store {settings.STUDIO_SECRET_STORE}."
    log.record("moved", "the secrets", [done])
    click.echo(done)


@click.command()
def rotate_key() -> None:
    """Encrypt every stored secret with a new key.

    Where STUDIO_ENCRYPTION_KEY is set, first put a new key at its front, as NEW,OLD, in every
    process. Otherwise this makes the key.
    """
    load_studio()
    from django.conf import settings

    from connectors.audit import log
    from connectors.vault import keys, store

    if not settings.STUDIO_ENCRYPTION_KEY:
        keys.add_new()
    elif "," not in settings.STUDIO_ENCRYPTION_KEY:
        raise click.ClickException("Set STUDIO_ENCRYPTION_KEY to NEW,OLD in every process first.")
    done, unopened = store.encrypt_again()
    log.record("rotated", "the encryption key")
    where = (
        "STUDIO_ENCRYPTION_KEY"
        if settings.STUDIO_ENCRYPTION_KEY
        else settings.STUDIO_ENCRYPTION_KEY_FILE
    )
    click.echo(f"Encrypted {done} again, with the first key in {where}.")
    if unopened:
        raise click.ClickException(
            f"No key opens these, so they are unchanged: {', '.join(unopened)}"
        )
    click.echo("Only older backups need the other keys there.")
