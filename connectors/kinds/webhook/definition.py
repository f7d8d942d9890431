"""What staff say about a webhook, and the one tool that follows from it."""

from typing import Any

from rest_framework import serializers
from yarl import URL

from connectors.lib.validation import StrictSerializer
from connectors.models import Version
from connectors.tools import Tool

METHODS = ["POST", "GET", "PUT", "PATCH", "DELETE"]
TYPES = ["string", "number", "integer", "boolean", "object", "array"]
DEFAULTS: dict[str, Any] = {"method": "POST", "wait": True, "read_only": False, "parameters": []}
MAX_PARAMETERS = 100


class Parameter(StrictSerializer):
    name = serializers.CharField(
        max_length=100, error_messages={"blank": "Each parameter needs a name."}
    )
    type = serializers.ChoiceField(
        TYPES,
        default="string",
        error_messages={"invalid_choice": f"Use one of: {', '.join(TYPES)}."},
    )
    description = serializers.CharField(default="", allow_blank=True)
    required = serializers.BooleanField(default=False)  # type: ignore[assignment]


class Options(StrictSerializer):
    method = serializers.CharField(required=False)
    wait = serializers.BooleanField(required=False)
    read_only = serializers.BooleanField(required=False)  # type: ignore[assignment]
    parameters = Parameter(required=False, many=True, max_length=MAX_PARAMETERS)  # type: ignore[call-arg]

    def validate_method(self, method: str) -> str:
        if method.upper() not in METHODS:
            raise serializers.ValidationError(f"Use one of: {', '.join(METHODS)}.")
        return method.upper()

    def validate_parameters(self, parameters: list[dict[str, Any]]) -> list[dict[str, Any]]:
        if len({parameter["name"] for parameter in parameters}) < len(parameters):
            raise serializers.ValidationError("Two parameters have the same name.")
        return [dict(parameter) for parameter in parameters]


def propose(
    base: Version,
    entry: dict[str, Any],
    description: str,
    *,
    enabled: bool | None = None,
    ask: bool | None = None,
) -> Version:
    """`base` with these options and switches. What they leave out stays, or gets its default."""
    before = base.webhook or DEFAULTS
    options = before | Options().run_validation(entry)
    fixed = set(URL(base.url).query)
    if base.signin == "query":
        fixed |= {row["key"] for row in base.signin_options["credentials"]}
    clash = fixed & {parameter["name"] for parameter in options["parameters"]}
    if clash and options["method"] == "GET":
        message = f"The URL already sets {min(clash)}, so it cannot be a parameter too."
        raise serializers.ValidationError({"parameters": message})

    was = base.tools[0] if base.tools else None
    if ask is None:
        became_a_write = before["read_only"] and not options["read_only"]
        ask = (was.ask or became_a_write) if was else not options["read_only"]
    if enabled is None:
        enabled = was.enabled if was else True
    definition = {
        "name": base.connector.slug,
        "description": description,
        "inputSchema": _schema(options["parameters"]),
        "annotations": {"readOnlyHint": options["read_only"]},
    }
    return base.propose([Tool(definition, enabled, ask)], webhook=options)


def _schema(parameters: list[dict[str, Any]]) -> dict[str, Any]:
    properties = {}
    for parameter in parameters:
        described = {"description": parameter["description"]} if parameter["description"] else {}
        # Model APIs refuse an array that says nothing about its items.
        items: dict[str, Any] = {"items": {}} if parameter["type"] == "array" else {}
        properties[parameter["name"]] = {"type": parameter["type"], **items, **described}
    return {
        "type": "object",
        "properties": properties,
        "required": [parameter["name"] for parameter in parameters if parameter["required"]],
        "additionalProperties": False,  # The receiver gets only what staff declared.
    }
