"""A document's schemas as JSON Schema 2020-12, each tool with the definitions that it uses."""

import json
import re
from collections import deque
from typing import Any

from referencing import Registry, Specification
from referencing.exceptions import Unresolvable

from connectors.lib import text

# For one tool. Past it, deeper definitions take any value, and the server checks them.
MAX_DEFINITIONS_LENGTH = 30_000
MAX_DESCRIPTION_LENGTH = 1000
LEFT_OUT = {"description": "Its structure is too large to show here."}
NUMBERS = (
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "minProperties",
    "maxProperties",
)
TYPES = ("string", "number", "integer", "boolean", "object", "array", "null")


class Unsupported(Exception):
    """Why an operation cannot be a tool."""


class Schemas:
    def __init__(self, document: dict[str, Any]) -> None:
        resource = Specification.OPAQUE.create_resource(document)
        self._resolver = Registry().with_resource("", resource).resolver()
        self._names: dict[str, str] = {}
        self._taken: set[str] = set()
        self._converted: dict[str, tuple[Any, list[str], int]] = {}
        self._targets: dict[str, Any] = {}

    def follow(self, value: Any) -> dict[str, Any]:
        """The object itself, or the one at the end of its references."""
        for _ in range(20):
            if not isinstance(value, dict):
                raise Unsupported("a part of it is not an object.")
            if "$ref" not in value:
                return value
            value = self._lookup(value["$ref"])
        raise Unsupported("its references go round in a circle.")

    def whole(self, properties: dict[str, Any], required: list[str]) -> dict[str, Any]:
        """A tool's input schema."""
        references: list[str] = []
        converted = {name: self._convert(schema, references) for name, schema in properties.items()}
        # Nearest first, so that it is the deepest that are left out.
        definitions, queue, room = {}, deque(references), MAX_DEFINITIONS_LENGTH
        while queue:
            if (name := self._names[reference := queue.popleft()]) in definitions:
                continue
            schema, further, length = self._definition(reference) if room > 0 else (LEFT_OUT, [], 0)
            definitions[name], room = schema, room - length
            queue += further
        whole = {"type": "object", "properties": converted, "required": required}
        return (
            whole
            | {"additionalProperties": False}
            | ({"$defs": definitions} if definitions else {})
        )

    def _lookup(self, reference: Any) -> Any:
        if not (isinstance(reference, str) and reference.startswith("#/")):
            raise Unsupported(
                f"it refers to another file ({reference}). Bundle the document first."
            )
        if reference not in self._targets:
            try:
                self._targets[reference] = self._resolver.lookup(reference).contents
            except (Unresolvable, TypeError, ValueError):
                raise Unsupported(f"it refers to {reference}, which the document lacks.") from None
        return self._targets[reference]

    def _definition(self, reference: str) -> tuple[Any, list[str], int]:
        if reference not in self._converted:
            further: list[str] = []
            schema = self._convert(self._lookup(reference), further)
            self._converted[reference] = schema, further, len(json.dumps(schema))
        return self._converted[reference]

    def _name(self, reference: Any) -> str:
        self._lookup(reference)
        if reference not in self._names:
            name = re.sub(r"[^A-Za-z0-9_.-]", "_", reference.rpartition("/")[2])
            self._names[reference] = f"{name}.{len(self._names)}" if name in self._taken else name
            self._taken.add(self._names[reference])
        return self._names[reference]

    def _convert(self, given: Any, references: list[str]) -> Any:
        """Keeps what is well formed, and never refuses more than the original would.

        So `oneOf` becomes `anyOf`: in real documents, its choices often overlap.
        """
        if not isinstance(given, dict):
            return given if isinstance(given, bool) else {}
        schema = _plain_keywords(given)
        if "$ref" in given:
            schema["$ref"] = f"#/$defs/{self._name(given['$ref'])}"
            references.append(given["$ref"])
        for key in ("items", "additionalProperties"):
            if isinstance(given.get(key), dict | bool) and not given.keys() & {
                "prefixItems",
                "patternProperties",
            }:
                schema[key] = self._convert(given[key], references)
        for key, kept_as in (("allOf", "allOf"), ("oneOf", "anyOf"), ("anyOf", "anyOf")):
            if isinstance(given.get(key), list) and given[key]:
                schema[kept_as] = [self._convert(each, references) for each in given[key]]
        properties = given["properties"] if isinstance(given.get("properties"), dict) else {}
        if properties:
            schema["properties"] = {k: self._convert(v, references) for k, v in properties.items()}
        if isinstance(given.get("required"), list):
            # A property that only the server writes is required only in its answers.
            names = dict.fromkeys(name for name in given["required"] if isinstance(name, str))
            schema["required"] = [n for n in names if not self._is_read_only(properties.get(n))]
        if schema.get("type") == "array":
            schema.setdefault("items", {})  # Model APIs refuse an array without it.
        return _or_null(schema) if given.get("nullable") is True else schema

    def _is_read_only(self, schema: Any) -> bool:
        if isinstance(schema, dict) and "$ref" in schema and "readOnly" not in schema:
            schema = self._lookup(schema["$ref"])
        return isinstance(schema, dict) and schema.get("readOnly") is True


def _plain_keywords(given: dict[str, Any]) -> dict[str, Any]:
    kinds = {"format": str, "pattern": str, "enum": list, "const": object, "default": object}
    kinds |= dict.fromkeys(("uniqueItems", "readOnly", "deprecated"), bool)
    schema: dict[str, Any] = {
        k: v for k, v in given.items() if k in kinds and isinstance(v, kinds[k])
    }
    schema |= {k: v for k, v in given.items() if k in NUMBERS and type(v) in (int, float)}
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if given.get(exclusive) is True and bound in schema:  # As 3.0 says it.
            schema[exclusive] = schema.pop(bound)
    types = given.get("type")
    if types and all(each in TYPES for each in (types if isinstance(types, list) else [types])):
        schema["type"] = types
    if types == "string" and "enum" in schema:  # In YAML, its texts are often left unquoted.
        schema["enum"] = [v if isinstance(v, str | None) else json.dumps(v) for v in schema["enum"]]
    if isinstance(given.get("description"), str):
        schema["description"] = text.excerpt(given["description"].strip(), MAX_DESCRIPTION_LENGTH)
    return schema


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    if isinstance(schema.get("type"), str) and not schema.keys() & {
        "$ref",
        "allOf",
        "anyOf",
        "enum",
    }:
        return schema | {"type": list(dict.fromkeys([schema["type"], "null"]))}
    return {"anyOf": [schema, {"type": "null"}]}
