"""Studio's MCP client as a program, for the conformance suite to run against its own servers."""

import asyncio
import json
import os
import sys
import uuid
from urllib.parse import urlsplit

import django
from django.apps import apps

os.environ["DJANGO_SETTINGS_MODULE"] = "studio.settings"
os.environ["STUDIO_DEV_UPSTREAMS"] = urlsplit(sys.argv[-1]).netloc
django.setup()


async def main(connector_id):
    from connectors import kinds
    from connectors.egress.rules import Rules
    from connectors.kinds.invocation import Invocation, SessionOwner
    from connectors.kinds.mcp.listing import list_tools
    from connectors.signin import METHODS
    from connectors.signin.base import Login
    from connectors.targets.target import Target
    from connectors.tools import Tool

    target = Target(Login(METHODS["none"], connector_id, sys.argv[-1], Rules(), {}, {}), "http", 30)
    tools = {definition["name"]: definition for definition in (await list_tools(target))[0]}
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}")).get("toolCalls")
    calls = [(call["name"], call["arguments"]) for call in given or []]
    if focal := tools.pop("json_schema_2020_12_tool", None):
        calls = [(name, {"schema": focal["inputSchema"]}) for name in tools]
    for name, arguments in calls or [(name, {"a": 1, "b": 2, "region": "eu"}) for name in tools]:
        tool = Tool(tools[name], enabled=True, ask=False)
        owner = SessionOwner(uuid.uuid4(), 1, uuid.uuid4())
        call = Invocation("1", tool, json.dumps(arguments), "Conformance", owner)
        await kinds.KINDS["mcp"].send(target, call)
    await kinds.close_all()


connector = apps.get_model("connectors.Connector").objects.create(slug=f"c{uuid.uuid4().hex}")
try:
    asyncio.run(main(connector.pk))
finally:
    connector.delete()
