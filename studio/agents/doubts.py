"""What may be a mistake in a rule. Tools and people can still arrive, so it is saved anyway."""

from collections.abc import Iterator

from django.db.models import Count, Q

from approvals.models import Rule
from connectors.lib import config_cache
from studio.agents import toolset
from studio.agents.models import Agent

MOST_NAMED = 5


def about(rule: Rule, tool_names: list[str]) -> Iterator[str]:
    if not any(map(rule.is_about, tool_names)):
        yield f"No connector has a tool that matches {rule.tool}."
    if shortage := about_people(rule):
        yield shortage


def about_people(rule: Rule) -> str:
    name, shortage = rule if rule.pk else "This rule", _shortage(rule)
    return f"{name} needs {rule.approvers} to allow a call, and {shortage}." if shortage else ""


def _shortage(rule: Rule) -> str | None:
    if rule.group:
        count = rule.group.user_set.filter(is_active=True).count()
        if count == rule.approvers and rule.exclude_person:
            return f"{rule.group} has {count - 1} when the run is for one of its members"
        return f"{rule.group} has {count}" if count < rule.approvers else None
    if rule.approvers == 1:  # The owner or a superuser is always left to ask.
        return None
    active = Count("approvers", filter=Q(approvers__is_active=True))
    short = Agent.objects.annotate(count=active).filter(count__lt=rule.approvers).order_by("name")
    if rule.requester_id:
        own = short.filter(pk=rule.requester_id).first()
        return f"the agent has {own.count}" if own else None
    said = [f"the agent {agent} has {agent.count}" for agent in short if _has_tool(agent, rule)]
    if (more := len(said) - MOST_NAMED) > 0:
        said[MOST_NAMED:] = [f"{more} more have too few"]
    return ", ".join(said)


def _has_tool(agent: Agent, rule: Rule) -> bool:
    pins = toolset.newest_pins(agent.pk) | toolset.deployed_pins(agent.deployment_id)
    tools = toolset.of(config_cache.current(), pins).tools.values()
    return any(each.given and rule.is_about(each.name) for each in tools)
