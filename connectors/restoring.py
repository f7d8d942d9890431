"""Going back to an earlier version of a connector."""

from dataclasses import replace

from django.db import transaction

from connectors import actions, kinds
from connectors.lib.people import Person
from connectors.models import Version


@transaction.atomic
def restore(version: Version, *, by: Person | None) -> Version | None:
    """Save an old version as a new one. A replaced credential stays away.

    So does a tool that its own server or document has dropped since.
    """
    connector = version.connector = actions.lock(version.connector)
    same_address = connector.versions.filter(url=version.url)
    last_signin, last_listing = same_address[0], same_address.filter(document=version.document)[0]
    # Tools that came later stay listed, so that agents which have them can still be bound.
    names = {tool.name for tool in version.tools}
    later = [
        replace(tool, enabled=False) for tool in connector.latest.tools if tool.name not in names
    ]
    offered = {tool.name for tool in last_listing.tools if not tool.gone}
    proposed = version.propose(
        [replace(t, gone=t.gone or t.name not in offered) for t in version.tools + later],
        signin=last_signin.signin,
        signin_options=last_signin.signin_options,
    )
    details = {"description": description_in(version)}
    return actions.save_connector(proposed, None, details, by=by, note=f"Restored {version}")


def description_in(version: Version) -> str:
    """The connector's. That of a webhook is also its tool's, so each version has its own."""
    connector = version.connector
    if kinds.of(connector).lists_tools:
        return connector.description
    said = version.tools[0].description
    is_blank = said == connector.name != connector.description  # The name stood in for it.
    return "" if is_blank else said
