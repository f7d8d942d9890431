from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from connectors.lib import jsontext
from connectors.lib.config_cache import Snapshot
from studio.agents.toolset import Toolset
from studio.api.base import AgentView
from studio.api.serializers import ToolListSerializer, ToolQuery
from studio.calls import listing, ruling


class Tools(AgentView):
    @extend_schema(operation_id="list_tools", parameters=[ToolQuery], responses=ToolListSerializer)
    def get(self, request: Request) -> Response:
        """The tools that this agent may use. With `format`, `tools` is in that model API's form."""
        form = ToolQuery().run_validation(request.query_params).get("format")
        toolset = self.caller.toolset
        rendered = self.caller.snapshot.get(_rendered, self.caller.key.agent_id, toolset, form)
        return Response(rendered | {"unavailable": listing.unavailable(toolset)})


def _rendered(
    snapshot: Snapshot, agent_id: int, toolset: Toolset, form: str | None
) -> dict[str, Any]:
    asking = {e.name for e in toolset.usable() if ruling.usually_asks(snapshot, agent_id, e)}
    parts = {"tools": listing.tools(toolset, form, asking), "guides": listing.guides(toolset)}
    return {name: jsontext.Raw(jsontext.dumps(part)) for name, part in parts.items()}
