"""A pinned version as it binds today, once later versions have had their say."""

from dataclasses import dataclass, replace
from uuid import UUID

from django.db.models import QuerySet

from connectors import actions, kinds, policy, signin
from connectors.lib import config_cache
from connectors.lib.config_cache import Snapshot
from connectors.models import Connector, Discovery, Version
from connectors.targets.target import Target
from connectors.tools import Tool
from connectors.vault import store


@dataclass(frozen=True)
class Pinned:
    connector: Connector
    version: Version
    tools: dict[str, Tool]  # By the server's name, with the strictest switches.
    endpoint: Version  # Unsaved: the version, with the newest sign-in for its address.
    blocked: str | None  # Why the policy blocks it.
    personal_binding: str | None
    changed: dict[str, str]  # The tools that the server has changed since staff reviewed them.
    newest: dict[str, Tool]  # As staff last saved them for this address.
    # The newest version that calls through this one say something about: same server and sign-in.
    speaks_for: int | None

    def served(self, name: str) -> str:
        """The digest of what the server's tool now is, as far as Studio knows."""
        if not kinds.of(self.connector).server_defines_tools:
            return ""  # The version itself says what is sent.
        return self.changed.get(name) or self.newest.get(name, self.tools[name]).digest


def pinned(snapshot: Snapshot, version_id: UUID) -> Pinned | None:
    version = Version.objects.select_related("connector").filter(pk=version_id).first()
    if version is None:
        return None
    tools = {tool.name: tool for tool in version.tools}
    signin_from, dropped = version, set[str]()
    later_versions = version.connector.versions.filter(number__gt=version.number)
    for later in later_versions.order_by("number").iterator(chunk_size=20):
        if later.url == version.url:  # What another server lacks says nothing about this one.
            if later.document != signin_from.document:
                dropped.clear()  # Nor does a document that has been replaced.
            dropped |= {tool.name for tool in later.tools if tool.gone}
            signin_from = later
        for newer in later.tools:
            if tool := tools.get(newer.name):
                if tool.read_only and not newer.read_only:
                    hints = {"annotations": newer.definition.get("annotations")}
                    tool = replace(tool, definition=tool.definition | hints)
                tools[newer.name] = replace(
                    tool, enabled=tool.enabled and newer.enabled, ask=tool.ask or newer.ask
                )
    tools |= {name: replace(tools[name], gone=True) for name in dropped & tools.keys()}
    shared = ("signin", "signin_options", "allow_http")
    endpoint = version.propose(**{name: getattr(signin_from, name) for name in shared})
    blocked = policy.objection(snapshot, endpoint)
    found = Discovery.objects.only("changed", "changed_elsewhere").get(connector=version.connector)
    changed = found.changed_elsewhere.get(version.url, found.changed)
    binding = signin.personal_binding(endpoint)
    return Pinned(
        version.connector,
        version,
        tools,
        endpoint,
        blocked,
        binding,
        changed,
        {tool.name: tool for tool in signin_from.tools},
        signin_from.number if signin_from.address == version.address else None,
    )


def target(snapshot: Snapshot, version_id: UUID) -> Target:
    """Raises a `Failure`. The first time, this may wait for the secret store."""
    found = snapshot.get(pinned, version_id)
    assert found is not None
    secrets = store.get(found.endpoint.secret_name)
    return kinds.of(found.connector).target(snapshot, found.endpoint, secrets)


def versions_in_use(connectors: QuerySet[Connector]) -> list[Version]:
    """For each address that is the newest or that an agent uses, the version with its sign-in."""
    versions = Version.objects.filter(connector__in=connectors).select_related("connector")
    deployed = actions.users_of(connectors)
    newest: dict[tuple[UUID, str], Version] = {}
    in_use = set()
    for version in versions.defer("tools_json").order_by("connector__name", "number"):
        newest[address := (version.connector_id, version.url)] = version
        if version.pk in deployed or version.pk == version.connector.current_id:
            in_use.add(address)
    return [version for address, version in newest.items() if address in in_use]


def personal_versions(*, even_if_off: bool = False, only: UUID | None = None) -> dict[str, Version]:
    """What people can connect to, by binding. `only` is a connector's id."""
    connectors = Connector.objects.filter(enabled__in=[True, not even_if_off])
    versions = versions_in_use(connectors.filter(pk=only) if only else connectors)
    return {binding: v for v in versions if (binding := signin.personal_binding(v))}


def tool_names() -> list[str]:
    """Of every connector, as agents spell them."""
    return config_cache.current().get(_tool_names)


def _tool_names(_: Snapshot) -> list[str]:
    connectors = Connector.objects.select_related("current").exclude(current=None)
    return [kinds.public_name(c, tool) for c in connectors.iterator(20) for tool in c.latest.tools]
