from datetime import UTC, datetime

import click

from studio.runtime.startup import load_studio


@click.command()
@click.option("--format", "form", type=click.Choice(["jsonl", "csv"]), default="jsonl")
@click.option("--since", type=click.DateTime(), help="A date, or a date and time, in UTC.")
@click.option("--after", type=int, default=0, metavar="ID", help="Only entries with a higher id.")
def audit(form: str, since: datetime | None, after: int) -> None:
    """Print the audit log, oldest first."""
    load_studio()
    from connectors.audit import export
    from connectors.audit.models import Entry

    entries = Entry.objects.filter(**{"at__gte": since.replace(tzinfo=UTC)} if since else {})
    click.echo(export.FORMATS[form][0].encode(), nl=False)
    part = "-"
    while part:
        part, after = export.next_part(entries, form, after)
        click.echo(part.encode(), nl=False)
