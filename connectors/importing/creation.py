"""Making a new connector from an entry, for whichever kind of file it came from."""

from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from rest_framework.exceptions import ValidationError as EntryError

from connectors import actions, kinds, signin, tools
from connectors.guides import renaming
from connectors.importing import entries
from connectors.importing.entries import ConfigEntry
from connectors.lib import slugs, text, validation
from connectors.lib.people import Person
from connectors.models import Connector


@dataclass
class Imported:
    connectors: list[Connector] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)  # Each with the reason.


@transaction.atomic
def create(
    given: ConfigEntry,
    *,
    by: Person | None,
    note: str,
    listing: list[dict[str, Any]] | None = None,
    takes_secrets: bool = False,
    reviewed: dict[str, Any] | None = None,
    written_for: str = "",
) -> Connector:
    """With an id, and so an External ID, of its own. Raises a ValidationError.

    With `reviewed`, a write goes without asking only if its definition has the digest given there.
    `written_for` is the slug by which the entry's guide names its tools.
    """
    try:
        data = entries.ConnectorEntry().run_validation(given)
        data["slug"] = slugs.free(data["slug"], Connector.objects.all())
        if written_for:
            _rename_tools(data, written_for)
        if "name" in data:  # People choose by name.
            data["name"] = _free_name(data["name"])
        data.pop("allow_http", None)
        connector = entries.new_connector(data)
        proposed, entered = entries.propose(data, connector)
    except EntryError as error:
        problems = validation.flatten(error.detail)
        raise ValidationError(
            [f"{validation.spell(at)}: {said}" for at, said in problems]
        ) from None
    if entered and not takes_secrets:
        raise ValidationError(
            "The file holds a secret, which a Library file never does. Remove it."
        )

    choices = entries.choices(data, {})
    if reviewed is not None and kinds.of(connector).lists_tools:  # Else the tool is in the entry.
        for name, switches in choices.items():
            if switches.get("ask") is False:
                switches["digest"] = text.excerpt(str(reviewed.get(name, "")), 64)
    merged = tools.merge(proposed.tools, listing, choices=choices)
    details = entries.details(data) | {"tools_reviewed": False}
    actions.save_connector(
        proposed.with_tools(merged, choices), entered or None, details, by=by, note=note
    )
    return connector


def require_free(slug: str | None) -> None:
    if slug and Connector.objects.filter(slug=slug).exists():
        raise ValidationError(f"Another connector has the slug {slug}.")


def next_step(connector: Connector) -> str:
    version = connector.latest
    if actions.needs_credential(version):
        return "It needs a credential."
    if version.signin_options.get("role_arn"):
        return "It has a new External ID: see Role setup on its page."
    if signin.personal_binding(version):
        return "Each person connects to it under Connections."
    if version.tools and kinds.of(connector).lists_tools:
        on, offered = len(version.enabled_tools), sum(not tool.gone for tool in version.tools)
        return f"{on:,} of its {offered:,} tools are on. Review them."
    return "Review its tools."


def _rename_tools(data: ConfigEntry, old_slug: str) -> None:
    """Agents know tools by their slug, so the entry's own names for them must follow it."""
    slug, switches = data["slug"], data.get("tools", {})
    if kinds.of(entries.new_connector(data)).lists_tools:
        rename = partial(renaming.renamed, old_slug=old_slug, new_slug=slug, tool_names=switches)
    else:
        rename = partial(renaming.renamed_webhook, old_slug=old_slug, new_slug=slug)
        if old_slug in switches:
            switches[slug] = switches.pop(old_slug)
    for key in data.keys() & {"guide", "description"}:
        data[key] = rename(data[key])


def _free_name(wanted: str) -> str:
    candidates = (wanted if n == 1 else f"{wanted[:90]} {n}" for n in count(1))
    return next(name for name in candidates if not Connector.objects.filter(name=name).exists())
