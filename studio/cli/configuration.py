"""Commands that read and change the set-up."""

from difflib import unified_diff
from pathlib import Path
from typing import BinaryIO

import click

from studio.cli.common import find, reporting_failures
from studio.runtime.startup import load_studio


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
def apply(file: BinaryIO, dry_run: bool) -> None:
    """Make the set-up match a YAML or JSON file, all or nothing. Use - for standard input."""
    load_studio()
    from studio.config import applying, document

    try:
        report = applying.apply(
            document.read(file.read()), dry_run=dry_run, folder=Path(file.name).parent
        )
    except document.Invalid as invalid:
        lines = [f"{file.name} was not applied.", *invalid.problems]
        raise click.ClickException("\n  ".join(lines)) from None
    for warning in report.warnings:
        click.echo(f"Warning: {warning}", err=True)
    click.echo("\n".join(report.changes) or "Nothing to change.")
    if dry_run and report.changes:
        click.echo("This was a dry run. Nothing was saved.")


@click.command()
def export() -> None:
    """Print the set-up in the form that apply reads, with ${REFERENCES} for secrets."""
    load_studio()
    from studio.config import exporting

    click.echo(exporting.export().encode(), nl=False)


@click.command()
@click.argument("slug", metavar="CONNECTOR")
@click.option(
    "--person", metavar="USERNAME", help="Whose account to use, where each has their own."
)
@click.option("--accept", metavar="CODE", help="Accept the changes that were shown with this code.")
def refresh(slug: str, person: str | None, accept: str | None) -> None:
    """Read a server's tools again. Agents get the changes once they are saved."""
    load_studio()
    from connectors import actions, compare, discovery, kinds, tools
    from connectors.templatetags import untrusted
    from connectors.vault import store

    version = find("connectors.Connector", "slug", slug).latest
    if not kinds.of(version).lists_tools:
        raise click.ClickException(
            f"{slug} is a webhook tool, so there is no list of tools to read."
        )
    if discovery.needs_account(version) and not person:
        raise click.ClickException(f"Each person signs in to {slug}. Name one with --person.")
    person_id = find("accounts.Person", "username", person).pk if person else None
    with reporting_failures():
        [found] = discovery.look_now([(version, store.get(version.secret_name))], person_id)
    discovery.record_from_command(version, found)
    if found.failure:
        raise click.ClickException(f"{slug}: {found.failure.detail} ({found.failure.code})")
    for reason in found.skipped:
        click.echo(f"Warning: skipped {reason}", err=True)
    click.echo(f"{slug} offers {len(found.listing or [])} tools.")
    changed = tools.changed(version.tools, found.listing)
    digests = {tool.digest for tool in changed.values()}
    changes = compare.tools(
        version.tools, tools.merge(version.tools, found.listing, accepted=digests)
    )
    for change in changes:
        click.echo(f"  {change.subject}: {change.summary}")
        if change.subject in changed and change.summary == "definition changed":
            lines = unified_diff(change.before.split("\n"), change.after.split("\n"), n=0)
            for line in list(lines)[2:]:
                if not line.startswith("@@"):
                    click.echo(f"    {untrusted.escaped(line)}")
    if changed and accept == tools.code_for(changed):
        saved = actions.accept_changes(version.connector, digests, by=None)
        click.echo(f"Accepted, as {saved}. Agents see the new definitions once they are deployed.")
    elif changed:
        advice = (
            f"Calls to changed tools ask until you accept this: --accept {tools.code_for(changed)}"
        )
        if accept:
            raise click.ClickException(f"That code is not for these changes. {advice}")
        click.echo(advice)
    elif changes and version.tools:
        click.echo(
            "Agents get these once you save the tool settings or run studio apply, "
            "which leaves a new tool off unless the file names it."
        )
