"""What to paste into an agent's program to connect it."""

import json

from django.conf import settings


def for_key(key: str) -> dict[str, str]:
    url, hold, header = settings.STUDIO_URL, settings.STUDIO_HOLD_SECONDS, f"Bearer {key}"
    server = {"type": "http", "url": f"{url}/mcp", "headers": {"Authorization": header}}
    return {
        "curl": f"curl {url}/api/v1/tools -H 'Authorization: {header}'",
        "Python SDK": f"""\
# pip install mcp
import asyncio

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def main():
    headers = {{"Authorization": "{header}"}}
    # Studio holds a call that needs approval for up to {hold:g} s.
    async with httpx2.AsyncClient(headers=headers, timeout={hold + 15:g}) as http:
        transport = streamable_http_client("{url}/mcp", http_client=http)
        async with Client(transport) as client:
            for tool in (await client.list_tools()).tools:
                print(tool.name)


asyncio.run(main())
""",
        "mcp.json": json.dumps({"mcpServers": {"studio": server}}, indent=2),
    }
