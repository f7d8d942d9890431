"""What an agent's page says about its deployments."""

from collections import defaultdict
from typing import Any

from studio.agents import toolset
from studio.agents.models import Agent, Pin

MOST_LISTED = 20


def describe(agent: Agent) -> dict[str, Any]:
    listed = list(agent.deployments.select_related("deployed_by").order_by("-number")[:MOST_LISTED])
    holds: dict[int | None, list[str]] = defaultdict(list)
    pins = Pin.objects.filter(deployment__in=listed).order_by("version__connector__slug")
    for deployment_id, slug, number, tools in pins.values_list(
        "deployment", "version__connector__slug", "version__number", "tools"
    ):
        only = "" if tools is None else f" (only {', '.join(tools)})" if tools else " (no tools)"
        holds[deployment_id].append(f"{slug} v{number}{only}")
    in_use = holds[agent.deployment_id]
    return {
        "pins": pins.filter(deployment=agent.deployment_id)
        .select_related("version__connector__current")
        .defer("version__tools_json", "version__connector__current__tools_json"),
        "undeployed_changes": toolset.has_undeployed_changes(agent),
        "earlier_deployments": [
            (earlier, holds[earlier.pk], holds[earlier.pk] == in_use and not agent.is_paused)
            for earlier in listed[1:]
        ],
    }
