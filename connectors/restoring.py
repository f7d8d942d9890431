"""Going back to an earlier version of a connector."""

from dataclasses import replace

from django.db import transaction

from connectors import actions
from connectors.lib.people import Person
from connectors.models import Version


@transaction.atomic
def restore(version: Version, *, by: Person | None) -> Version | None:
    """Save an old version as a new one. A replaced credential or a dropped tool stays away."""
    connector = version.connector = actions.lock(version.connector)
    same_address = connector.versions.filter(url=version.url)[0]
    # Tools that came later stay listed, so that agents which have them can still be bound.
    names = {tool.name for tool in version.tools}
    later = [
        replace(tool, enabled=False) for tool in connector.latest.tools if tool.name not in names
    ]
    dropped = {tool.name for tool in same_address.tools if tool.gone}
    proposed = version.propose(
        [replace(tool, gone=tool.gone or tool.name in dropped) for tool in version.tools] + later,
        signin=same_address.signin,
        signin_options=same_address.signin_options,
    )
    return actions.save_version(proposed, by=by, note=f"Restored {version}")
