"""Makes the call on each line of its input with langchain-mcp-adapters, a session for each."""

import asyncio
import json
import sys

from langchain_mcp_adapters.client import MultiServerMCPClient


async def main(url, key):
    headers = {"Authorization": f"Bearer {key}"}
    connection = {"transport": "streamable_http", "url": url, "headers": headers}
    tools = {t.name: t for t in await MultiServerMCPClient({"studio": connection}).get_tools()}
    for line in sys.stdin:
        name, arguments = json.loads(line)
        try:
            said = await tools[name].ainvoke(arguments)
        except Exception as error:
            said = repr(error)
        print(json.dumps(str(said)), flush=True)


asyncio.run(main(*sys.argv[1:]))
