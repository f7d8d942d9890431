"""Importing whatever staff have: an mcp.json, an OpenAPI document or a Library file."""

from django.core.exceptions import ValidationError

from connectors.importing import library, mcp_json, openapi
from connectors.importing.creation import Imported
from connectors.importing.replacing import Replacement
from connectors.lib import datafile
from connectors.lib.people import Person


def install(
    source: bytes | str, *, slug: str | None = None, url: str | None = None, by: Person | None
) -> Imported | Replacement:
    """`source` is a file's content, or an OpenAPI document's URL. Raises a ValidationError."""
    if isinstance(source, str):
        return openapi.install(openapi.fetch(source), source_url=source, slug=slug, url=url, by=by)
    data = datafile.read(source)
    data = data if isinstance(data, dict) else {}
    if data.keys() & {"openapi", "swagger"}:
        return openapi.install(data, source_url="", slug=slug, url=url, by=by)
    if url:
        raise ValidationError("The API's URL is only for an OpenAPI document.")
    if library.FORMAT in data:
        return Imported([library.install(data, slug=slug, by=by)])
    if (servers := mcp_json.servers_in(data)) is None:
        raise ValidationError(
            "This is not an mcp.json, an OpenAPI document or a Library file. "
            "For a configuration file, use studio apply."
        )
    if slug:
        raise ValidationError("An mcp.json names its own servers, so it takes no slug.")
    return mcp_json.install(servers, by=by)
