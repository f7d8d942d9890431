"""Rows hold the state: tasks can be lost or repeated, and processes can die."""

import asyncio
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing

import pytest
from aiohttp import web
from django.utils import timezone

from approvals.models import Approval
from connectors import health
from connectors.lib import loop
from studio.agents import callers
from studio.calls import admission, executor, gate
from studio.calls.messaging import dispatch
from studio.calls.models import Call
from tests.support.ports import eventually, free_port
from tests.support.processes import Process, apart, command
from tests.support.world import Api, World


@pytest.fixture
def undelivered(monkeypatch):
    """Saves a queued call whose task never arrives."""
    monkeypatch.setattr(dispatch, "after_commit", lambda ids: None)

    def make(world, tool):
        [call] = admission.admit(
            [gate.judge(callers.identify(world.api.secret), world.name(tool), {})]
        )
        assert call.status == "queued"
        return call

    return make


def make_overdue(call, **columns):
    Call.objects.filter(pk=call.pk).update(overdue_at=timezone.now(), **columns)
    return {"id": call.pk}


def test_a_lost_task_is_sent_again(world, undelivered):
    assert world.api.ended(make_overdue(undelivered(world, "read")))["status"] == "succeeded"


def test_a_task_that_arrives_twice_sends_once(studio, server, undelivered):
    world = World(server, tools={"write": {"ask": False}})
    call = undelivered(world, "write")
    for _ in range(3):
        executor.execute([call.pk.hex])
    loop.drain()
    executor.execute([call.pk.hex])
    loop.drain()
    assert (Call.objects.get(pk=call.pk).status, len(server.calls)) == ("succeeded", 1)


def test_asking_switched_on_binds_a_call_that_is_already_queued(world, undelivered):
    call = undelivered(world, "read")
    world.change(tools={"read": {"ask": True}})
    make_overdue(call)
    [approval] = eventually(lambda: world.decider.get("approvals").json()["results"])
    assert world.server.calls == []
    assert world.allow({"id": call.pk, "approval": approval})["status"] == "succeeded"


def test_a_queued_call_can_be_cancelled(world, undelivered):
    call = undelivered(world, "read")
    assert world.api.post(f"calls/{call.pk}/cancel").json()["status"] == "cancelled"
    executor.execute([call.pk.hex])
    loop.drain()
    assert world.server.calls == []


def test_a_read_whose_worker_died_is_tried_once_more(world, undelivered):
    first, second = (
        make_overdue(undelivered(world, "read"), status="running", attempts=n) for n in (1, 2)
    )
    assert world.api.ended(first)["status"] == "succeeded"
    assert world.api.ended(second)["error"]["code"] == "interrupted"


@pytest.mark.once
def test_the_embedded_process_survives_being_stopped_and_killed(tmp_path, server):
    async def take_time(_, message):
        await asyncio.sleep(message["params"]["arguments"]["seconds"])

    server.on["tools/call"] = take_time
    port, home = free_port(), apart(tmp_path)
    file = {
        "people": [{"username": "approver"}],
        "connectors": [{"slug": "crm", "url": server.url}],
        "agents": [{"slug": "desk", "connectors": ["crm"], "owner": "approver"}],
    }
    command("apply", "-", stdin=json.dumps(file), **home)
    api, approver = (
        Api(command(*arguments, **home).stdout.strip(), f"http://127.0.0.1:{port}")
        for arguments in (("key", "desk"), ("token", "approver"))
    )

    def start():
        return Process("start", "--port", port, **home).wait_for("is ready")

    with start():
        drained, killed, waiting = (
            api.call("crm__write", {"seconds": s}).json() for s in (2, 20, 0)
        )
        approver.decide(drained, "allow")
        eventually(lambda: len(server.calls) == 1)
    with start() as process:
        assert api.ended(drained)["status"] == "succeeded"
        approver.decide(killed, "allow")
        eventually(lambda: len(server.calls) == 2)
        process.popen.kill()
    with closing(sqlite3.connect(tmp_path / "studio.sqlite3")) as database, database:
        database.execute("UPDATE calls_call SET overdue_at = created_at WHERE status = 'running'")
    with start():
        assert api.ended(killed)["status"] == "unknown"
        approver.decide(waiting, "allow")
        assert api.ended(waiting)["status"] == "succeeded"
    assert [call["arguments"]["seconds"] for call in server.calls] == [2, 20, 0]


def test_a_hanging_server_fills_only_its_own_lane(world, host, undelivered, settings):
    settings.STUDIO_MAX_CALLS_IN_FLIGHT, other, answer = 2, World(host.add()), []

    async def hang(*_):
        while not answer:
            await asyncio.sleep(0.02)

    world.server.on["tools/call"] = hang
    calls = [undelivered(it, "read") for it in (world, world, world, other)]
    executor.execute([call.pk.hex for call in calls])
    eventually(Call.objects.filter(pk=calls[3].pk, status="succeeded").exists)
    answer.append(True)
    loop.drain()
    codes = Call.objects.filter(agent=world.agent).values_list("error_code", flat=True)
    assert sorted(codes) == ["", "", "connector_busy"]


def test_a_proxy_with_no_server_behind_it_is_left_to_rest(world):
    world.server.on["*"] = lambda *_: web.Response(status=503)
    codes = [world.call("read").json()["error"]["code"] for _ in range(11)]
    assert codes == ["server_error"] * 10 + ["connector_resting"]
    assert health.of(world.connector).label == "Server error"


def test_a_dead_server_is_left_to_rest_and_an_allowed_call_waits_for_it(world):
    world.server.on["tools/call"] = lambda request, _: request.transport.abort()
    keys = [{"Idempotency-Key": str(n)} for n in range(12)]
    codes = [world.call("read", headers=key).json()["error"]["code"] for key in keys]
    assert codes == ["unreachable"] * 10 + ["connector_resting"] * 2
    assert world.call("read").headers["Retry-After"] == "10"
    del world.server.on["tools/call"]
    assert world.allow(world.waiting_call())["status"] == "succeeded"
    assert world.call("read", headers=keys[-1]).json()["status"] == "succeeded"


def test_a_late_answer_replaces_unknown(studio, server):
    world, answer = World(server, tools={"write": {"ask": False}}), []

    async def hang(*_):
        while not answer:
            await asyncio.sleep(0.02)

    server.on["tools/call"] = hang
    call = world.call("write", wait=0).json()
    eventually(lambda: server.calls)
    make_overdue(Call(pk=call["id"]))
    assert world.api.ended(call)["status"] == "unknown"
    answer.append(True)
    eventually(lambda: world.api.ended(call)["status"] == "succeeded")
    assert (world.api.ended(call)["error"], len(server.calls)) == (None, 1)


def test_a_caller_hears_of_an_ending_that_was_never_announced(world):
    call = world.waiting_call()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(world.api.get, f"calls/{call['id']}", params={"wait": 3600})
        wait([waiting], 0.5)
        Approval.objects.filter(pk=call["approval"]["id"]).update(status="denied")
        Call.objects.filter(pk=call["id"]).update(status="denied")
        assert waiting.result().json()["status"] == "denied"
