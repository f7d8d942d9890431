"""An agent's tools and guides, as MCP clients take them."""

from typing import Any

from django.http import HttpResponse

from connectors.lib import jsontext
from connectors.lib.config_cache import Snapshot
from connectors.tools import Tool
from studio.agents.callers import Caller
from studio.agents.toolset import Toolset
from studio.calls import listing
from studio.mcp import answers, protocol, schemas
from studio.mcp.protocol import Request

HINTS = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")


def instructions(tools: Toolset) -> str:
    parts = [
        "Some tools wait for a person's approval. If a call is still waiting, tell the user, "
        f"then call {answers.WAITER.name}. Do not try to reach the same end another way."
    ]
    return "\n\n".join(parts + listing.guide_texts(tools))


def list_tools(caller: Caller, request: Request) -> HttpResponse:
    tools = caller.snapshot.get(_rendered, caller.toolset, request.modern)
    return request.answer({"tools": tools, **(protocol.NO_CACHING if request.modern else {})})


def _rendered(_: Snapshot, toolset: Toolset, modern: bool) -> jsontext.Raw:
    if (tools := listing.listed(toolset)) and not toolset.by_search:
        tools[answers.WAITER.name] = answers.WAITER
    return jsontext.Raw(
        jsontext.dumps([_describe(name, tool, modern) for name, tool in tools.items()])
    )


def _describe(name: str, tool: Tool, modern: bool) -> dict[str, Any]:
    """Icons and `_meta` are left out: they point at the server, which agents cannot reach."""
    given = tool.definition
    described = {"name": name, "inputSchema": schemas.for_input(given["inputSchema"])}
    described |= {key: given[key] for key in ("title", "description") if given.get(key) is not None}
    if hints := given.get("annotations"):
        kinds = {"title": str, **dict.fromkeys(HINTS, bool)}
        described["annotations"] = {
            k: v for k, v in hints.items() if isinstance(v, kinds.get(k, object))
        }
    output = given.get("outputSchema")
    allowed = isinstance(output, dict) and (modern or output.get("type") == "object")
    if allowed and (widened := schemas.for_output(given["outputSchema"])):
        described["outputSchema"] = widened
    return described
