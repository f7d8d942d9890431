import asyncio
import gzip
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from aiohttp import web
from hypothesis import example, given, settings
from hypothesis import strategies as st

from connectors.egress.models import CertificateAuthority
from studio.calls.models import Call
from tests.support.mcp import Mcp
from tests.support.ports import EXEMPT, eventually
from tests.support.upstream import Server, SseServer, reply, text, tool
from tests.support.world import World, new_person

ANY_TEXT = st.text(st.characters(exclude_categories=()))
ANY_JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | ANY_TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(ANY_TEXT, inner),
    max_leaves=12,
)
UNASKED = {"tools": {"write": {"ask": False}}}


def outcome(response):
    call = response.json()
    return call["status"], call["error"] and call["error"]["code"]


def hang_up(request, _):
    request.transport.abort()
    return web.Response()


async def never_answer(*_):
    await asyncio.sleep(60)


async def open_stream(request):
    stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
    await stream.prepare(request)
    return stream


def test_any_json_passes_both_ways_unchanged(studio, any_server):
    world = World(any_server)
    client = Mcp(world.api, modern=not any_server.legacy)

    @settings(max_examples=40)
    @given(st.dictionaries(ANY_TEXT, ANY_JSON, max_size=4))
    @example(
        {"\0": "\ud800", "_meta": None, "big": 2**80, "whole": 1.0, "": [], "\udc00": "\u2028"}
    )
    def passes(arguments):
        call = world.call("read", arguments).json()
        stored = world.api.get(f"calls/{call['id']}").json()
        over_mcp = client.call(world.name("read"), arguments)["structuredContent"]
        sent = [call["arguments"] for call in any_server.calls[-2:]]
        for seen in (*sent, stored["result"]["structuredContent"], over_mcp):
            assert json.dumps(seen) == json.dumps(arguments)

    passes()


def test_numbers_keep_every_digit(world):
    numbers = '{"price":1.10,"long":12345678901234567890.123456789,"huge":1e400}'
    result = f'"result":{{"structuredContent":{numbers}}}'
    world.server.on["tools/call"] = lambda _, message: web.Response(
        text=f'{{"jsonrpc":"2.0","id":{message["id"]},{result}}}',
        content_type="application/json",
    )
    answer = world.api.http.post(
        "calls", content=f'{{"tool":"{world.name("read")}","arguments":{numbers}}}'
    )
    assert numbers.encode() in world.server.received("tools/call")[0][2]
    assert result in answer.text


def test_every_kind_of_content_passes_whole(studio, any_server):
    result = {
        "content": [
            {"type": "image", "data": "AAAA", "mimeType": "image/png"},
            {"type": "audio", "data": "AAAA", "mimeType": "audio/wav", "annotations": None},
            {"type": "resource", "resource": {"uri": "File:///A%20b", "text": ""}},
            {"type": "something-new", "extra": 1},
        ],
        "structuredContent": None,
        "_meta": {"vendor": None},
    }
    any_server.on["tools/call"] = lambda *_: result
    assert World(any_server).call("read").json()["result"] == result


def test_any_valid_event_stream_is_read(world):
    payload = "a\u2028b\x85c" + "é" * 5000

    async def stream_it(request, message):
        answer = json.dumps(
            {"jsonrpc": "2.0", "id": message["id"], "result": text(payload)},
            indent=1,
            ensure_ascii=False,
        )
        notice = json.dumps(
            {"jsonrpc": "2.0", "method": "notifications/message", "params": {"data": "\ud800"}}
        )
        events = f": hello\r\n\r\ndata:\n\nevent: ping\ndata: x\n\ndata: {notice}\r\r"
        events += "".join(f"data: {line}\r\n" for line in answer.split("\n")) + "\r\n"
        stream, data = await open_stream(request), events.encode()
        for start in range(0, len(data), 999):
            await stream.write(data[start : start + 999])
        return stream

    world.server.on["tools/call"] = stream_it
    assert world.call("read").json()["result"] == text(payload)


def test_a_stream_that_the_server_closes_early_is_resumed(studio, host):
    server = host.add(legacy=True)
    world = World(server, **UNASKED)

    def resume(request, message):
        if message.get("method") == "tools/call":
            events = "id: 1\nretry: 10\ndata:\n\n"
        elif request.headers.get("Last-Event-ID") == "1":
            asked = server.received("tools/call")[0][1]
            answer = {"jsonrpc": "2.0", "id": asked["id"], "result": text("late")}
            events = f"data: {json.dumps(answer)}\n\n"
        else:
            return None
        return web.Response(text=events, content_type="text/event-stream")

    server.on["*"] = resume
    assert world.call("write").json()["result"] == text("late")
    assert len(server.calls) == 1


def test_sessions_are_pooled_but_never_shared_between_people(studio, host):
    server = host.add(legacy=True)
    world = World(server)
    first, second = (world.new_key(person=new_person()) for _ in range(2))
    for api in (first, second, first, second):
        api.call(world.name("read"))
    a, b, c, d = (request[0]["Mcp-Session-Id"] for request in server.received("tools/call"))
    assert a == c != b == d


def test_a_restarted_server_gets_a_new_session(studio, host):
    world = World(host.add(legacy=True), **UNASKED)
    world.call("write")
    world.server.sessions.clear()
    assert outcome(world.call("write")) == ("succeeded", None)
    assert len(world.server.calls) == 2


def test_arguments_that_the_schema_routes_by_are_also_sent_as_headers(studio, server):
    schema = {
        "type": "object",
        "properties": {"region": {"type": "string", "x-mcp-header": "Region"}},
    }
    server.tools = [tool("read", schema=schema)]
    world = World(server)
    for region in ("eu", "a\r\nX-Other: 1"):
        world.call("read", {"region": region})
    plain, awkward = (request[0] for request in server.received("tools/call"))
    assert plain["Mcp-Param-Region"] == "eu"
    assert awkward["Mcp-Param-Region"].startswith("=?base64?") and "X-Other" not in awkward


@pytest.mark.parametrize(
    ("fault", "read_code"),
    [
        (hang_up, "unreachable"),
        (never_answer, "timeout"),
        (lambda *_: web.Response(status=502), "server_error"),
        (lambda *_: web.Response(status=504), "server_error"),
        (
            lambda *_: web.Response(text=": bye\n\n", content_type="text/event-stream"),
            "unreachable",
        ),
    ],
)
@pytest.mark.parametrize("legacy", [False, True])
def test_a_write_without_an_answer_is_unknown_and_never_sent_again(
    studio, host, legacy, fault, read_code
):
    server = host.add(legacy=legacy)
    world = World(server, timeout=1, **UNASKED)
    server.on["tools/call"] = fault
    assert outcome(world.call("write")) == ("unknown", "outcome_unknown")
    assert len(server.calls) == 1
    assert outcome(world.call("read")) == ("failed", read_code)
    server.on.clear()
    assert outcome(world.call("write")) == ("succeeded", None)


def test_an_approved_read_is_sent_only_once_too(studio, server):
    world = World(server, tools={"read": {"ask": True}})
    server.on["tools/call"] = hang_up
    assert world.allow(world.call("read").json())["status"] == "unknown"
    assert len(server.calls) == 1


@pytest.mark.parametrize(
    ("answer", "code", "for_staff"),
    [
        ({"status": 401}, "credentials_rejected", "choose a method under Sign-in"),
        ({"status": 403}, "access_refused", "granted on the server's side"),
        (
            {"status": 307, "headers": {"Location": "elsewhere"}},
            "redirect",
            "Enter the final address",
        ),
        ({"status": 404}, "not_mcp", "HTTP 404"),
        ({"text": "<html>", "content_type": "text/html"}, "not_mcp", "such as /mcp"),
        ({"text": '{"ok": true}', "content_type": "application/json"}, "not_mcp", "HTTP 200"),
        ({"status": 500}, "server_error", "HTTP 500"),
        ({"status": 429}, "server_busy", "HTTP 429"),
    ],
)
def test_tests_and_calls_fail_with_the_same_codes(world, answer, code, for_staff):
    world.call("read")
    world.server.on["*"] = lambda *_: web.Response(**answer)
    [warning] = world.change().warnings
    assert f"({code})" in warning and for_staff in warning
    for api in (world.api, world.new_key(person=new_person())):  # An open session, and a new one.
        failed = api.call(world.name("read"))
        assert outcome(failed) == ("failed", code)
        assert failed.json()["error"]["message"].startswith("CRM (read): ")


def test_a_write_that_never_left_has_simply_failed_and_only_staff_see_the_host(studio, server):
    world = World(server, **UNASKED)
    assert (
        "Could not reach 127.0.0.1"
        in world.change(url=f"http://127.0.0.1:{EXEMPT['closed']}/").warnings[0]
    )
    world.deploy()
    failed = world.call("write")
    assert outcome(failed) == ("failed", "unreachable")
    assert "127.0.0.1" not in failed.text + world.api.get(f"runs/{failed.json()['run']}/trace").text
    assert "127.0.0.1" in Call.objects.get(pk=failed.json()["id"]).error_detail


def test_a_silent_server_fails_the_test_in_time(server, settings):
    settings.STUDIO_TEST_SECONDS = 1
    server.on["*"] = never_answer
    assert "within 1 s. (timeout)" in World(server).report.warnings[0]


def test_a_private_authority_must_be_added(studio, tls_host, authority):
    world = World(tls_host.add())
    assert "certificate of 127.0.0.1 is not trusted" in world.report.warnings[0]
    trusted = CertificateAuthority.objects.create(
        name="Ours", certificate=authority.cert_pem.bytes().decode()
    )
    world.change()
    assert outcome(world.call("read")) == ("succeeded", None)
    trusted.delete()
    assert outcome(world.call("read")) == ("failed", "certificate_untrusted")


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        ({"result": text("No such customer", isError=True)}, "tool_error"),
        ({"error": {"code": -32603, "message": "No such customer \0 \ud800"}}, "tool_error"),
        ({"error": {"code": -32602, "message": "No such customer"}}, "invalid_arguments"),
        ({"error": {"code": -32602, "message": "Unknown tool: read"}}, "tool_gone"),
        ({"result": text("MCP error -32602: Tool read not found", isError=True)}, "tool_gone"),
    ],
)
def test_what_the_tool_reports_reaches_the_agent(world, answer, code):
    world.server.on["tools/call"] = lambda _, message: reply(message, **answer)
    failed = world.call("read")
    assert (failed.status_code, outcome(failed)) == (200, ("failed", code))
    assert ("No such customer" in failed.json()["error"]["message"]) == (code != "tool_gone")


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
def test_the_size_limit_holds_after_decompression(world, kind):
    bomb = gzip.compress(b"data: " + b"x" * (26 * 2**20))
    world.server.on["tools/call"] = lambda *_: web.Response(
        body=bomb, content_type=kind, headers={"Content-Encoding": "gzip"}
    )
    assert outcome(world.call("read")) == ("failed", "result_too_large")


def test_the_time_limit_holds_while_a_server_trickles(studio, server):
    async def trickle(request, _):
        stream = await open_stream(request)
        while request.transport and not request.transport.is_closing():
            await stream.write(b":")
            await asyncio.sleep(0.05)
        return stream

    world = World(server, timeout=1)
    server.on["tools/call"] = trickle
    assert outcome(world.call("read")) == ("failed", "timeout")


def test_a_slow_call_holds_back_no_other(studio, any_server):
    world = World(any_server)
    released = threading.Event()

    async def hold(_, message):
        while message["params"]["arguments"]["hold"] and not released.is_set():
            await asyncio.sleep(0.01)

    world.server.on["tools/call"] = hold
    with ThreadPoolExecutor(60) as pool:
        calls = [pool.submit(world.call, "read", {"hold": number % 2}) for number in range(60)]
        assert {outcome(call.result()) for call in calls[::2]} == {("succeeded", None)}
        eventually(lambda: len(world.server.calls) == 60)
        released.set()
        assert {outcome(call.result()) for call in calls[1::2]} == {("succeeded", None)}


def test_a_name_is_checked_by_what_it_resolves_to(studio, server):
    by_name = Server(server.url.replace("127.0.0.1", "localhost"))
    assert "loopback" in World(by_name).report.warnings[0]
    assert server.requests == []


@pytest.mark.parametrize("legacy", [False, True])
def test_a_word_about_sessions_is_no_proof_that_a_write_did_not_run(studio, host, legacy):
    world = World(server := host.add(legacy=legacy), **UNASKED)
    said = f"Card charged, but the invalid session is full at {server.url}"
    server.on["tools/call"] = lambda _, message: web.json_response(
        {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32000, "message": said}},
        status=400,
    )
    assert "session is full at [server]" in world.call("write").json()["error"]["message"]
    assert len(server.calls) == 1


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
def test_an_endless_answer_is_dropped_without_being_held(studio, server, kind):
    written = 0

    async def gigabyte(request, _):
        nonlocal written
        stream = web.StreamResponse(headers={"Content-Type": kind})
        await stream.prepare(request)
        with suppress(ConnectionError):
            for written in range(1024):
                await stream.write(b"data: " if written == 0 else b"x" * 2**20)
        return stream

    world = World(server, **UNASKED)
    server.on["tools/call"] = gigabyte
    failed = world.call("write")
    assert outcome(failed) == ("failed", "result_too_large")
    assert "check before repeating" in failed.json()["error"]["message"]
    assert written < 60  # The limit, and what the sockets buffer.


def test_sse_survives_a_lost_session_and_a_closed_stream(studio, host):
    world = World(server := host.add(SseServer), **UNASKED)
    world.call("write")
    server.open_streams.clear()
    assert outcome(world.call("write")) == ("succeeded", None)

    def close_streams(*_):
        for events in server.open_streams.values():
            events.put_nowait(None)
        return web.Response(status=202)

    server.on["tools/call"] = close_streams
    assert outcome(world.call("write")) == ("unknown", "outcome_unknown")
    server.on.clear()
    assert outcome(world.call("write")) == ("succeeded", None)
    assert len(server.calls) == 4


@pytest.mark.parametrize(
    ("method", "fault", "code"),
    [
        ("GET", lambda *_: web.Response(status=401), "credentials_rejected"),
        ("GET", lambda *_: web.Response(text="<html>"), "not_mcp"),
        (
            "GET",
            lambda *_: web.Response(
                text="event: endpoint\ndata: http://127.0.0.1:1/\n\n",
                content_type="text/event-stream",
            ),
            "address_refused",
        ),
        ("initialize", lambda *_: web.Response(status=403), "access_refused"),
        ("tools/call", lambda *_: web.Response(status=500), "server_error"),
        ("tools/call", never_answer, "timeout"),
        ("tools/call", lambda *_: text("x" * 26 * 2**20), "result_too_large"),
    ],
)
def test_sse_failures_have_codes_and_pass(studio, host, method, fault, code):
    world = World(server := host.add(SseServer), timeout=2)
    server.on[method] = fault
    assert outcome(world.call("read")) == ("failed", code)
    server.on.clear()
    assert outcome(world.call("read")) == ("succeeded", None)


def test_on_a_shared_stream_nobody_is_blamed_for_anothers_answer(studio, host):
    world = World(server := host.add(SseServer), **UNASKED)
    server.on["tools/call"] = lambda _, message: (
        never_answer() if message["params"]["name"] == "write" else text("x" * 26 * 2**20)
    )
    with ThreadPoolExecutor(1) as pool:
        write = pool.submit(world.call, "write")
        eventually(lambda: server.calls)
        assert outcome(world.call("read")) == ("failed", "result_too_large")
        assert outcome(write.result()) == ("unknown", "outcome_unknown")
    assert len(server.calls) == 2


def test_a_tools_own_error_puts_no_address_in_the_message_or_the_trace(world):
    world.server.on["tools/call"] = lambda *_: text(f"Failed at {world.server.url}", isError=True)
    call = world.call("read").json()
    assert call["error"]["message"].endswith("Failed at [server]")
    assert world.server.url not in world.api.get(f"runs/{call['run']}/trace").text
