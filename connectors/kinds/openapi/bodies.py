"""What an operation's body is: its media type, its schema and how its fields are written."""

from typing import Any

from connectors.kinds.openapi import files, media
from connectors.kinds.openapi.document import mapping
from connectors.kinds.openapi.requests import STYLES
from connectors.kinds.openapi.schemas import Schemas, Unsupported


def read(schemas: Schemas, given: Any) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """How to send it, its schema, and whether it is required."""
    given = schemas.follow(given)
    sending, schema = _content(schemas, given.get("content") or {"application/json": {}})
    if not media.is_exact(sending["body"]):
        raise Unsupported(f"its body's type, {sending['body']}, is not one that can be sent.")
    described = {"description": given["description"]} if given.get("description") else {}
    return sending, schema | described, given.get("required") is True


def _content(schemas: Schemas, content: Any) -> tuple[dict[str, Any], dict[str, Any]]:
    kind, about = best_media(content)
    bare, schema = media.bare(kind), mapping(about.get("schema"))
    multipart = next((each for each in content if media.bare(each) == media.MULTIPART), None)
    if multipart and bare in (media.FORM, media.MULTIPART):
        form = files.Form(schemas, parts := mapping(content[multipart]))
        if bare == media.MULTIPART or form.files or form.others_are_files:
            return {"body": media.MULTIPART} | form.sending() | _encoding(parts), form.schema
    if bare == media.FORM:
        return {"body": kind} | _encoding(about), schema
    if bare == "application/*+json" or (
        bare == "*/*" and not files.is_file(schemas.follow(schema))
    ):
        return {"body": "application/json"}, schema
    if media.is_json(kind):
        return {"body": kind}, schema
    if bare.startswith("text/"):
        return {"body": kind.replace("text/*", "text/plain")}, files.TEXT

    schema = schemas.follow(schema)
    if schema.keys() & {"properties", "items", *files.COMBINERS} or bare.startswith("multipart/"):
        raise Unsupported(f"its body is {bare}. Studio sends JSON, forms, text and files.")
    kinds = [each for each in map(media.bare, content) if not each.startswith("multipart/")]
    usual = media.BYTES if "*" in kind or media.BYTES in kinds else kind
    return {"body": usual, "is_file": True}, files.whole_body(schema, kinds)


def _encoding(about: dict[str, Any]) -> dict[str, Any]:
    styles = {name: _style(mapping(each)) for name, each in mapping(about.get("encoding")).items()}
    return {"encoding": styles} if styles else {}


def _style(given: dict[str, Any]) -> list[Any] | None:
    if not given.keys() & {"style", "explode"}:
        return ["json", False] if media.is_json(str(given.get("contentType"))) else None
    style = given["style"] if given.get("style") in STYLES["query"] else "form"
    return [style, given.get("explode", style == "form") is True]


def best_media(content: Any) -> tuple[str, dict[str, Any]]:
    """The type to send, of those that are offered, and what the document says about it."""

    def preference(kind: str) -> tuple[bool, ...]:
        return (
            media.bare(kind) == "application/json",
            media.is_json(kind),
            media.bare(kind) in (media.FORM, "*/*"),
            media.bare(kind) == media.MULTIPART,
            media.bare(kind).startswith("text/"),
        )

    if not isinstance(content, dict):
        raise Unsupported("its content is not an object.")
    kind = max(content, key=preference)
    return kind.strip(), mapping(content[kind])
