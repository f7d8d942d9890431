"""An agent's tools and guides, as MCP clients take them."""

from typing import Any

from django.http import HttpResponse

from connectors import jsontext
from connectors.revision import Snapshot
from connectors.tools import Tool
from studio.agents import listing, toolset
from studio.agents.callers import Caller
from studio.agents.toolset import Toolset
from studio.calls import files, reader
from studio.mcp import answers, protocol
from studio.mcp.protocol import Request

HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
NOTICE_SCHEMA = {
    "description": "Studio's notice, in place of a result that is too large to return whole.",
    "properties": {files.NOTICE: {"type": "string"}},
    "required": [files.NOTICE],
}


def instructions(tools: Toolset) -> str:
    parts = [
        "Some tools wait for a person's approval. If a call is still waiting, tell the user, "
        f"then call {answers.WAITER.name}. Do not try to reach the same end another way."
    ]
    for guide in listing.guides(tools):
        heading = f"# {guide['name']} ({guide['connector']})"
        parts.append("\n".join(filter(None, [heading, guide["description"], guide["guide"]])))
    return "\n\n".join(parts)


def list_tools(caller: Caller, request: Request) -> HttpResponse:
    tools = caller.snapshot.get(_rendered, caller.deployment_id, request.modern)
    return request.answer({"tools": tools, **(protocol.NO_CACHING if request.modern else {})})


def _rendered(snapshot: Snapshot, deployment_id: int, modern: bool) -> jsontext.Raw:
    tools = [
        (entry.name, entry.tool) for entry in snapshot.get(toolset.load, deployment_id).usable()
    ]
    if tools:
        tools += [(tool.name, tool) for tool in (reader.TOOL, answers.WAITER)]
    return jsontext.Raw(jsontext.dumps([_describe(name, tool, modern) for name, tool in tools]))


def _describe(name: str, tool: Tool, modern: bool) -> dict[str, Any]:
    """Icons and `_meta` are left out: they point at the server, which agents cannot reach."""
    given = tool.definition
    described = {"name": name, "inputSchema": _acceptable(given["inputSchema"])}
    described |= {key: given[key] for key in ("title", "description") if given.get(key) is not None}
    if hints := given.get("annotations"):
        kinds = {"title": str, **dict.fromkeys(HINTS, bool)}
        described["annotations"] = {
            k: v for k, v in hints.items() if isinstance(v, kinds.get(k, object))
        }
    output = given.get("outputSchema")
    if isinstance(output, dict) and (modern or output.get("type") == "object"):
        described["outputSchema"] = _or_notice(output)
    return described


def _acceptable(schema: dict[str, Any]) -> dict[str, Any]:
    """Clients reject the whole list over one of these. An ordinary schema comes back unchanged."""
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


def _or_notice(schema: dict[str, Any]) -> dict[str, Any]:
    """Strict clients check results against this, and a cut result has a notice instead."""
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
