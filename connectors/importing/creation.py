"""Making a new connector from an entry, for whichever kind of file it came from."""

import re
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from django.utils.text import slugify
from rest_framework.exceptions import ValidationError as EntryError

from connectors import actions, kinds, signin, tools
from connectors.importing import entries
from connectors.importing.entries import ConfigEntry
from connectors.lib import text, validation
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
) -> Connector:
    """With an id, and so an External ID, of its own. Raises a ValidationError.

    With `reviewed`, a write goes without asking only if its definition has the digest given there.
    """
    try:
        data = entries.ConnectorEntry().run_validation(given)
        data["slug"] = _free_slug(data["slug"])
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


def slug_from(name: str) -> str:
    slug = re.sub(r"[_-]{2,}", "-", slugify(re.sub(r"[./]", "-", name)))[:36].strip("-_")
    return slug if slug[:1].isalpha() and slug != "studio" else f"api-{slug}".strip("-")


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
        on, offered = len(version.enabled_tools), len(version.tools)
        return f"{on:,} of its {offered:,} tools are on. Review them."
    return "Review its tools."


def _free_slug(wanted: str) -> str:
    candidates = (wanted if n == 1 else f"{wanted[:35].rstrip('-_')}-{n}" for n in count(1))
    return next(slug for slug in candidates if not Connector.objects.filter(slug=slug).exists())


def _free_name(wanted: str) -> str:
    candidates = (wanted if n == 1 else f"{wanted[:90]} {n}" for n in count(1))
    return next(name for name in candidates if not Connector.objects.filter(name=name).exists())
