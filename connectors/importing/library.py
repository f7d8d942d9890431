"""Sharing a connector version as a file. It carries no secret, and reads no environment."""

import json
from typing import Any

from django.core.exceptions import ValidationError

from connectors import kinds
from connectors.egress import urls
from connectors.importing import creation, entries
from connectors.lib import slugs
from connectors.lib.people import Person
from connectors.lib.secrecy import Secrecy, secrecy
from connectors.lib.validation import pick
from connectors.models import Connector, LibraryEntry, Version
from connectors.vault.masking import SHORTEST

FORMAT = "connector-studio-library"


def publish(version: Version, *, by: Person | None) -> LibraryEntry:
    """Raises a ValidationError."""
    if version.document and not version.document_url:
        raise ValidationError("Its OpenAPI document is a file. Share that file instead.")
    if version.signin == "none" and urls.random_parts(version.url):
        raise ValidationError(
            "It has no sign-in, and part of its URL looks like a key. Publishing would share that."
        )
    for name, value in (*version.headers.items(), *version.query.items()):
        if len(value) >= SHORTEST and secrecy(name, value) > Secrecy.SETTING:
            raise ValidationError(
                f"{name} may be a credential, and publishing would share it. Move it to Sign-in."
            )
    described = entries.describe(version, lambda key: "")
    # These are for whoever installs it to decide.
    del described["enabled"], described["allow_http"]
    reviewed = {tool.name: tool.digest for tool in version.tools if not (tool.ask or tool.gone)}
    document = json.dumps({FORMAT: 1, "connector": described, "reviewed": reviewed}, indent=2)
    about = pick(described, "name", "description") | {"published_by": by}
    return LibraryEntry.objects.get_or_create(
        document=document, version=version.number, defaults=about
    )[0]


def install(data: dict[str, Any], *, slug: str | None = None, by: Person | None) -> Connector:
    """Raises a ValidationError."""
    if data.get(FORMAT) != 1:
        raise ValidationError("The file is from a newer release of Studio.")
    if not isinstance(given := data.get("connector"), dict):
        raise ValidationError("The Library file has no connector in it.")
    creation.require_free(slug)
    original = str(given.get("slug") or "")
    given = given | {"slug": slug or original or slugs.from_name(str(given.get("name", "")), "api")}
    kind = kinds.KINDS.get(str(given.get("kind", Connector().kind)))
    if given.get("tools") and kind and kind.lists_tools:
        given["only_named_tools"] = True  # Nobody has reviewed what the server has added since.
    reviewed = data["reviewed"] if isinstance(data.get("reviewed"), dict) else {}
    return creation.create(
        given, by=by, note="From the Library", reviewed=reviewed, written_for=original
    )
