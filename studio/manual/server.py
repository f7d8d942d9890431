"""`/docs/mcp`: the manual as a read-only MCP server, without credentials."""

from typing import Any

from django.http import HttpResponse

from connectors.lib import jsontext
from connectors.tools import results
from studio.manual import sections
from studio.mcp import protocol
from studio.mcp.protocol import Request
from studio.mcp.server import Server


def _tool(name: str, description: str, **arguments: str) -> dict[str, Any]:
    properties = {key: {"type": "string", "description": about} for key, about in arguments.items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {
        "name": name,
        "description": description,
        "inputSchema": schema,
        "annotations": {"readOnlyHint": True},
    }


TOOLS = [
    _tool(
        "search",
        "Find the sections of Connector Studio's manual that best fit a question.",
        query="A question, or a few words.",
    ),
    _tool("fetch", "Read one section of the manual.", id="From search or list_sections."),
    _tool("list_sections", "List the id and title of every section of the manual."),
]


def list_tools(_: None, request: Request) -> HttpResponse:
    return request.answer({"tools": TOOLS, **(protocol.NO_CACHING if request.modern else {})})


def call_tool(_: None, request: Request) -> HttpResponse:
    match request.params.get("name"), request.params.get("arguments"):
        case "search", {"query": str(query)}:
            result = results.of_text(jsontext.pretty({"results": sections.search(query)}))
        case "fetch", {"id": str(wanted)} if wanted in sections.by_id():
            result = results.of_text(sections.by_id()[wanted].text)
        case "list_sections", _:
            result = results.of_text(
                "\n".join(f"{s.id}: {s.title}" for s in sections.by_id().values())
            )
        case "search", _:
            result = results.of_text("Give the query as text.", isError=True)
        case "fetch", _:
            result = results.of_text(
                "No section has that id. Search, or list the sections.", isError=True
            )
        case _:
            raise protocol.invalid_params("Unknown tool")
    return request.answer(result)


endpoint = Server(
    identify=lambda _: None,
    instructions=lambda _: "Connector Studio's manual. Search first, then fetch the best section.",
    methods={"tools/list": list_tools, "tools/call": call_tool},
).view
