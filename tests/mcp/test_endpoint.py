import json
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from django.conf import settings
from httpx_sse import EventSource

from studio.calls.models import Call
from tests.connectors.test_transport import open_stream
from tests.support.mcp import TASKS, Mcp, about, text_of
from tests.support.ports import eventually
from tests.support.upstream import text, tool
from tests.support.world import World, new_person


@pytest.fixture(params=[True, False], ids=["modern", "legacy"])
def modern(request):
    return request.param


def next_approval(world):
    return {"approval": eventually(lambda: world.decider.get("approvals").json()["results"])[0]}


def test_tools_and_guides_come_without_the_servers_address(studio, server, modern):
    server.tools = [
        tool("read", title="Read", icons=[{"src": server.url}]),
        tool("odd", schema={"properties": {"any": True}, "required": "any"}),
    ]
    world = World(server, guide="Look first.")
    client = Mcp(world.api, modern=modern)
    assert (
        "Look first."
        in client.result("server/discover" if modern else "initialize")["instructions"]
    )
    read, odd, *built_in = client.result("tools/list")["tools"]
    assert read == tool(world.name("read"), title="Read")
    assert odd["inputSchema"] == {"type": "object", "properties": {"any": {}}}
    assert [entry["name"] for entry in built_in] == ["studio__read_file", "studio__wait_for_call"]
    world.change(tools={"read": {"enabled": False}})
    assert len(client.result("tools/list")["tools"]) == 3


def test_calls_pass_the_same_gate_and_go_in_the_named_run(studio, server, modern):
    server.tools[0]["inputSchema"] = {"type": "object", "required": ["n"]}
    world = World(server, agent={"rate_limit": 4})  # Starting the run counts.
    client, run = Mcp(world.api, modern=modern), world.api.post("runs").json()["id"]
    client.headers["Studio-Run"] = run
    assert text_of(client.call(world.name("read"), {"n": 1})) == "read ran"
    refused = client.call(world.name("read"))
    assert (refused["isError"], about(refused)["code"]) == (True, "invalid_arguments")
    assert client.post("tools/call", {"name": "nothing"}).json()["error"]["code"] == -32602
    assert len(world.api.get(f"runs/{run}/trace").json()["results"]) == 3
    limited = client.post("tools/call", {"name": world.name("read")})
    assert (limited.status_code, "Retry-After" in limited.headers) == (429, True)

    other = Mcp(world.new_key(person=new_person()), modern=modern)
    answer = other.post("tools/call", {"name": world.name("read")}, {"Studio-Run": run})
    assert "names no run" in answer.json()["error"]["message"]
    world.agent.keys.latest("pk").revoke()
    assert other.post("tools/list").status_code == 401


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (
            '[{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "NAME"}}]',
            -32600,
        ),
        ('{"jsonrpc": "2.0", "id": 1', -32700),
        ('{"jsonrpc": "2.0", "id": [], "method": "ping"}', -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": []}', -32600),
        ('{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": 7}}', -32602),
        ('{"jsonrpc": "2.0", "id": 1, "method": "resources/list"}', -32601),
    ],
)
def test_bad_requests_are_refused(world, body, code):
    answer = world.api.http.post(
        f"{world.api.url}/mcp/", content=body.replace("NAME", world.name("read"))
    )
    assert (answer.json()["error"]["code"], world.server.calls) == (code, [])


def test_only_a_post_with_a_key_from_no_other_site_is_served(world):
    url = f"{settings.STUDIO_URL}/mcp"
    assert httpx.post(url).headers["WWW-Authenticate"].startswith("Bearer resource_metadata=")
    assert world.api.get(url).status_code == 405
    assert world.decider.post(url, {}).status_code == 403
    assert (
        Mcp(world.api).post("tools/list", headers={"Origin": "https://other.test"}).status_code
        == 403
    )


def test_a_decision_during_the_hold_answers_the_request(world, modern):
    client = Mcp(world.api, modern=modern)
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(client.call, world.name("write"))
        world.decider.decide(next_approval(world), "deny", note="Not today")
        assert (held.result()["isError"], text_of(held.result()).endswith("Not today")) == (
            True,
            True,
        )


def test_the_waiting_tool_waits_further_for_its_own_key_only(world, host):
    call, client = world.waiting_call(), Mcp(world.api)
    still = client.call("studio__wait_for_call", {"id": call["id"]})
    assert "has not run" in text_of(still) and "isError" not in still
    assert (
        about(Mcp(World(host.add()).api).call("studio__wait_for_call", {"id": call["id"]}))["code"]
        == "not_found"
    )
    world.decider.decide(call, "allow")
    assert text_of(client.call("studio__wait_for_call", {"id": call["id"]})) == "write ran"


def test_a_client_that_declares_tasks_gets_one(world, host):
    client = Mcp(world.api, capabilities=TASKS)
    assert client.call(world.name("read"))["resultType"] == "complete"
    allowed, cancelled = (client.call(world.name("write"), {"n": n}) for n in (1, 2))
    assert (allowed["resultType"], allowed["status"]) == ("task", "working")

    def get(task):
        return client.result("tasks/get", {"taskId": task["taskId"]})

    client.result("tasks/cancel", {"taskId": cancelled["taskId"]})
    world.decider.decide(next_approval(world), "allow")
    eventually(lambda: get(allowed)["status"] == "completed")
    assert (get(allowed)["result"]["structuredContent"], get(cancelled)["status"]) == (
        {"n": 1},
        "cancelled",
    )
    stranger = Mcp(World(host.add()).api, capabilities=TASKS)
    assert (
        stranger.post("tasks/get", {"taskId": allowed["taskId"]}).json()["error"]["code"] == -32602
    )


@pytest.mark.parametrize("meta", [{}, {"progressToken": 1}])
def test_hanging_up_withdraws_a_waiting_call_in_the_new_revision(world, meta):
    with pytest.raises(httpx.ReadTimeout):
        Mcp(world.api).post("tools/call", {"name": world.name("write"), "_meta": meta}, timeout=0.7)
    eventually(lambda: Call.objects.filter(agent=world.agent, status="cancelled").exists())


def test_a_cancellation_withdraws_only_its_own_clients_call(world):
    first, second = (Mcp(world.api, modern=False) for _ in range(2))
    with ThreadPoolExecutor(2) as pool:
        held = [pool.submit(client.call, world.name("write")) for client in (first, second)]
        eventually(lambda: len(world.decider.get("approvals").json()["results"]) == 2)
        assert first.post("notifications/cancelled", {"requestId": 2}).status_code == 202
        assert [about(answer.result())["status"] for answer in held] == ["cancelled", "waiting"]


def test_progress_reaches_a_client_that_asked_for_it(world, modern):
    async def work(request, message):
        stream, token = await open_stream(request), message["params"]["_meta"].get("progressToken")
        for step in (1, 2, 3) if token else ():
            params = {
                "progressToken": token,
                "progress": step,
                "total": 3,
                "message": f"Step {step}",
            }
            notice = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
            await stream.write(f"data: {json.dumps(notice)}\n\n".encode())
        await stream.write(
            f"data: {json.dumps({'id': message['id'], 'result': text('Done')})}\n\n".encode()
        )
        return stream

    world.server.on["tools/call"], client = work, Mcp(world.api, modern=modern)
    answer = client.post(
        "tools/call", {"name": world.name("read"), "_meta": {"progressToken": "mine"}}
    )
    *reports, last = (event.json() for event in EventSource(answer).iter_sse())
    assert [report["params"] for report in reports] == [
        {"progressToken": "mine", "progress": step, "total": 3, "message": f"Step {step}"}
        for step in (1, 2, 3)
    ]
    assert text_of(last["result"]) == text_of(client.call(world.name("read"))) == "Done"
    assert "progressToken" not in world.server.calls[1]["_meta"]


def test_a_structured_result_that_is_no_object_reaches_an_older_client_as_text(world):
    world.server.on["tools/call"] = lambda *_: {"structuredContent": [1, 2]}
    assert Mcp(world.api).call(world.name("read"))["structuredContent"] == [1, 2]
    assert Mcp(world.api, modern=False).call(world.name("read")) == text("[1,2]")


def test_an_output_schema_that_clients_cannot_compile_is_left_out(studio, server):
    odd = [
        {"pattern": "^(?P<y>\\d+)$"},
        {"pattern": "\\_"},
        {"$ref": "https://other.test/s"},
        {"$ref": "#/nothing"},
        {"type": "text"},
    ]
    server.tools = [
        tool(f"t{n}", outputSchema={"type": "object", "properties": {"a": each}})
        for n, each in enumerate([{"pattern": "^\\p{L}+$"}, *odd])
    ]
    listed = Mcp(World(server).api).result("tools/list")["tools"]
    assert ["outputSchema" in entry for entry in listed[:6]] == [True] + [False] * 5
