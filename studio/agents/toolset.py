"""The tools that an agent's deployment gives it."""

from dataclasses import dataclass, field

from connectors import catalog
from connectors.catalog import Pinned
from connectors.revision import Snapshot
from connectors.tools import Tool
from studio.agents.models import Pin


@dataclass(frozen=True)
class Entry:
    name: str  # As agents spell it.
    pinned: Pinned
    tool: Tool
    given: bool  # False if the agent has only some of the connector's tools, and not this one.

    @property
    def usable(self) -> bool:
        connector_is_on = self.pinned.connector.enabled and not self.pinned.blocked
        return self.given and connector_is_on and self.tool.enabled and not self.tool.gone


@dataclass(frozen=True)
class Toolset:
    connectors: list[Pinned] = field(default_factory=list)
    entries: dict[str, Entry] = field(default_factory=dict)

    def usable(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.usable]


def load(snapshot: Snapshot, deployment_id: int | None) -> Toolset:
    toolset = Toolset()
    pins = Pin.objects.filter(deployment=deployment_id).order_by("version__connector__slug")
    for version_id, only in pins.values_list("version", "tools"):
        if (pinned := snapshot.get(catalog.pinned, version_id)) is None:
            continue  # Deleted a moment ago.
        toolset.connectors.append(pinned)
        for tool in pinned.tools.values():
            name = pinned.connector.public_name(tool)
            entry = Entry(name, pinned, tool, given=only is None or tool.name in only)
            toolset.entries.setdefault(name, entry)
    return toolset
