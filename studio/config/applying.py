"""Making the set-up match a configuration file."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from django.core.exceptions import ValidationError as ModelValidationError
from django.db import models, transaction
from rest_framework.exceptions import ValidationError
from rest_framework.fields import get_error_detail

from connectors import actions as connectors
from connectors import discovery, signin, strict, tools
from connectors.discovery import Found
from connectors.models import Connector, Version
from connectors.signin.base import Secrets
from studio.accounts.actions import make_staff
from studio.accounts.models import Person
from studio.agents import actions as agents
from studio.agents.models import Agent
from studio.config.document import Document
from studio.config.format import File

Entry = dict[str, Any]


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def apply(document: Document, *, dry_run: bool = False) -> Report:
    """All or nothing. A dry run is the same work, rolled back."""

    @contextmanager
    def at(*place: str | int) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise document.invalid(strict.flatten(error.detail, place)) from None
        except ModelValidationError as error:
            raise document.invalid(strict.flatten(get_error_detail(error), place)) from None

    with at():
        file = File().run_validation(document.data)

    # Servers are asked before the transaction starts, so that no lock waits for the network.
    servers = []
    for index, entry in enumerate(file.get("connectors", [])):
        with at("connectors", index):
            servers.append(_propose(entry, Connector.objects.filter(slug=entry["slug"]).first()))
    findings = discovery.look_now(servers)

    report = Report()
    with transaction.atomic():
        for entry in file.get("people", []):
            _person(entry, report)
        for index, entry in enumerate(file.get("connectors", [])):
            with at("connectors", index):
                _connector(entry, findings[index], report)
        for index, entry in enumerate(file.get("agents", [])):
            with at("agents", index):
                _agent(entry, report)
        transaction.set_rollback(dry_run)
    return report


def _person(entry: Entry, report: Report) -> None:
    person = Person.objects.filter(username=entry["username"]).first()
    is_new = person is None
    person = person or Person.objects.create_user(entry["username"])
    changed = _update(person, entry, "email")
    if entry.get("staff", person.is_staff) != person.is_staff:
        if entry["staff"]:
            make_staff(person)
        else:
            _update(person, {"is_staff": False}, "is_staff")
        changed = True
    if is_new or changed:
        report.changes.append(f"person {person.username}: {'created' if is_new else 'updated'}")


def _propose(entry: Entry, connector: Connector | None) -> tuple[Version, Secrets]:
    if connector is None and "url" not in entry:
        raise ValidationError({"url": "A new connector needs a URL."})
    connector = connector or Connector(slug=entry["slug"], name=entry["slug"])
    try:
        columns, entered = signin.read(entry.get("signin", {}), connector.current)
    except ValidationError as error:
        raise ValidationError({"signin": error.detail}) from None
    columns |= _pick(entry, "url", "transport", "timeout", "allow_http", "guide")
    proposed = (connector.current or Version(connector=connector)).propose(**columns)
    proposed.connector = connector
    return proposed, connectors.complete_secrets(proposed, entered)


def _connector(entry: Entry, found: Found, report: Report) -> None:
    slug = entry["slug"]
    existing = Connector.objects.filter(slug=slug).first()
    proposed, secrets = _propose(entry, existing and connectors.lock(existing))
    if existing is None:
        proposed.connector.save()
    updated = _update(proposed.connector, entry, "name", "description", "enabled")

    named = entry.get("tools", {})
    choices = proposed.presets | {
        n: proposed.presets.get(n, {}) | dict(s) for n, s in named.items()
    }
    merged = tools.merge(
        proposed.tools, found.listing, choices=choices, hold_new=bool(proposed.tools)
    )
    _must_exist(named, merged, "tools")
    proposed = proposed.propose(merged, presets={} if merged else choices)
    version = connectors.save_version(proposed, secrets, by=None, note="From a file")
    discovery.record(proposed, found)

    if version:
        count = f"{tools.count_enabled(merged)} of {sum(not tool.gone for tool in merged)} tools on"
        report.changes.append(f"connector {slug}: saved {version}, {count}")
    elif updated:
        report.changes.append(f"connector {slug}: updated")
    if found.failure:
        later = "" if merged else " Studio will keep asking for its tools."
        report.warnings.append(
            f"connector {slug}: {found.failure.detail} ({found.failure.code}){later}"
        )
    report.warnings += [f"connector {slug}: skipped {reason}" for reason in found.skipped]
    if held := [tool.name for tool in merged if tool.held and not tool.gone]:
        report.warnings.append(
            f"connector {slug}: new tools stay off until named: {', '.join(held)}"
        )


def _agent(entry: Entry, report: Report) -> None:
    slug = entry["slug"]
    agent, is_new = Agent.objects.get_or_create(slug=slug, defaults={"name": slug})
    if "owner" in entry:
        entry = entry | {"owner": _people([entry["owner"]], "owner")[0] if entry["owner"] else None}
    changed = _update(agent, entry, "name", "enabled", "rate_limit", "owner")
    if "approvers" in entry:
        approvers = set(_people(entry["approvers"], "approvers"))
        changed |= approvers != set(agent.approvers.all())
        agent.approvers.set(approvers)
    if "connectors" in entry:
        changed |= agents.attach(agent, _attachments(entry["connectors"]))
    done = ["created"] if is_new else ["updated"] if changed else []
    if agents.deploy(agent, by=None):
        done.append("deployed")
    if done:
        report.changes.append(f"agent {slug}: {' and '.join(done)}")


def _attachments(entries: list[Entry]) -> dict[Connector, list[str] | None]:
    known = Connector.objects.in_bulk([entry["slug"] for entry in entries], field_name="slug")
    wanted = {}
    for entry in entries:
        if (connector := known.get(entry["slug"])) is None:
            raise ValidationError({"connectors": f"There is no connector named {entry['slug']}."})
        if "tools" in entry:
            _must_exist(entry["tools"], connector.latest.tools, "connectors")
        wanted[connector] = sorted(set(entry["tools"])) if "tools" in entry else None
    return wanted


def _must_exist(names: Iterable[str], known: list[tools.Tool], key: str) -> None:
    """A misspelt name would leave the real tool as it was, which may be on."""
    offered = [tool.name for tool in known]
    for name in set(names) - set(offered) if offered else ():
        close = get_close_matches(name, offered, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise ValidationError({key: f"The server has no tool named {name}.{hint}"})


def _people(usernames: list[str], key: str) -> list[Person]:
    known = Person.objects.in_bulk(usernames, field_name="username")
    if missing := [name for name in usernames if name not in known]:
        raise ValidationError(
            {key: f"There is no person named {missing[0]}. Add them under people."}
        )
    return list(known.values())


def _pick(entry: Entry, *keys: str) -> Entry:
    return {key: entry[key] for key in keys if key in entry}


def _update(row: models.Model, entry: Entry, *keys: str) -> bool:
    changed = {
        key: value for key, value in _pick(entry, *keys).items() if getattr(row, key) != value
    }
    for key, value in changed.items():
        setattr(row, key, value)
    row.save(update_fields=changed)
    return bool(changed)
