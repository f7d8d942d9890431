"""One agent's load, a full disk or a wrong clock leaves the other calls alone."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import httpx
import pytest
from aiohttp import web
from django.utils import timezone

from connectors.lib import config_cache
from connectors.tools.schemas import Schema
from studio.agents import callers
from studio.calls import gate
from studio.calls.models import Call
from tests.connectors.test_transport import never_answer
from tests.support.deployment import Deployment
from tests.support.mcp import Mcp, about
from tests.support.pages import new_run
from tests.support.ports import eventually
from tests.support.processes import STUDIO
from tests.support.upstream import SseServer, text, tool
from tests.support.world import World, apply, error_of, unique

MB = 2**20
LARGE_RESULTS = int(os.environ.get("LARGE_RESULTS", "10"))


@pytest.fixture
def own_studio(tmp_path, server):
    """Starts one, and returns it with a client for each of its two agents."""

    def start(rate_limit=0, timeout=30, **options):
        it = Deployment(stack, tmp_path, embedded=True, **options)
        crm = {"slug": "crm", "url": server.url, "timeout": timeout}
        agents = [{"slug": s, "connectors": ["crm"], "rate_limit": rate_limit} for s in "ab"]
        it.apply(connectors=[crm], agents=agents)
        apis = [it.apis("key", slug)[0] for slug in "ab"]
        it.start()
        return it, *apis

    with ExitStack() as stack:
        yield start


def answer_with_rows(server, count):
    rows = [{"id": n, "name": f"Row {n}", "price": n / 4} for n in range(count)]
    result = json.dumps(text("Rows", structuredContent={"rows": rows}), separators=(",", ":"))
    result = result.encode()

    async def answer(request, message):
        if not message["params"]["arguments"]:
            return None
        start = b'{"jsonrpc":"2.0","id":%d,"result":' % message["id"]
        if isinstance(server, SseServer):
            return web.Response(body=start + result + b"}")
        is_stream = message["params"]["arguments"]["n"] % 2
        kind = "text/event-stream" if is_stream else "application/json"
        await (response := web.StreamResponse(headers={"Content-Type": kind})).prepare(request)
        await response.write(b"data: " + start if is_stream else start)
        for first in range(0, len(result), MB):
            await response.write(result[first : first + MB])
        await response.write(b"}\n\n")
        return response

    server.on["tools/call"] = answer
    return len(result)


def peak_memory(it):
    status = Path(f"/proc/{it.running[0].popen.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024


@pytest.mark.once
@pytest.mark.timeout(120 + 10 * LARGE_RESULTS)
@pytest.mark.skipif(sys.platform != "linux", reason="Reads /proc.")
def test_large_results_wait_for_memory_and_that_is_not_the_servers_time(own_studio, server):
    size = answer_with_rows(server, 510_000)
    assert 23 * MB < size < 25 * MB
    it, greedy, other = own_studio(timeout=15)
    calls = [greedy.call("crm__read", {"n": n}, wait=0).json() for n in range(LARGE_RESULTS)]
    assert other.call("crm__read").json()["status"] == "succeeded"
    paths = []
    for call in calls:
        while (call := greedy.ended(call))["status"] == "running":
            pass
        assert (call["error"], call["file"]["size"]) == (None, size)
        paths.append({"path": call["file"]["path"]})
    reads = [greedy.call("studio__read_file", path, wait=0).json() for path in paths[:4]]
    assert {greedy.ended(read)["status"] for read in reads} == {"succeeded"}
    print(f"{peak_memory(it) // MB} MB at the peak")
    assert (len(server.calls), peak_memory(it) < 700 * MB) == (LARGE_RESULTS + 1, True)


@pytest.mark.once
def test_answers_that_stall_hold_up_only_their_own_agent(own_studio, server):
    answer_with_rows(server, 60_000)
    whole, release = server.on["tools/call"], []

    async def stall(request, message):
        if "stall" not in message["params"]["arguments"]:
            return await whole(request, message)
        await (response := web.StreamResponse()).prepare(request)
        await response.write(b" " * 3 * MB)
        while not release:
            await asyncio.sleep(0.02)
        return response

    server.on["tools/call"] = stall
    _, greedy, other = own_studio()
    stalled = [greedy.call("crm__read", {"stall": 1}, wait=0).json() for _ in range(8)]
    eventually(lambda: len(server.calls) == 8)
    for n in range(4):
        assert other.call("crm__read", {"n": n}, wait=20).json()["status"] == "succeeded"
    release.append(True)
    assert {greedy.ended(call)["status"] for call in stalled} == {"failed"}
    assert greedy.call("crm__read", {"n": 0}).json()["status"] == "succeeded"


def test_large_answers_on_one_event_stream_give_their_memory_back(studio, host):
    answer_with_rows(server := host.add(SseServer), 20_000)
    world = World(server)
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda n: world.status("read", {"n": n}), range(24))) == {"succeeded"}


def test_one_agents_slow_checks_do_not_take_every_thread(studio, server):
    server.tools.append(tool("slow", schema={"properties": {"a": {"pattern": "^(a|aa)+$"}}}))
    greedy, other = World(server), World(server)
    refused = Call.objects.filter(agent=greedy.agent)
    with ThreadPoolExecutor(18) as pool:
        pool.map(lambda _: greedy.call("slow", {"a": "a" * 90 + "!"}), range(18))
        eventually(refused.exists)
        made = Call.objects.get(pk=other.call("read").json()["id"])
    assert refused.filter(ended_at__lt=made.created_at).count() <= 12


def test_a_connector_rests_only_for_the_agent_whose_calls_time_out(studio, server):
    world, slug = World(server, timeout=1), unique("other")
    apply(agents=[{"slug": slug, "connectors": [world.slug]}])
    server.on["tools/call"] = never_answer
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda _: world.call("read"), range(10)))
    del server.on["tools/call"]
    assert error_of(world.call("read")) == (429, "connector_resting")
    world.agent_slug = slug
    assert world.new_key().call(world.name("read")).json()["status"] == "succeeded"


def test_a_call_over_the_rate_limit_is_not_checked_and_a_run_counts(studio, server, monkeypatch):
    world, once = World(server, agent={"rate_limit": 3}), {"Idempotency-Key": "once"}
    client = Mcp(world.api)
    new_run(world.api)
    first = world.call("read", headers=once).json()
    told = client.call(world.name("write"))
    for refused in (world.call("read"), world.api.post("runs", {})):
        assert error_of(refused) == (429, "rate_limited")
        assert 0 < int(refused.headers["Retry-After"]) <= 60
    assert world.call("read", headers=once).json()["id"] == first["id"]
    assert about(client.call(world.name("write"))) == about(told) | {"joined": True}
    assert Call.objects.filter(agent=world.agent).count() == 2

    monkeypatch.delattr(Schema, "objection")
    caller = callers.recall(config_cache.current(), Call.objects.get(pk=first["id"]).key_id)
    judged = gate.judge(caller, world.name("read"), {"text": "x" * MB})
    assert judged.error_code == "rate_limited"


def test_a_refused_call_keeps_an_excerpt_and_pages_are_bounded_in_bytes(world):
    run, large = new_run(world.api), {"text": "я" * 400_000}
    world.rules({"tool": "read", "then": "deny"})
    for name in ("read", "write") * 3:
        world.call(name, large, run=run)

    def pages(api, url):
        while url:
            page = api.get(url)
            assert len(page.content) < 5 * MB
            yield from page.json()["results"]
            url = page.json()["next"]

    inputs = [json.loads(entry["input"]) for entry in pages(world.api, f"runs/{run}/trace")]
    assert inputs[1::2] == [large] * 3
    for kept in inputs[::2]:
        assert ("2,400,011 characters" in kept["studioNotice"], len(kept["start"])) == (True, 2000)
    assert [each["arguments"] for each in pages(world.decider, "approvals")] == [large] * 3


def test_large_media_go_to_the_file(world):
    image = {"type": "image", "mimeType": "image/png", "data": "A" * 5 * MB}
    world.server.on["tools/call"] = lambda *_: {"content": [image]}
    call = world.call("read").json()
    [note] = call["result"]["content"]
    assert "images and audio are only in that file" in note["text"]
    assert world.api.get(call["file"]["url"]).json() == {"content": [image]}


@pytest.mark.outside
@pytest.mark.once
def test_a_result_that_the_disk_cannot_take_leaves_nothing_behind(own_studio, server, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private, "true"]).returncode:
        pytest.skip("Needs a mount namespace.")
    # Studio's folder moves to a small disk that only its own process sees.
    move = 'cp -a "$0" copy && mount -t tmpfs -o size=40m none "$0" && cp -a copy/. "$0"'
    program = [*private, "sh", "-c", f'{move} && exec "$@"', tmp_path, *STUDIO]
    it, greedy, other = own_studio(program=program)
    disk = Path(f"/proc/{it.running[0].popen.pid}/root{tmp_path}")

    def leave_free(size):
        (disk / "filler").write_bytes(b"")
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - size))

    def readiness():
        return httpx.get(f"{other.url}/readyz", trust_env=False)

    leave_free(8 * MB)
    server.on["tools/call"] = lambda _, m: text("x" * m["params"]["arguments"]["size"])
    error = greedy.call("crm__read", {"size": 20 * MB}).json()["error"]
    assert (error["code"], "The call has run" in error["message"]) == ("result_not_stored", True)
    assert [path for path in (disk / "files").rglob("*") if path.is_file()] == []
    for size in (10, MB):
        assert other.call("crm__read", {"size": size}).json()["status"] == "succeeded"
    eventually(lambda: readiness().status_code == 200)

    leave_free(0)
    assert (readiness().status_code, readiness().json()["database"]) == (503, False)
    leave_free(8 * MB)
    eventually(lambda: readiness().status_code == 200)
    assert other.call("crm__read", {"size": 10}).json()["status"] == "succeeded"


@pytest.mark.once
def test_the_sweep_and_the_rate_limit_go_on_after_the_clock_is_set_back(own_studio):
    set_back_on_signal = (
        "import runpy, signal, time, time_machine;"
        "back = lambda *_: (time_machine.travel(time.time() - 3600).start(), print('Set back'));"
        "signal.signal(signal.SIGUSR1, back);"
        "runpy.run_module('studio', run_name='__main__')"
    )
    program = [sys.executable, "-u", "-c", set_back_on_signal]
    it, api, _ = own_studio(rate_limit=1, program=program, STUDIO_APPROVAL_SECONDS=1)
    assert [api.call("crm__read").status_code for _ in range(2)] == [200, 429]
    it.running[0].popen.send_signal(signal.SIGUSR1)
    it.running[0].wait_for("Set back")
    waiting = api.call("crm__write").json()
    assert waiting["status"] == "waiting"
    assert api.ended(waiting)["status"] == "expired"  # Only the sweep does that.


def test_a_lost_call_from_before_the_clock_was_set_back_is_not_left_for_an_hour(world):
    calls = Call.objects.filter(pk=world.call("read").json()["id"])
    calls.update(status="running", overdue_at=timezone.now() + timedelta(hours=1))
    eventually(calls.filter(overdue_at__lt=timezone.now() + timedelta(minutes=3)).exists)
