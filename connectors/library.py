"""Sharing a connector version as a file. It carries no secret, and reads no environment."""

import json
from typing import Any

from django.core.exceptions import ValidationError

from connectors import entry
from connectors.importing import creation
from connectors.models import Connector, LibraryEntry, Version

FORMAT = "connector-studio-library"


def publish(version: Version, *, by: Any) -> LibraryEntry:
    """Raises a ValidationError."""
    if version.document and not version.document_url:
        raise ValidationError("Its OpenAPI document is a file. Share that file instead.")
    described = entry.describe(version, lambda key: "")
    # These are for whoever installs it to decide.
    del described["enabled"], described["allow_http"]
    document = json.dumps({FORMAT: 1, "connector": described}, indent=2)
    connector = version.connector
    about = {"name": connector.name, "description": connector.description, "published_by": by}
    return LibraryEntry.objects.get_or_create(
        document=document, version=version.number, defaults=about
    )[0]


def install(data: dict[str, Any], *, slug: str | None = None, by: Any) -> Connector:
    """Raises a ValidationError."""
    if data.get(FORMAT) != 1:
        raise ValidationError("The file is from a newer release of Studio.")
    if not isinstance(given := data.get("connector"), dict):
        raise ValidationError("The Library file has no connector in it.")
    creation.require_free(slug)
    return creation.create(given | ({"slug": slug} if slug else {}), by=by, note="From the Library")
