"""The tools that an agent's deployment gives it."""

from dataclasses import dataclass, field
from uuid import UUID

from connectors import catalog, kinds
from connectors.catalog import Pinned
from connectors.guides import subject
from connectors.lib.config_cache import Snapshot
from connectors.tools import Tool
from studio.agents.models import Agent, Attachment, Pin

Pins = dict[UUID, list[str] | None]  # The tools that the agent gets, by version. None is all.


@dataclass(frozen=True)
class AgentTool:
    name: str  # As agents spell it.
    pinned: Pinned
    tool: Tool
    given: bool  # False if the agent has only some of the connector's tools, and not this one.

    @property
    def counts(self) -> bool:
        """Against the plan."""
        return self.given and self.tool.enabled and not self.tool.gone

    @property
    def changed(self) -> bool:
        return self.tool.name in self.pinned.changed

    @property
    def usable(self) -> bool:
        return self.counts and self.pinned.connector.enabled and not self.pinned.blocked


@dataclass(frozen=True, eq=False)
class Toolset:
    connectors: list[Pinned] = field(default_factory=list)
    tools: dict[str, AgentTool] = field(default_factory=dict)
    by_search: bool = False  # The agent is given a search instead of the list.

    def guide(self, pinned: Pinned) -> str:
        """Without the lines about tools that this agent may not use."""
        lines = (
            (line, self.tools.get(subject(line) or "")) for line in pinned.version.guide.split("\n")
        )
        return "\n".join(
            line for line, agent_tool in lines if agent_tool is None or agent_tool.usable
        )

    def usable(self) -> list[AgentTool]:
        return [agent_tool for agent_tool in self.tools.values() if agent_tool.usable]


def newest_pins(agent_id: int) -> Pins:
    return dict(
        Attachment.objects.filter(agent=agent_id).values_list("connector__current", "tools")
    )


def deployed_pins(deployment_id: int | None) -> Pins:
    return dict(Pin.objects.filter(deployment=deployment_id).values_list("version", "tools"))


def of(snapshot: Snapshot, pins: Pins) -> Toolset:
    # One that is not found was deleted a moment ago.
    found = filter(None, (snapshot.get(catalog.pinned, version_id) for version_id in pins))
    toolset = Toolset(sorted(found, key=lambda pinned: pinned.connector.slug))
    for pinned in toolset.connectors:
        only = pins[pinned.version.pk]
        for tool in pinned.tools.values():
            name = kinds.public_name(pinned.connector, tool)
            toolset.tools.setdefault(
                name, AgentTool(name, pinned, tool, only is None or tool.name in only)
            )
    return toolset


def has_undeployed_changes(agent: Agent) -> bool:
    return newest_pins(agent.pk) != deployed_pins(agent.deployment_id)
