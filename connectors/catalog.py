"""A pinned version as it binds today, once later versions have had their say."""

from dataclasses import dataclass, replace
from uuid import UUID

from connectors.egress import rules
from connectors.models import Connector, Version
from connectors.revision import Snapshot
from connectors.target import Target
from connectors.tools import Tool
from connectors.vault import store


@dataclass(frozen=True)
class Pinned:
    connector: Connector
    version: Version
    tools: dict[str, Tool]  # By the server's name, with the strictest switches.
    signin_from: Version  # The newest version with the same address.


def pinned(_: Snapshot, version_id: UUID) -> Pinned | None:
    version = Version.objects.select_related("connector").filter(pk=version_id).first()
    if version is None:
        return None
    tools = {tool.name: tool for tool in version.tools}
    signin_from = version
    later_versions = version.connector.versions.filter(number__gt=version.number)
    for later in later_versions.order_by("number").iterator(chunk_size=20):
        if later.url == version.url:
            signin_from = later
        for newer in later.tools:
            if tool := tools.get(newer.name):
                if tool.read_only and not newer.read_only:
                    hints = {"annotations": newer.definition.get("annotations")}
                    tool = replace(tool, definition=tool.definition | hints)
                tools[newer.name] = replace(
                    tool,
                    enabled=tool.enabled and newer.enabled,
                    ask=tool.ask or newer.ask,
                    # What another server lacks says nothing about this one.
                    gone=tool.gone or (newer.gone and later.url == version.url),
                )
    return Pinned(version.connector, version, tools, signin_from)


def target(snapshot: Snapshot, version_id: UUID) -> Target:
    """Raises a `Failure` if the credential is missing."""
    found = snapshot.get(pinned, version_id)
    assert found is not None
    endpoint = found.version.propose(
        signin=found.signin_from.signin,
        signin_options=found.signin_from.signin_options,
        allow_http=found.signin_from.allow_http,
    )
    return Target.build(endpoint, store.get(endpoint.secret_name), snapshot.get(rules.load))
