"""A plan's limit on an agent's tools."""

from studio.agents.models import AgentQuerySet, Plan
from studio.agents.toolset import Toolset
from studio.refusal import Refusal


def excess(plan: Plan | None, toolset: Toolset) -> str:
    """The one check, for saving, deploying, the playground, REST and MCP. Empty if it fits."""
    count = sum(entry.counts for entry in toolset.tools.values())
    if plan and count > plan.max_tools:
        return f"That is {count} tools, and the plan {plan} allows {plan.max_tools}."
    return ""


def enforce(plan: Plan | None, toolset: Toolset) -> None:
    if found := excess(plan, toolset):
        raise Refusal("plan_limit", f"{found} Remove some, or choose another plan.")


def warnings(agents: AgentQuerySet) -> list[str]:
    slugs = agents.paused().values_list("slug", flat=True)
    return [f"agent {slug}: paused, until it is deployed within its plan" for slug in slugs]


def paused() -> Refusal:
    return Refusal(
        "deployment_paused",
        "This agent is paused because it had more tools than its plan allows. "
        "Staff need to deploy it again.",
    )
