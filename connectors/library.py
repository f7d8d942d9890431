"""Sharing a connector version as a file. It carries no secret, and reads no environment."""

import json
from itertools import count
from typing import Any

from django.core.exceptions import ValidationError
from django.db import transaction
from rest_framework.exceptions import ValidationError as EntryError

from connectors import actions, entry, signin, strict, tools
from connectors.models import Connector, LibraryEntry, Version

FORMAT = "connector-studio-library"
MAX_BYTES = 4 * 2**20


def publish(version: Version, *, by: Any) -> LibraryEntry:
    described = entry.describe(version, lambda key: "")
    # These are for whoever installs it to decide.
    del described["enabled"], described["allow_http"]
    document = json.dumps({FORMAT: 1, "connector": described}, indent=2)
    connector = version.connector
    about = {"name": connector.name, "description": connector.description, "published_by": by}
    return LibraryEntry.objects.get_or_create(
        document=document, version=version.number, defaults=about
    )[0]


@transaction.atomic
def install(content: bytes, *, slug: str | None = None, by: Any) -> Connector:
    """A new connector, with an id and so an External ID of its own. Raises a ValidationError."""
    try:
        data = entry.ConnectorEntry().run_validation(
            _connector_in(content) | ({"slug": slug} if slug else {})
        )
        if slug and Connector.objects.filter(slug=slug).exists():
            raise ValidationError(f"Another connector has the slug {slug}.")
        data["slug"] = _free_slug(data["slug"])
        if Connector.objects.filter(name=data.get("name")).exists():  # People choose by name.
            data["name"] = f"{data['name'][:55]} ({data['slug']})"
        data.pop("allow_http", None)
        connector = entry.new_connector(data)
        proposed, entered = entry.propose(data, connector)
    except EntryError as error:
        problems = strict.flatten(error.detail, ("connector",))
        raise ValidationError(
            [f"{strict.spell(place)}: {message}" for place, message in problems]
        ) from None
    if entered:
        raise ValidationError(
            "The file holds a secret, which a Library file never does. Remove it."
        )

    connector.description = data.get("description", "")
    connector.tools_reviewed = False
    connector.save()
    choices = {name: dict(switches) for name, switches in data.get("tools", {}).items()}
    merged = tools.merge(proposed.tools, None, choices=choices)
    actions.save_version(
        proposed.propose(merged, presets={} if merged else choices), by=by, note="From the Library"
    )
    return connector


def next_step(connector: Connector) -> str:
    version = connector.latest
    if actions.needs_credential(version):
        return "It needs a credential."
    if version.signin_options.get("role_arn"):
        return "It has a new External ID: see Role setup on its page."
    if signin.personal_binding(version):
        return "Each person connects to it under Connections."
    return "Review its tools."


def _connector_in(content: bytes) -> dict[str, Any]:
    if len(content) > MAX_BYTES:
        raise ValidationError("The file is over 4 MB, the limit.")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise ValidationError(f"The file is not valid JSON: {error}.") from None
    if not (
        isinstance(document, dict)
        and FORMAT in document
        and isinstance(document.get("connector"), dict)
    ):
        raise ValidationError(
            "This is not a file from a Library. For a configuration file, use studio apply."
        )
    if document[FORMAT] != 1:
        raise ValidationError("The file is from a newer release of Studio.")
    return document["connector"]


def _free_slug(wanted: str) -> str:
    candidates = (wanted if n == 1 else f"{wanted[:35].rstrip('-_')}-{n}" for n in count(1))
    return next(slug for slug in candidates if not Connector.objects.filter(slug=slug).exists())
