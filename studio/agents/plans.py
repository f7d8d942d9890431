"""A plan's limit on an agent's tools."""

from studio.agents.models import Plan
from studio.agents.toolset import Toolset
from studio.refusal import Refusal


def enforce(plan: Plan | None, toolset: Toolset) -> None:
    """The one check, for saving, deploying, the playground, REST and MCP."""
    count = sum(entry.counts for entry in toolset.tools.values())
    if plan and count > plan.max_tools:
        message = f"That is {count} tools, and the plan {plan} allows {plan.max_tools}."
        raise Refusal("plan_limit", f"{message} Remove some, or choose another plan.")


def paused() -> Refusal:
    return Refusal(
        "deployment_paused",
        "This agent is paused because it had more tools than its plan allows. "
        "Staff need to deploy it again.",
    )
