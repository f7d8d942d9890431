"""A form made from a tool's input schema. It only builds the arguments; the gate checks them."""

from dataclasses import dataclass
from typing import Any

from django.http import QueryDict

from connectors.lib import jsontext
from connectors.tools import Tool
from studio.api import formats
from studio.refusal import Refusal


@dataclass(frozen=True)
class Field:
    input: str
    name: str
    kind: str  # text, number, choice or json
    required: bool
    description: str
    choices: list[tuple[str, str]]  # Each as JSON, and as it is shown.


def fields(tool: Tool) -> list[Field]:
    schema = tool.definition["inputSchema"]
    properties, required = schema.get("properties"), schema.get("required")
    found = []
    for index, (name, given) in enumerate(
        properties.items() if isinstance(properties, dict) else ()
    ):
        given = given if isinstance(given, dict) else {}
        about = _simplified(given, schema)
        values = [True, False] if about.get("type") == "boolean" else about.get("enum")
        choices = (
            [(jsontext.dumps(v), jsontext.as_text(v)) for v in values]
            if isinstance(values, list)
            else []
        )
        kind = {"string": "text", "number": "number", "integer": "number"}.get(
            str(about.get("type")), "json"
        )
        is_required = isinstance(required, list) and name in required
        description = str(given.get("description") or about.get("description") or "")
        found.append(
            Field(
                f"argument-{index}",
                name,
                "choice" if choices else kind,
                is_required,
                description,
                choices,
            )
        )
    return found


def arguments(tool: Tool, posted: QueryDict) -> dict[str, Any]:
    """A blank field is left out, so that the server's default applies."""
    found = _json("The other arguments", posted.get("others", "").strip() or "{}")
    if not isinstance(found, dict):
        raise Refusal("invalid_arguments", "The other arguments must be one JSON object.")
    for field in fields(tool):
        typed = posted.get(field.input, "").replace("\r\n", "\n")
        if field.kind == "text" and (typed or field.required):
            found[field.name] = typed
        elif typed.strip():
            found[field.name] = _json(field.name, typed)
    return found


def _json(name: str, typed: str) -> Any:
    try:
        return formats.read_json(typed.encode())
    except Refusal:
        raise Refusal(
            "invalid_arguments", f"{name}: write a number such as 1.5, or other JSON."
        ) from None


def _simplified(schema: dict[str, Any], root: dict[str, Any]) -> dict[str, Any]:
    """Through the two wrappers that generated schemas use most: "or null", and a local $ref."""
    options = schema.get("anyOf")
    if (
        isinstance(options, list)
        and len(real := [o for o in options if o != {"type": "null"}]) == 1
    ):
        schema = real[0] if isinstance(real[0], dict) else {}
    match str(schema.get("$ref")).split("/"):
        case ["#", group, name] if isinstance(root.get(group), dict) and isinstance(
            root[group].get(name), dict
        ):
            return root[group][name]
    return schema
