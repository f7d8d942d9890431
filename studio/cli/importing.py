"""The command that imports a file."""

import sys
from typing import TYPE_CHECKING

import click

from studio.runtime.startup import load_studio

if TYPE_CHECKING:
    from connectors.importing.creation import Imported
    from connectors.importing.replacing import Replacement


@click.command("import")
@click.argument("source", metavar="FILE")
@click.option("--slug", help="For the new connector. That of an OpenAPI one replaces its document.")
@click.option("--url", help="The API's address, in place of the one in an OpenAPI document.")
@click.option("--yes", is_flag=True, help="Replace a connector's document without asking.")
def import_(source: str, slug: str | None, url: str | None, yes: bool) -> None:
    """Import an mcp.json, a Library file, or an OpenAPI document, which may also be a URL.

    It never reads the environment.
    """
    load_studio()
    from django.conf import settings
    from django.core.exceptions import ValidationError

    from connectors import actions, discovery
    from connectors.importing import creation, files, replacing
    from connectors.templatetags.untrusted import escaped

    given: str | bytes = source
    if not source.startswith(("https://", "http://")):
        file = click.File("rb").convert(source, None, click.get_current_context())
        given = file.read(settings.STUDIO_MAX_UPLOAD_BYTES + 1)
    try:
        done = files.install(given, slug=slug, url=url, by=None)
        if isinstance(done, replacing.Replacement):
            done = _replace(done, is_agreed=yes)
    except ValidationError as error:
        raise click.ClickException(
            escaped(f"Nothing was imported. {' '.join(error.messages)}")
        ) from None
    unknown = [
        connector.latest
        for connector in done.connectors
        if connector.enabled
        and not (connector.latest.tools or actions.needs_credential(connector.latest))
    ]
    findings = discovery.look_now(
        [(version, actions.stored_secrets(version)) for version in unknown]
    )
    for version, found in zip(unknown, findings, strict=True):
        discovery.record_from_command(version, found)
        version.connector.refresh_from_db()
        if found.failure:
            click.echo(f"Warning: {version.connector.slug}: {found.failure.detail}", err=True)
    for connector in done.connectors:
        click.echo(f"connector {connector.slug}: imported. {creation.next_step(connector)}")
    for reason in done.skipped:
        click.echo(escaped(f"Skipped {reason}"))


def _replace(replacement: "Replacement", *, is_agreed: bool) -> "Imported":
    """A script cannot be asked, so it is stopped only from what looks like a mistake."""
    from connectors.importing import creation, replacing
    from connectors.templatetags.untrusted import escaped

    connector = replacement.current.connector
    if replacement.changes_nothing:
        click.echo(f"connector {connector.slug}: it has this document already.")
        return creation.Imported()
    agents = ", ".join(agent.slug for agent in replacement.agents) or "no agent"
    click.echo(
        f"This replaces the document of {connector.slug}, which is used by {agents}.", err=True
    )
    for line in replacement.consequences():
        click.echo(f"  {escaped(line)}", err=True)
    if not is_agreed and sys.stdin.isatty():
        click.confirm("Replace it?", abort=True, err=True)
    elif not is_agreed and replacement.looks_like_a_mistake:
        raise click.ClickException(
            "Nothing was imported, because most of its tools would go. If you mean that, add --yes."
        )
    return creation.Imported([replacing.carry_out(replacement, by=None)], replacement.found.skipped)
