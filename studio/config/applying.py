"""Making the set-up match a configuration file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError as ModelValidationError
from django.db import transaction
from rest_framework.exceptions import ValidationError
from rest_framework.fields import get_error_detail

from connectors import discovery
from connectors.importing.entries import ConfigEntry
from connectors.lib import validation
from connectors.models import Connector
from connectors.webhooks import signing
from studio.accounts.actions import make_staff
from studio.accounts.models import Person
from studio.agents import plans
from studio.agents.models import Agent
from studio.config import agent_entries, connector_entries, rule_entries
from studio.config.document import Document
from studio.config.entries import Report, link, update
from studio.config.format import File
from studio.refusal import Refusal


def apply(document: Document, *, dry_run: bool = False, folder: Path = Path()) -> Report:
    """All or nothing. A dry run is the same work, rolled back. Paths start from `folder`."""

    @contextmanager
    def at(*place: str | int) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            raise document.invalid(validation.flatten(error.detail, place)) from None
        except Refusal as refusal:
            raise document.invalid([(place, refusal.message)]) from None
        except ModelValidationError as error:
            raise document.invalid(validation.flatten(get_error_detail(error), place)) from None

    listed = document.data.get("connectors") if isinstance(document.data, dict) else None
    for index, entry in enumerate(listed if isinstance(listed, list) else ()):
        with at("connectors", index, "document"):
            connector_entries.keep_document(entry, folder)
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
        for index, entry in enumerate(file.get("plans", [])):
            with at("plans", index):
                agent_entries.apply_plan(entry, report)
        for index, entry in enumerate(file.get("agents", [])):
            with at("agents", index):
                agent_entries.apply_agent(entry, report)
        if (rules := file.get("organisation", {}).get("rules")) is not None:
            with at("organisation"):
                if rule_entries.apply(None, rules, "organisation", report):
                    report.changes.append("organisation: rules updated")
        report.warnings += plans.warnings(Agent.objects.all())
        transaction.set_rollback(dry_run)
    return report


def _person(entry: ConfigEntry, report: Report) -> None:
    person = Person.objects.filter(username=entry["username"]).first()
    is_new = person is None
    person = person or Person.objects.create_user(entry["username"])
    changed = update(person, entry, "email")
    if "groups" in entry:
        groups = [Group.objects.get_or_create(name=name)[0] for name in entry["groups"]]
        changed |= link(person.groups, groups)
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


def _organisation(entry: ConfigEntry, report: Report) -> None:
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
