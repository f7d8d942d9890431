"""MCP servers. The modules that talk to one are imported on first use: the SDK is slow to load."""

from typing import Any
from uuid import UUID

from rest_framework.serializers import Field

from connectors.kinds.base import Kind, Lister, Listing
from connectors.kinds.invocation import Invocation, Outcome
from connectors.lib.config_cache import Snapshot
from connectors.lib.validation import optional_choice, pick
from connectors.models import Endpoint, Version
from connectors.signin.base import Secrets
from connectors.targets.target import Target


class Mcp(Kind):
    id = "mcp"
    label = "MCP server"
    lists_signed_in = server_defines_tools = has_sessions = True

    def fields(self) -> dict[str, Field]:
        return {"transport": optional_choice(*Endpoint.Transport.values)}

    def propose(self, base: Version, entry: dict[str, Any]) -> Version:
        return base.propose(**pick(entry, "transport"))

    def describe(self, version: Version) -> dict[str, Any]:
        return {"transport": version.transport}

    def prepare_listing(
        self, snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets, connection_id: UUID | None
    ) -> Lister:
        from connectors.kinds.mcp.listing import list_tools

        target = self.target(snapshot, endpoint, secrets)

        async def ask_server() -> Listing:
            await target.check_connected(connection_id)
            return await list_tools(target, connection_id)

        return ask_server

    def target(self, snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets) -> Target:
        return Target.build(snapshot, endpoint, secrets, is_plain_http=False)

    async def send(self, target: Target, invocation: Invocation) -> Outcome:
        from connectors.kinds.mcp.calling import call_tool

        return await call_tool(target, invocation)

    async def close_all(self) -> None:
        from connectors.kinds.mcp import client, streams

        await streams.close_all()
        await client.finish_courtesies()
