"""Giving an OpenAPI connector another document, once someone has seen what that does."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction

from connectors import actions, tools
from connectors.discovery import Found
from connectors.kinds.openapi import OpenApi, document, operations, sources
from connectors.lib.people import Person
from connectors.models import Connector, Version

DELETED = "The connector has been deleted."


@dataclass(frozen=True)
class Replacement:
    """What a document would make of a connector. Nothing has changed until it is carried out."""

    current: Version
    proposed: Version
    found: Found
    copy: str  # The stored `Document`, so that what was shown is what gets saved.
    title: str
    other_url: str  # The API's address in the document, if that is not the connector's.

    @property
    def changes_nothing(self) -> bool:
        return self.current.state() == self.proposed.state()

    @cached_property
    def dropped(self) -> list[str]:
        return [name for name in self._before if name not in self._after]

    @cached_property
    def added(self) -> list[str]:
        return [name for name in self._after if name not in self._before]

    @cached_property
    def changed(self) -> list[str]:
        return [name for name, now in self._after.items() if self._before.get(name, now) != now]

    @cached_property
    def agents(self) -> list[Any]:
        users = actions.users_of(Connector.objects.filter(pk=self.current.connector_id))
        return sorted((agent for each in users.values() for agent in each), key=str)

    @property
    def looks_like_a_mistake(self) -> bool:
        """A newer document of the same API keeps most of its operations."""
        return bool(self.agents) and len(self.dropped) * 2 > len(self._before)

    def consequences(self) -> list[str]:
        effects = (
            ("Dropped, which agents lose at once", self.dropped),
            ("Changed, which agents get when they are next deployed", self.changed),
            ("Added, and off unless they were on before", self.added),
        )
        lines = [f"{effect}: {_some(names)}." for effect, names in effects if names]
        lines = lines or ["No tool changes."]
        if self.other_url:
            lines.append(
                f"The document is for {self.other_url}, but calls still go to {self.current.url}."
            )
        return lines

    @cached_property
    def _before(self) -> dict[str, str]:
        return _offered(self.current)

    @cached_property
    def _after(self) -> dict[str, str]:
        return _offered(self.proposed)


def plan(connector: Connector, data: Any, found: Found, source_url: str) -> Replacement:
    """Staff choose this document, so its changes count as accepted. New operations start off."""
    current, copy = connector.latest, sources.keep(data)
    accepted = {tool.digest for tool in tools.changed(current.tools, found.listing).values()}
    merged = tools.merge(current.tools, found.listing, hold_new=True, accepted=accepted)
    proposed = current.propose(merged, document=source_url or copy)
    other_url = ""
    with suppress(ValidationError):  # It names none.
        if current.url.rstrip("/") not in (
            named := document.base_url(data, source_url),
            *document.addresses(data),
        ):
            other_url = named
    return Replacement(current, proposed, found, copy, document.about(data, "title"), other_url)


def plan_again(slug: str, copy: str, source_url: str) -> Replacement:
    """For an answer that comes in a later request. Raises a ValidationError."""
    if (connector := Connector.objects.filter(slug=slug, kind=OpenApi.id).first()) is None:
        raise ValidationError(DELETED)
    try:
        data = sources.kept(copy)
    except ValidationError:
        raise ValidationError("The document is no longer kept. Import it again.") from None
    return plan(connector, data, Found(*operations.list_tools(data)), source_url)


@transaction.atomic
def carry_out(replacement: Replacement, *, by: Person | None) -> Connector:
    """Raises a ValidationError if the connector is no longer as the plan found it."""
    proposed = replacement.proposed
    try:
        connector = proposed.connector = actions.lock(proposed.connector)
    except Connector.DoesNotExist:
        raise ValidationError(DELETED) from None
    if connector.current != replacement.current:
        raise ValidationError(f"{connector.current} was saved meanwhile. Import it again.")
    actions.save_version(proposed, by=by, note="A new document")
    actions.keep_findings(connector, replacement.found.columns())
    return connector


def _offered(version: Version) -> dict[str, str]:
    return {tool.name: tool.digest for tool in version.tools if not tool.gone}


def _some(names: list[str], most: int = 20) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
