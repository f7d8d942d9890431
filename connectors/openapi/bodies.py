"""What an operation's body is: its media type, its schema and where it has files."""

import re
from typing import Any

from connectors.openapi.document import mapping
from connectors.openapi.requests import FORM, STYLES
from connectors.openapi.schemas import Schemas, Unsupported
from connectors.openapi.uploads import MULTIPART

MOST_FORM_PARTS = 50
CONTENT = {"text": {"type": "string"}, "base64": {"type": "string"}}
FILE = {
    "type": "object",
    "description": "A file. Give its content as either text or base64.",
    "properties": {"filename": {"type": "string"}, "content_type": {"type": "string"}, **CONTENT},
    "additionalProperties": False,
}


def read(schemas: Schemas, given: Any) -> tuple[dict[str, Any], dict[str, Any], bool]:
    """How to send it, its schema, and whether it is required."""
    given = schemas.follow(given)
    kind, about = best_media(given.get("content") or {"application/json": {}})
    if media_of(kind) in ("*/*", "application/*+json"):
        kind = "application/json"
    media, schema = media_of(kind), mapping(about.get("schema"))
    sending: dict[str, Any] = {"body": kind}
    if media.startswith("text/") and not is_json(media):
        schema = {"type": "string"}
    elif media == MULTIPART:
        form = _Form(schemas)
        schema, sending["files"] = form.schema(schema), sorted(form.files)
    elif not (is_json(media) or media == FORM):
        schema, sending["is_file"] = _whole_file(schemas, media, schema), True
    if not re.fullmatch(r"[\w.+-]+/[\w.+-]+( *;[ -~]*[!-~])?", kind, re.ASCII):
        raise Unsupported(f"its body's type, {kind}, is not one that can be sent.")
    if media in (FORM, MULTIPART) and (encoding := mapping(about.get("encoding"))):
        sending["encoding"] = {k: _field_style(mapping(v)) for k, v in encoding.items()}
    described = {"description": given["description"]} if given.get("description") else {}
    return sending, schema | described, given.get("required") is True


def _whole_file(schemas: Schemas, media: str, given: dict[str, Any]) -> dict[str, Any]:
    schema = schemas.follow(given)
    has_parts = schema.keys() & {"properties", "items", "allOf", "anyOf", "oneOf"}
    if has_parts or media.startswith("multipart/"):
        raise Unsupported(f"its body is {media}. Studio sends JSON, forms, text and files.")
    return _file_schema(schema) | {"properties": CONTENT}


def _is_file(schema: dict[str, Any]) -> bool:
    """As 3.0 says it, as 3.1 does, or as documents converted from Swagger do."""
    is_raw = "contentMediaType" in schema and "contentEncoding" not in schema
    return schema.get("format") == "binary" or is_raw or schema.get("type") == "file"


def _file_schema(given: dict[str, Any]) -> dict[str, Any]:
    return FILE | {"description": f"{given.get('description') or ''} {FILE['description']}".strip()}


class _Form:
    """Finds the files among a multipart form's fields."""

    def __init__(self, schemas: Schemas) -> None:
        self.schemas, self.parts_read = schemas, 0
        self.files: set[str] = set()

    def schema(self, given: Any) -> Any:
        """With each file as a `FILE`."""
        if not isinstance(given, dict):
            return given
        self.parts_read += 1
        if self.parts_read > MOST_FORM_PARTS:
            raise Unsupported(f"its form is made of over {MOST_FORM_PARTS} schemas.")
        form = dict(self.schemas.follow(given))
        for key in ("allOf", "anyOf", "oneOf"):
            if isinstance(form.get(key), list):
                form[key] = [self.schema(each) for each in form[key]]
        if fields := mapping(form.get("properties")):
            form["properties"] = {name: self._field(name, each) for name, each in fields.items()}
        return form

    def _field(self, name: str, given: Any) -> Any:
        field = self.schemas.follow(mapping(given))
        if _is_file(field):
            self.files.add(name)
            return _file_schema(field)
        if _is_file(self.schemas.follow(mapping(field.get("items")))):
            self.files.add(name)
            return field | {"items": FILE}
        return given


def _field_style(given: dict[str, Any]) -> list[Any] | None:
    if not given.keys() & {"style", "explode"}:
        return ["json", False] if is_json(str(given.get("contentType"))) else None
    style = given["style"] if given.get("style") in STYLES["query"] else "form"
    return [style, given.get("explode", style == "form") is True]


def best_media(content: Any) -> tuple[str, dict[str, Any]]:
    def preference(kind: str) -> tuple[bool, ...]:
        media = media_of(kind)
        return (
            media == "application/json",
            is_json(media),
            media in (FORM, "*/*"),
            media == MULTIPART,
            media.startswith("text/"),
        )

    if not isinstance(content, dict):
        raise Unsupported("its content is not an object.")
    kind = max(content, key=preference)
    return kind.strip(), mapping(content[kind])


def media_of(kind: str) -> str:
    return kind.partition(";")[0].strip().lower()


def is_json(media: str) -> bool:
    return media.endswith(("/json", "+json"))
