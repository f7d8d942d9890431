"""Applying one entry under `plans` or `agents`."""

from django.contrib.auth.models import Group
from rest_framework.exceptions import ValidationError

from connectors.importing.entries import ConfigEntry
from connectors.models import Connector
from studio.accounts.models import Person
from studio.agents import actions as agents
from studio.agents.models import Agent, Plan
from studio.config import rule_entries
from studio.config.entries import Report, link, must_exist, update


def apply_plan(entry: ConfigEntry, report: Report) -> None:
    if "max_tools" not in entry and not Plan.objects.filter(slug=entry["slug"]).exists():
        raise ValidationError({"max_tools": "A new plan needs this."})
    defaults = {"name": entry["slug"], "max_tools": entry.get("max_tools")}
    plan, is_new = Plan.objects.get_or_create(slug=entry["slug"], defaults=defaults)
    if update(plan, entry, "name", "max_tools") or is_new:
        report.changes.append(f"plan {plan.slug}: {'created' if is_new else 'updated'}")


def apply_agent(entry: ConfigEntry, report: Report, *, deploy: bool = True) -> None:
    slug = entry["slug"]
    agent, is_new = Agent.objects.get_or_create(slug=slug, defaults={"name": slug})
    if "owner" in entry:
        entry = entry | {"owner": _people([entry["owner"]], "owner")[0] if entry["owner"] else None}
    if "plan" in entry:
        plan = Plan.objects.filter(slug=entry["plan"]).first()
        if entry["plan"] and plan is None:
            raise ValidationError({"plan": f"There is no plan named {entry['plan']}."})
        entry = entry | {"plan": plan}
    changed = update(
        agent,
        entry,
        "name",
        "enabled",
        "rate_limit",
        "owner",
        "plan",
        "grant_minutes",
        "callback_url",
        "search_tools",
    )
    for key in ("approvers", "users"):
        if key in entry:
            changed |= link(getattr(agent, key), _people(entry[key], key))
    if "user_groups" in entry:
        groups = Group.objects.in_bulk(entry["user_groups"], field_name="name")
        if missing := [name for name in entry["user_groups"] if name not in groups]:
            raise ValidationError({"user_groups": f"There is no group named {missing[0]}."})
        changed |= link(agent.user_groups, groups.values())
    if "rules" in entry:
        changed |= rule_entries.apply(agent, entry["rules"], f"agent {slug}", report)
    if "connectors" in entry:
        changed |= agents.attach(agent, _attachments(entry["connectors"]))
    done = ["created"] if is_new else ["updated"] if changed else []
    if deploy and agents.deploy(agent, by=None):
        done.append("deployed")
    if done:
        report.changes.append(f"agent {slug}: {' and '.join(done)}")


def _attachments(entries: list[ConfigEntry]) -> dict[Connector, list[str] | None]:
    known = Connector.objects.in_bulk([entry["slug"] for entry in entries], field_name="slug")
    wanted = {}
    for entry in entries:
        if (connector := known.get(entry["slug"])) is None:
            raise ValidationError({"connectors": f"There is no connector named {entry['slug']}."})
        if "tools" in entry:
            must_exist(entry["tools"], connector.latest.tools, "connectors")
        wanted[connector] = sorted(set(entry["tools"])) if "tools" in entry else None
    return wanted


def _people(usernames: list[str], key: str) -> list[Person]:
    known = Person.objects.in_bulk(usernames, field_name="username")
    if missing := [name for name in usernames if name not in known]:
        raise ValidationError(
            {key: f"There is no person named {missing[0]}. Add them under people."}
        )
    return list(known.values())
