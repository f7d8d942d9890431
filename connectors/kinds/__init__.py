"""The kinds of connector, by the id that rows and files use. A new kind is one line here."""

from connectors.kinds.base import Kind
from connectors.kinds.mcp import Mcp
from connectors.kinds.openapi import OpenApi
from connectors.kinds.webhook import Webhook
from connectors.models import Connector, Endpoint
from connectors.targets import pool
from connectors.tools import Tool

KINDS: dict[str, Kind] = {kind.id: kind for kind in (Mcp(), Webhook(), OpenApi())}


def of(subject: Connector | Endpoint) -> Kind:
    return KINDS[subject.kind]


def public_name(connector: Connector, tool: Tool) -> str:
    return of(connector).public_name(connector.slug, tool)


async def close_all() -> None:
    for kind in KINDS.values():
        await kind.close_all()
    await pool.close_all()
