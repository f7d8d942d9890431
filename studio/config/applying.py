"""Making the set-up match a configuration file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError as ModelValidationError
from django.db import transaction
from rest_framework.exceptions import ValidationError
from rest_framework.fields import get_error_detail

from connectors import discovery, strict
from connectors.entry import Entry
from connectors.models import Connector
from connectors.webhooks import signing
from studio.accounts.actions import make_staff
from studio.accounts.models import Person
from studio.agents import actions as agents
from studio.agents.models import Agent, Plan
from studio.config import connector_entries, rule_entries
from studio.config.document import Document
from studio.config.entries import Report, must_exist, update
from studio.config.format import File
from studio.refusal import Refusal


def apply(document: Document, *, dry_run: bool = False) -> Report:
    """All or nothing. A dry run is the same work, rolled back."""

    @contextmanager
    def at(*place: str | int) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise document.invalid(strict.flatten(error.detail, place)) from None
        except Refusal as refusal:
            raise document.invalid([(place, refusal.message)]) from None
        except ModelValidationError as error:
            raise document.invalid(strict.flatten(get_error_detail(error), place)) from None

    with at():
        file = File().run_validation(document.data)

    # Servers are asked before the transaction starts, so that no lock waits for the network.
    servers = []
    for index, entry in enumerate(file.get("connectors", [])):
        with at("connectors", index):
            servers.append(
                connector_entries.propose(
                    entry, Connector.objects.filter(slug=entry["slug"]).first()
                )
            )
    findings = discovery.look_now(servers)

    report = Report()
    with transaction.atomic():
        _organisation(file.get("organisation", {}), report)
        for index, entry in enumerate(file.get("people", [])):
            with at("people", index):
                _person(entry, report)
        for index, entry in enumerate(file.get("connectors", [])):
            with at("connectors", index):
                connector_entries.apply(entry, servers[index][0], findings[index], report)
        for entry in file.get("plans", []):
            _plan(entry, report)
        for index, entry in enumerate(file.get("agents", [])):
            with at("agents", index):
                _agent(entry, report)
        if (rules := file.get("organisation", {}).get("rules")) is not None:
            with at("organisation"):
                if rule_entries.apply(None, rules, "organisation", report):
                    report.changes.append("organisation: rules updated")
        paused = Agent.objects.filter(deployment__paused=True).values_list("slug", flat=True)
        report.warnings += [
            f"agent {slug}: paused, until it is deployed within its plan" for slug in paused
        ]
        transaction.set_rollback(dry_run)
    return report


def _person(entry: Entry, report: Report) -> None:
    person = Person.objects.filter(username=entry["username"]).first()
    is_new = person is None
    person = person or Person.objects.create_user(entry["username"])
    changed = update(person, entry, "email")
    if "groups" in entry:
        groups = [Group.objects.get_or_create(name=name)[0] for name in entry["groups"]]
        changed |= _link(person.groups, groups)
    if entry.get("staff", person.is_staff) != person.is_staff:
        if entry["staff"] and "groups" in entry:  # Then those say what they may do.
            update(person, {"is_staff": True}, "is_staff")
        elif entry["staff"]:
            make_staff(person)
        elif person.is_superuser:
            raise ValidationError(
                {"staff": "A superuser must stay staff, or nobody could undo it."}
            )
        else:
            update(person, {"is_staff": False}, "is_staff")
        changed = True
    if is_new or changed:
        report.changes.append(f"person {person.username}: {'created' if is_new else 'updated'}")


def _organisation(entry: Entry, report: Report) -> None:
    if (secret := entry.get("signing_secret")) and not signing.is_current(secret):
        if secret.startswith("whsec_"):
            report.warnings.append(
                "organisation: the signing secret is used as it is typed, so a whsec_ value will "
                "not verify. Give receivers the one on the Organisation page."
            )
        elif len(secret) < 16:
            report.warnings.append("organisation: the signing secret is short enough to guess.")
        signing.rotate(secret)
        report.changes.append("organisation: new signing secret")


def _plan(entry: Entry, report: Report) -> None:
    defaults = {"name": entry["slug"], "max_tools": entry["max_tools"]}
    plan, is_new = Plan.objects.get_or_create(slug=entry["slug"], defaults=defaults)
    if update(plan, entry, "name", "max_tools") or is_new:
        report.changes.append(f"plan {plan.slug}: {'created' if is_new else 'updated'}")


def _agent(entry: Entry, report: Report) -> None:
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
    )
    for key in ("approvers", "users"):
        if key in entry:
            changed |= _link(getattr(agent, key), _people(entry[key], key))
    if "user_groups" in entry:
        groups = Group.objects.in_bulk(entry["user_groups"], field_name="name")
        if missing := [name for name in entry["user_groups"] if name not in groups]:
            raise ValidationError({"user_groups": f"There is no group named {missing[0]}."})
        changed |= _link(agent.user_groups, groups.values())
    if "rules" in entry:
        changed |= rule_entries.apply(agent, entry["rules"], f"agent {slug}", report)
    if "connectors" in entry:
        changed |= agents.attach(agent, _attachments(entry["connectors"]))
    done = ["created"] if is_new else ["updated"] if changed else []
    if agents.deploy(agent, by=None):
        done.append("deployed")
    if done:
        report.changes.append(f"agent {slug}: {' and '.join(done)}")


def _link(links: Any, wanted: Iterable[Any]) -> bool:
    changed = set(wanted) != set(links.all())
    links.set(wanted)
    return changed


def _attachments(entries: list[Entry]) -> dict[Connector, list[str] | None]:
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
