"""Writing the set-up as a configuration file."""

import re
from typing import Any

import yaml

from approvals.models import Rule
from connectors.importing import entries
from connectors.models import Connector
from connectors.webhooks import signing
from studio.accounts.models import Person
from studio.agents.models import Agent, Plan
from studio.config.rule_entries import describe

AGENTS = Agent.objects.select_related("owner", "plan").prefetch_related(
    "approvers", "users", "user_groups", "rules__group", "attachments__connector"
)


class Reference(str):
    """Text that is meant to be expanded. In all other text, ${ is escaped."""


class Dumper(yaml.SafeDumper):
    def represent_data(self, data: Any) -> yaml.Node:
        if isinstance(data, str):
            data = str(data) if isinstance(data, Reference) else data.replace("${", "$${")
        return super().represent_data(data)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def export() -> str:
    variables = {"WEBHOOK_SECRET"}
    file: dict[str, Any] = {
        "people": [
            {
                "username": person.username,
                "email": person.email,
                "staff": person.is_staff,
                "groups": _names(person.groups),
            }
            for person in Person.objects.prefetch_related("groups")
        ],
        "plans": list(Plan.objects.order_by("slug").values("slug", "name", "max_tools")),
        "connectors": [
            _connector(connector, variables)
            for connector in Connector.objects.select_related("current").order_by("slug")
        ],
        "agents": [describe_agent(agent) for agent in AGENTS.order_by("slug")],
    }
    file["organisation"] = {"rules": list(map(describe, Rule.objects.filter(requester=None)))}
    if signing.exists():
        file["organisation"]["signing_secret"] = Reference("${WEBHOOK_SECRET}")
    return yaml.dump(file, Dumper=Dumper, sort_keys=False, allow_unicode=True, width=100)


def _connector(connector: Connector, variables: set[str]) -> dict[str, Any]:
    def reference(key: str) -> str:
        name = re.sub(r"[^A-Z0-9]", "_", f"{connector.slug}_{key}".upper())
        while name in variables:  # Two secrets must never share a variable.
            name += "_"
        variables.add(name)
        return Reference(f"${{{name}}}")

    return entries.describe(connector.latest, reference)


def _names(groups: Any) -> list[str]:
    return sorted(group.name for group in groups.all())


def describe_agent(agent: Agent) -> dict[str, Any]:
    attachments = sorted(agent.attachments.all(), key=lambda attachment: attachment.connector.slug)
    return {
        "slug": agent.slug,
        "name": agent.name,
        "enabled": agent.enabled,
        "owner": agent.owner.username if agent.owner else "",
        "plan": agent.plan.slug if agent.plan else "",
        "approvers": [person.username for person in agent.approvers.all()],
        "rate_limit": agent.rate_limit,
        "grant_minutes": agent.grant_minutes,
        "search_tools": agent.search_tools,
        "callback_url": agent.callback_url,
        "users": [person.username for person in agent.users.all()],
        "user_groups": _names(agent.user_groups),
        "rules": list(map(describe, agent.rules.all())),
        "connectors": [
            a.connector.slug if a.tools is None else {"slug": a.connector.slug, "tools": a.tools}
            for a in attachments
        ],
    }
