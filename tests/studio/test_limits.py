"""Limits hold across processes, and input past them is refused without filling the memory."""

import gzip
import json
import os
import socket
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle

import psutil
import pytest
from aiohttp import web

from studio.calls.models import Call, Run
from tests.support.ports import free_port
from tests.support.processes import Process
from tests.support.world import Api, World, error_of

MB = 2**20


@pytest.fixture(scope="module")
def others(studio):
    """Two more web processes on the same database, with small limits and a cap on their memory."""
    limits = {"STUDIO_MAX_RUN_CALLS": 7, "STUDIO_MAX_WAITING_APPROVALS": 5}
    role, ports = "web" if os.environ.get("REDIS_URL") else "start", [free_port(), free_port()]
    with (
        Process(role, "--port", ports[0], **limits) as first,
        Process(role, "--port", ports[1], **limits) as second,
    ):
        for process in (first, second):
            running = psutil.Process(process.wait_for("is ready").popen.pid)
            if hasattr(running, "rlimit"):
                running.rlimit(psutil.RLIMIT_DATA, [running.memory_info().data + 300 * MB] * 2)
        yield [f"http://127.0.0.1:{port}" for port in ports]
    assert "Error" not in first.output + second.output


def all_at_once(secrets, urls, tool, **more):
    apis = [Api(secret, url) for secret, url, _ in zip(cycle(secrets), cycle(urls), range(24))]
    with ThreadPoolExecutor(len(apis)) as pool:
        return list(pool.map(lambda api: api.call(tool, wait=0, **more), apis))


def codes(responses):
    return Counter((response.json()["error"] or {}).get("code") for response in responses)


def test_the_rate_limit_is_shared(others, server):
    world = World(server, agent={"rate_limit": 9})
    responses = all_at_once([world.api.secret], others, world.name("read"))
    assert codes(responses) == {None: 9, "rate_limited": 15}
    assert all(0 < int(r.headers["Retry-After"]) <= 60 for r in responses if r.status_code == 429)


def test_the_limit_of_a_run_is_shared(others, world):
    run, secrets = (
        world.api.post("runs", {}).json()["id"],
        [world.api.secret, world.new_key().secret],
    )
    responses = all_at_once(secrets, others, world.name("read"), run=run)
    assert codes(responses) == {None: 7, "run_limit": 17}
    assert Run.objects.get(pk=run).call_count == 7


def test_an_agents_keys_share_its_inbox(others, world):
    secrets = [world.new_key().secret for _ in range(6)]
    assert codes(all_at_once(secrets, others, world.name("write"))) == {
        None: 5,
        "approval_limit": 19,
    }


def test_an_agents_keys_share_its_idempotency_keys(others, world):
    secrets, once = [world.new_key().secret for _ in range(6)], {"Idempotency-Key": "once"}
    responses = all_at_once(secrets, others, world.name("read"), headers=once)
    [call] = Call.objects.filter(agent=world.agent)
    assert {response.json()["id"] for response in responses} == {str(call.pk)}


@pytest.mark.once
@pytest.mark.parametrize("path", ["/api/v1/calls", "/mcp", "/docs/mcp", "/login/"])
def test_an_endless_body_is_refused_before_it_ends(others, world, path):
    api = Api(world.api.secret, others[0])
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**40}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", api.http.base_url.port), 30) as connection:
        connection.sendall(head.encode() + b" " * 26 * MB)
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    assert api.call(world.name("read")).json()["status"] == "succeeded"


@pytest.mark.once
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("[" * 2 * MB, "malformed_json"),
        ('{"a":' * 500 + "1" + "}" * 500, "request_too_deep"),
        ('{"a":' + "9" * 3 * MB + "}", "malformed_json"),
    ],
    ids=["unclosed", "deep", "long number"],
)
def test_input_that_would_take_long_to_read_is_refused(others, world, arguments, code):
    body = f'{{"tool": {json.dumps(world.name("read"))}, "arguments": {arguments}}}'
    response = Api(world.api.secret, others[0]).http.post("calls", content=body)
    assert error_of(response) == (400, code)


@pytest.mark.once
def test_an_answer_that_unpacks_to_a_gigabyte_is_refused(others, world):
    packed = gzip.compress(b" " * 64 * MB, 9) * 16
    headers = {"Content-Encoding": "gzip", "Content-Type": "application/json"}
    world.server.on["tools/call"] = lambda *_: web.Response(body=packed, headers=headers)
    call = Api(world.api.secret, others[0]).call(world.name("read")).json()
    assert call["error"]["code"] == "result_too_large"
