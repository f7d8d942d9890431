"""Saving a connector and its versions, and telling the apps above of it."""

from typing import Any
from uuid import UUID

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.dispatch import Signal

from connectors import compare, kinds, tools
from connectors.actions.findings import discover_afresh, keep_findings
from connectors.actions.secrets import replace_secrets
from connectors.audit import log
from connectors.lib.people import Person
from connectors.models import Connector, Version
from connectors.signin.base import Secrets

# Sent with `version` when a connector that had no tools gets its first.
first_tools_found = Signal()
# Sent with `names`, as agents spell them.
asking_turned_on = Signal()
# Sent with `connectors`. This app does not know what an agent is, so it asks.
find_users = Signal()


def lock(connector: Connector) -> Connector:
    """The connector as it is now, kept from other writers until the transaction ends."""
    return Connector.objects.select_for_update(no_key=True).get(pk=connector.pk)


@transaction.atomic
def save_connector(
    proposed: Version,
    secrets: Secrets | None,
    details: dict[str, Any],
    *,
    by: Person | None,
    note: str = "",
) -> Version | None:
    """Save a connector, new or not, with `details` such as its name. Then as `save_version`."""
    connector = proposed.connector
    changed = [name for name, value in details.items() if getattr(connector, name) != value]
    for name in changed:
        setattr(connector, name, details[name])
    connector.save(update_fields=changed if connector.current else None)
    return save_version(proposed, secrets, by=by, note=note)


@transaction.atomic
def save_version(
    proposed: Version, secrets: Secrets | None = None, *, by: Person | None, note: str = ""
) -> Version | None:
    """Save a proposal as the next version, or return None if it changes nothing.

    The connector must be saved, and locked by `lock` since the proposal was made.
    Without `secrets`, those stored for the address stay.
    """
    connector, current = proposed.connector, proposed.connector.current
    _check_enabled_count(proposed)
    replaces_secret = secrets is not None and replace_secrets(proposed, secrets)
    if current and current.state() == proposed.state() and not replaces_secret:
        return None
    _append(proposed, by, note or ("New credential" if current and replaces_secret else ""))
    if current is None or current.endpoint() != proposed.endpoint() or replaces_secret:
        discover_afresh(current, proposed)
    keep_findings(connector, {})
    if current:
        _announce_asking(current, proposed)
    log.record("saved", connector, _summary(current, proposed, replaces_secret), by=by)
    if current and not current.tools and proposed.tools:
        first_tools_found.send(Connector, version=proposed)
    return proposed


def _check_enabled_count(proposed: Version) -> None:
    enabled, limit = tools.count_enabled(proposed.tools), settings.STUDIO_MAX_ENABLED_TOOLS
    if enabled > limit:
        message = f"{enabled} tools are on, and one connector can have {limit}. Switch some off."
        raise ValidationError({"tools": message})


def _append(version: Version, by: Person | None, note: str) -> None:
    connector = version.connector
    version.number = connector.current.number + 1 if connector.current else 1
    version.enabled_tools = [tool.name for tool in version.tools if tool.enabled and not tool.gone]
    version.saved_by, version.note = by, note
    version.save()
    connector.current = version
    connector.save(update_fields=["current"])


def _announce_asking(old: Version, new: Version) -> None:
    quiet = {tool.name for tool in old.tools if not tool.ask}
    if now_asking := [tool for tool in new.tools if tool.ask and tool.name in quiet]:
        names = [kinds.public_name(new.connector, tool) for tool in now_asking]
        asking_turned_on.send(Connector, names=names)


def _summary(old: Version | None, new: Version, replaces_secret: bool) -> list[str]:
    lines = [f"{new} {new.note}".strip(), *(["Credential: replaced"] if replaces_secret else [])]
    return lines + compare.for_log(old, new)


@transaction.atomic
def accept_changes(connector: Connector, digests: set[str], *, by: Person | None) -> Version | None:
    """Save these of the server's new definitions. Nothing else that it has changed is taken."""
    connector = lock(connector)
    saved, listing = connector.latest.tools, connector.discovery.listing
    merged = tools.merge(saved, listing, accepted=digests)
    kept = [new if new.digest in digests else old for old, new in zip(saved, merged, strict=False)]
    return save_version(connector.latest.propose(kept), by=by, note="Accepted changed tools")


@transaction.atomic
def switch(connector: Connector, *, on: bool) -> None:
    connector.enabled = on
    connector.save(update_fields=["enabled"])


def users_of(connectors: QuerySet[Connector]) -> dict[UUID, list[Any]]:
    """The agents that are deployed with each version."""
    answers: Any = find_users.send(Connector, connectors=connectors)
    return {pk: users for _, answer in answers for pk, users in answer.items()}
