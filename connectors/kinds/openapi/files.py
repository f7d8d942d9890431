"""Finding the files in a body's schema, and the schema by which an agent gives one."""

import re
from itertools import zip_longest
from typing import Any

from connectors.kinds.openapi import media
from connectors.kinds.openapi.document import mapping
from connectors.kinds.openapi.schemas import Schemas, Unsupported

MOST_FORM_PARTS = 50
# How far into a field to look. An optional list of references has three wrappers.
MOST_WRAPPERS, MOST_CHOICES = 3, 4
COMBINERS = ("allOf", "anyOf", "oneOf")
TEXT = {"type": "string"}
CONTENT = {"text": TEXT, "base64": TEXT | {"pattern": r"^[A-Za-z0-9+/=\s]*$"}}


def is_file(schema: dict[str, Any]) -> bool:
    """As 3.0 says it, as 3.1 does, or as documents converted from Swagger do."""
    is_raw = "contentMediaType" in schema and "contentEncoding" not in schema
    return schema.get("format") == "binary" or is_raw or schema.get("type") == "file"


def whole_body(given: dict[str, Any], kinds: list[str]) -> dict[str, Any]:
    """Where the document offers several types, the agent says which one its file has."""
    if len(kinds) == 1 and "*" not in kinds[0]:
        return _file(given)
    # Not `re.escape`: JavaScript clients refuse a pattern with an escaped hyphen.
    choices = "|".join(re.sub(r"[^\w/*-]", ".", kind).replace("*", "[^/;]+") for kind in kinds)
    content_type = {"pattern": f"^({choices})(;.*)?$", "description": ", ".join(kinds)}
    needed = [] if media.BYTES in kinds or "*/*" in kinds else ["content_type"]
    return _file(given, content_type=TEXT | content_type) | {"required": needed}


def _file(given: dict[str, Any], **more: Any) -> dict[str, Any]:
    how = "A file. Give its content as either text or base64."
    return {
        "type": "object",
        "description": f"{given.get('description') or ''} {how}".strip(),
        "properties": more | CONTENT,
        "anyOf": [{"required": [key]} for key in CONTENT],
        "additionalProperties": False,
    }


class Form:
    """A multipart form. Its `schema` has a file's schema wherever the document has a file."""

    def __init__(self, schemas: Schemas, about: dict[str, Any]) -> None:
        self._schemas, self._parts_read = schemas, 0
        self.types: dict[str, Any] = {
            name: kind
            for name, encoding in mapping(about.get("encoding")).items()
            if media.is_exact(kind := mapping(encoding).get("contentType"))
        }
        self.names: set[str] = set()
        self.files: set[str] = set()
        self.others_are_files = False
        self.schema = self._form(mapping(about.get("schema")))

    def sending(self) -> dict[str, Any]:
        """What `uploads.multipart` needs to know."""
        named = {"named_fields": sorted(self.names)} if self.others_are_files else {}
        return {"files": sorted(self.files), "part_types": self.types} | named

    def _form(self, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        self._parts_read += 1
        if self._parts_read > MOST_FORM_PARTS:
            raise Unsupported(f"its form is made of over {MOST_FORM_PARTS} schemas.")
        form = dict(self._schemas.follow(given))
        for key in COMBINERS:
            if isinstance(form.get(key), list):
                form[key] = [self._form(each) for each in form[key]]
        if fields := mapping(form.get("properties")):
            form["properties"] = {name: self._field(name, each) for name, each in fields.items()}
        if other := self._with_files(form.get("additionalProperties")):
            form["additionalProperties"], self.others_are_files = other, True
        return form

    def _field(self, name: str, given: Any) -> Any:
        self.names.add(name)
        # In 3.1, a file can be a field with no type, whose encoding says what it holds.
        is_untyped = mapping(given).keys() <= {"title", "description"}
        if is_untyped and name in self.types and not media.is_json(self.types[name]):
            given = mapping(given) | {"format": "binary"}
        if found := self._with_files(given):
            self.files.add(name)
        return found or given

    def _with_files(self, given: Any, depth: int = 0) -> dict[str, Any] | None:
        """None if it has no file."""
        if not isinstance(given, dict) or depth > MOST_WRAPPERS:
            return None
        field = self._schemas.follow(given)
        if is_file(field):
            return _file(field | given, filename=TEXT, content_type=TEXT)
        if items := self._with_files(field.get("items"), depth + 1):
            return field | {"items": items}
        for key in COMBINERS:
            choices = field[key][:MOST_CHOICES] if isinstance(field.get(key), list) else []
            found = [self._with_files(each, depth + 1) for each in choices]
            if any(found):
                kept = [new or old for new, old in zip_longest(found, field[key])]
                return {k: v for k, v in field.items() if k != "type"} | {key: kept}
        return None
