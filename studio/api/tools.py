from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from connectors.tools import Tool
from studio.agents import listing
from studio.api.base import AgentView
from studio.api.serializers import ToolListSerializer, ToolQuery
from studio.calls import reader


class Tools(AgentView):
    @extend_schema(operation_id="list_tools", parameters=[ToolQuery], responses=ToolListSerializer)
    def get(self, request: Request) -> Response:
        """The tools that this agent may use. With `format`, `tools` is in that model API's form."""
        form = ToolQuery().run_validation(request.query_params).get("format")
        toolset = self.caller.toolset
        tools = [(entry.name, entry.tool) for entry in toolset.usable()]
        if tools:
            tools.append((reader.TOOL.name, reader.TOOL))
        return Response(
            {
                "tools": [_describe(name, tool, form) for name, tool in tools],
                "guides": listing.guides(toolset),
                "unavailable": listing.unavailable(toolset),
            }
        )


def _describe(name: str, tool: Tool, form: str | None) -> dict[str, Any]:
    named = {"name": name, "description": tool.description}
    schema = tool.definition["inputSchema"]
    if form == "openai":
        return {"type": "function", "function": {**named, "parameters": schema}}
    if form == "anthropic":
        return {**named, "input_schema": schema}
    return {**named, "input_schema": schema, "asks": tool.ask}
