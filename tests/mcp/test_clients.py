"""Other people's clients. They check output schemas, and know nothing of approvals."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.conftest import OUTSIDE
from tests.mcp.test_endpoint import next_approval
from tests.support.mcp import text_of
from tests.support.processes import Process
from tests.support.world import World

pytestmark = [pytest.mark.once, pytest.mark.outside]
ROWS = {
    "$schema": "http://json-schema.org/draft-07/schema#",
    "type": "object",
    "properties": {"rows": {"type": "array", "items": {"$ref": "#/definitions/row"}}},
    "definitions": {"row": {"type": "string"}},
    "required": ["rows"],
    "additionalProperties": False,
}


@pytest.fixture
def strict(studio, server):
    for tool in server.tools:
        tool["outputSchema"] = ROWS
    return World(server)


def check(world, names, small, cut, pending, allowed):
    assert names[:2] == [world.name("read"), world.name("write")]
    assert small["structuredContent"] == {"rows": ["one"]}
    assert not cut.get("isError") and "studio__read_file" in cut["content"][1]["text"]
    assert "still waiting" in text_of(pending)
    assert text_of(allowed) == "write ran"
    assert [call["name"] for call in world.server.calls].count("write") == 1


def in_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_python_client(strict, mode):
    async def use():
        http = httpx2.AsyncClient(headers=strict.api.http.headers, timeout=60)
        transport = streamable_http_client(f"{strict.api.url}/mcp", http_client=http)
        async with http, Client(transport, mode=mode) as client:

            async def call(tool, rows):
                return (await client.call_tool(strict.name(tool), {"rows": rows})).model_dump(
                    by_alias=True
                )

            assert (client.protocol_version == "2026-07-28") == (mode == "auto")
            names = [tool.name for tool in (await client.list_tools()).tools]
            seen = [
                await call("read", ["one"]),
                await call("read", ["x" * 30_000]),
                await call("write", []),
            ]
            strict.decider.decide(next_approval(strict), "allow")
            with pytest.raises(RuntimeError, match="Invalid structured content"):
                await call("read", [7])  # So the schema still binds.
            return names, *seen, await call("write", [])

    check(strict, *in_a_thread(use()))


@pytest.mark.parametrize("which", ["v1", "v2", "v2-modern"])
def test_the_typescript_clients(strict, node, which):
    arguments = (which, f"{strict.api.url}/mcp", strict.api.secret, strict.slug)
    with Process(OUTSIDE / "client.js", *arguments, program=node) as client:
        client.wait_for("waiting\n")
        strict.decider.decide(next_approval(strict), "allow")
        assert client.popen.wait(60) == 0, client.output
    check(strict, **json.loads(client.output.splitlines()[-1]))


def test_an_agent_framework(world):
    """The OpenAI Agents SDK, with a scripted model that follows what Studio tells it."""
    import agents
    from agents.mcp import MCPServerStreamableHttp
    from agents.testing import ScriptedModel, assistant_message, function_call

    def wait_further(call):
        said = str(call.input[-1]["output"])
        world.decider.decide(next_approval(world), "allow")
        call_id = re.search(r'"id\\?": \\?"([0-9a-f-]{36})', said)[1]
        return [function_call("studio__wait_for_call", {"id": call_id}, call_id="3")]

    model = ScriptedModel(
        [
            [function_call(world.name("read"), {}, call_id="1")],
            [function_call(world.name("write"), {"n": 1}, call_id="2")],
            {"responder": wait_further},
            [assistant_message("Done.")],
        ]
    )

    async def run():
        address = {
            "url": f"{world.api.url}/mcp",
            "headers": {"Authorization": f"Bearer {world.api.secret}"},
        }
        async with MCPServerStreamableHttp(address, client_session_timeout_seconds=60) as studio:
            agent = agents.Agent("Help desk", model=model, mcp_servers=[studio])
            return await agents.Runner.run(
                agent, "Go", run_config=agents.RunConfig(tracing_disabled=True)
            )

    items = in_a_thread(run()).new_items
    outputs = [str(item.output) for item in items if item.type == "tool_call_output_item"]
    assert "read ran" in outputs[0] and "still waiting" in outputs[1] and "write ran" in outputs[2]
