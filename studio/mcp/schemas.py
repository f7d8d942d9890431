"""Schemas as MCP clients accept them. They reject a whole list of tools over one that is odd."""

from collections.abc import Iterator
from typing import Any

import regress
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012

from connectors.tools.schemas import Schema
from studio.calls.results import files

NOTICE_SCHEMA = {
    "description": "Studio's notice, in place of a result that is too large to return whole.",
    "properties": {files.NOTICE: {"type": "string"}},
    "required": [files.NOTICE],
}


def for_input(schema: dict[str, Any]) -> dict[str, Any]:
    """An ordinary schema comes back unchanged."""
    schema = {**schema, "type": "object"}
    if isinstance(properties := schema.get("properties", {}), dict):
        if not all(isinstance(each, dict) for each in properties.values()):
            schema["properties"] = {
                key: each if isinstance(each, dict) else {"not": {}} if each is False else {}
                for key, each in properties.items()
            }
    else:
        del schema["properties"]
    required = schema.get("required", [])
    if not (isinstance(required, list) and all(isinstance(key, str) for key in required)):
        del schema["required"]
    return schema


def for_output(schema: dict[str, Any]) -> dict[str, Any] | None:
    """Strict clients check results against this, and a cut result has a notice instead."""
    if not _clients_can_compile(schema):
        return None
    root = {"$schema": schema["$schema"]} if "$schema" in schema else {}
    if schema.get("type") == "object":
        root["type"] = "object"
    inner = {key: value for key, value in schema.items() if key != "$schema"}
    return {**root, "anyOf": [_moved(inner), NOTICE_SCHEMA]}


def _moved(value: Any) -> Any:
    """With local references pointing to where the schema now is. An `$id` anchors its own."""
    if isinstance(value, list):
        return [_moved(item) for item in value]
    if not isinstance(value, dict) or isinstance(value.get("$id"), str):
        return value
    moved = {key: _moved(item) for key, item in value.items()}
    if isinstance(ref := value.get("$ref"), str) and (ref == "#" or ref.startswith("#/")):
        moved["$ref"] = f"#/anyOf/0{ref[1:]}"
    return moved


def _clients_can_compile(schema: dict[str, Any]) -> bool:
    if not Schema(schema).is_valid:
        return False
    resolver = Registry().with_resource("", DRAFT202012.create_resource(schema)).resolver()
    try:
        for part in _objects(schema):
            if isinstance(part.get("$ref"), str):
                resolver.lookup(part["$ref"])
            for pattern in [part.get("pattern"), *(part.get("patternProperties") or ())]:
                if isinstance(pattern, str):
                    regress.Regex(pattern, "u")  # As JavaScript reads it.
    except (Unresolvable, regress.RegressError, TypeError, ValueError):
        return False
    return True


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _objects(item)
