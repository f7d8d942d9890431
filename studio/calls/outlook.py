"""Telling someone who has revoked a grant what the next call will do."""

from typing import Any

from django.dispatch import receiver

from approvals import rules
from approvals.models import Approval, Effect
from approvals.rules import grants
from connectors.lib import config_cache
from studio.agents import toolset
from studio.agents.models import Agent

ASKS = "The next call asks again."


@receiver(grants.foresee)
def _of_next_call(approval: Approval, **_: Any) -> str:
    """In the order of `studio.calls.ruling`, for a call whose arguments are not known."""
    snapshot, agent = config_cache.current(), Agent.objects.get(pk=approval.requester_id)
    deployed = toolset.of(snapshot, toolset.deployed_pins(agent.deployment_id))
    agent_tool = deployed.tools.get(name := approval.tool_name)
    if not (agent.enabled and agent_tool and agent_tool.usable):
        return "The agent cannot use this tool at present."
    ruleset = snapshot.get(rules.about, agent.pk, name)
    always = {rule.then: rule for rule in ruleset.unconditional}
    if Effect.DENY in always:
        return f"{always[Effect.DENY]} denies every call to this tool."
    if agent_tool.changed or Effect.ASK in always:
        return ASKS
    reasons = [] if agent_tool.tool.ask else ["the tool is not set to ask"]
    reasons += [f"{rule} allows {'some' if rule.when else 'them'}" for rule in ruleset.allowing]
    version_id = agent_tool.pinned.version.pk
    for grant in grants.covering(snapshot, agent.pk, name, version_id, approval.person_id):
        covered = "one run" if grant.run_id else "them"
        reasons.append(f"another grant by {grant.granted_by} covers {covered}")
    because = " and ".join(dict.fromkeys(reasons))
    return f"Calls can still run without asking, because {because}." if because else ASKS
