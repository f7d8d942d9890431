"""Studio's side of the protocol."""

import asyncio
import gzip
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web

from tests.connectors.test_transport import UNASKED, hang_up, never_answer, open_stream, outcome
from tests.support.pages import new_run, said
from tests.support.ports import eventually
from tests.support.upstream import MODERN, SseServer, reply, text, tool
from tests.support.world import World


@pytest.mark.parametrize("begins_to_answer", [False, True])
def test_a_time_out_closes_its_request(studio, any_server, begins_to_answer):
    world, connections = World(any_server, timeout=3), []

    async def ignore_cancellation(request, _):
        connections.append(connection := request.transport)
        stream = await open_stream(request) if begins_to_answer else web.Response(status=202)
        while not connection.is_closing():
            await asyncio.sleep(0.05)
        return stream

    any_server.on["tools/call"] = ignore_cancellation
    calls = [world.call("read", wait=0).json() for _ in range(72)]
    codes = [world.api.ended(call)["error"]["code"] for call in calls]
    assert codes.count("timeout") == len(connections) >= 10  # Then the connector rests.
    eventually(lambda: all(connection.is_closing() for connection in connections))
    if any_server.legacy or any_server.transport == "sse":
        eventually(lambda: len(any_server.received("notifications/cancelled")) == len(connections))


def test_an_empty_cursor_is_still_a_cursor(studio, any_server):
    pages = {None: ("a", ""), "": ("b", None)}

    def page(_, message):
        name, cursor = pages[message["params"].get("cursor")]
        return {"tools": [tool(name)], "nextCursor": cursor}

    any_server.on["tools/list"] = page
    assert len(World(any_server).api.tools()) == 2


def test_an_empty_cursor_that_the_server_refuses_ends_the_list(studio, server):
    def page(_, message):
        if "cursor" in message["params"]:
            return reply(message, error={"code": -32602, "message": "Invalid cursor"})
        return {"tools": [tool("a")], "nextCursor": ""}

    server.on["tools/list"] = page
    assert len(World(server).api.tools()) == 1


def test_a_request_state_alone_is_brought_back(studio, server):
    def go_on(_, message):
        state = message["params"].get("requestState", "")
        if len(state) < 3:
            return {"resultType": "input_required", "requestState": f"{state}\ud800"}
        return None

    server.on["tools/call"] = go_on
    world = World(server)
    assert said(world.allow(world.waiting_call({"n": 1}))) == "write ran"
    assert [call.get("requestState") for call in server.calls] == [None] + [
        "\ud800" * n for n in (1, 2, 3)
    ]
    assert {json.dumps(call["arguments"]) for call in server.calls} == {'{"n": 1}'}
    assert len({message["id"] for _, message, _ in server.received("tools/call")}) == 4


def test_a_question_is_not_answered_and_a_state_without_end_runs_out_of_time(studio, server):
    world = World(server, timeout=1, **UNASKED)
    needs_more = {"resultType": "input_required", "requestState": "s"}
    server.on["tools/call"] = lambda *_: needs_more | {"inputRequests": {"a": {}}}
    assert (outcome(world.call("write")), len(server.calls)) == (("failed", "input_required"), 1)
    server.on["tools/call"] = lambda *_: needs_more
    assert outcome(world.call("write")) == ("unknown", "outcome_unknown")
    assert len(server.calls) < 15


@pytest.mark.parametrize(
    "fault",
    [
        hang_up,
        never_answer,
        *(lambda *_, s=status: web.Response(status=s) for status in (202, 302, 401, 403, 500, 503)),
        lambda *_: web.Response(text="<html>"),
        lambda *_: web.Response(text=": bye\n\n", content_type="text/event-stream"),
        lambda _, message: reply(message, result={"supportedVersions": ["2025-06-18"]}),
        lambda _, message: reply(message, result=None),
    ],
)
def test_any_failure_of_the_probe_falls_back_to_the_handshake(studio, host, settings, fault):
    settings.STUDIO_TEST_SECONDS = 4
    server = host.add(legacy=True)
    server.on["server/discover"] = fault
    assert said(World(server, timeout=4).call("read")) == "read ran"


def test_a_server_with_only_the_newest_revision_is_probed_again(world):
    refusal = {"code": -32022, "message": "Unsupported", "data": {"supported": [MODERN]}}
    faults = [web.Response(status=503)]
    world.server.on["server/discover"] = lambda *_: faults.pop() if faults else None
    world.server.on["initialize"] = lambda _, message: reply(message, error=refusal)
    assert (said(world.call("read")), faults) == ("read ran", [])


def test_a_stateless_server_that_starts_to_want_sessions_gets_one(studio, server):
    world = World(server, **UNASKED)
    world.call("read")
    server.legacy, server.without_session = True, {"status": 400, "text": "Server not initialized"}
    assert said(world.call("write", run=new_run(world.api))) == "write ran"
    assert [call["name"] for call in server.calls] == ["read", "write"]


@pytest.mark.parametrize("kind", ["http", "sse"])
def test_a_servers_ping_is_answered_and_its_other_questions_are_refused(studio, host, kind):
    world = World(server := host.add(SseServer) if kind == "sse" else host.add(legacy=True))

    def replies():
        return {m["id"]: m for _, m, _ in server.requests if "id" in m and "method" not in m}

    async def ask_first(request, message):
        stream = await open_stream(request) if kind == "http" else None

        async def send(data):
            if stream:
                await stream.write(b"data: %s\n\n" % data)
            else:
                server.open_streams[request.query["session"]].put_nowait(data)

        for method in ("ping", "roots/list"):
            await send(json.dumps({"jsonrpc": "2.0", "id": method, "method": method}).encode())
        while len(replies()) < 2:
            await asyncio.sleep(0.02)
        await send(reply(message, result=text("Done")).body)
        return stream or web.Response(status=202)

    server.on["*"] = lambda _, message: None if "method" in message else web.Response(status=202)
    server.on["tools/call"] = ask_first
    assert said(world.call("read")) == "Done"
    assert (replies()["ping"]["result"], replies()["roots/list"]["error"]["code"]) == ({}, -32601)


def test_calls_that_find_the_session_lost_together_all_go_to_one_new_one(studio, any_server):
    world = World(any_server, **UNASKED)
    world.call("write")
    any_server.forget_sessions()
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(lambda _: said(world.call("write")), range(6))) == {"write ran"}
    assert len(any_server.calls) == 7
    assert any_server.open_sessions() <= 1


def test_an_answer_that_is_compressed_twice_is_not_unpacked(world):
    twice = gzip.compress(gzip.compress(b"{}"))
    world.server.on["tools/call"] = lambda *_: web.Response(
        body=twice, headers={"Content-Encoding": "gzip, gzip"}
    )
    assert "compressed its answer" in world.call("read").json()["error"]["message"]
