from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from studio.agents import listing
from studio.agents.toolset import Entry
from studio.api.base import AgentView
from studio.api.serializers import ToolListSerializer, ToolQuery


class Tools(AgentView):
    @extend_schema(operation_id="list_tools", parameters=[ToolQuery], responses=ToolListSerializer)
    def get(self, request: Request) -> Response:
        """The tools that this agent may use. With `format`, `tools` is in that model API's form."""
        form = ToolQuery().run_validation(request.query_params).get("format")
        toolset = self.caller.toolset
        return Response(
            {
                "tools": [_describe(entry, form) for entry in toolset.usable()],
                "guides": listing.guides(toolset),
                "unavailable": listing.unavailable(toolset),
            }
        )


def _describe(entry: Entry, form: str | None) -> dict[str, Any]:
    named = {"name": entry.name, "description": entry.tool.description}
    schema = entry.tool.definition["inputSchema"]
    if form == "openai":
        return {"type": "function", "function": {**named, "parameters": schema}}
    if form == "anthropic":
        return {**named, "input_schema": schema}
    return {**named, "input_schema": schema, "asks": entry.tool.ask}
