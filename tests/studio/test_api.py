import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
from django.conf import settings
from django.utils import timezone

from studio.calls.models import Call, Meter, Run
from tests.support.upstream import tool
from tests.support.world import Api, World, apply, error_of, new_person, unique

NUMBER = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def test_tools_come_with_guides_and_in_each_model_apis_form(studio, server):
    server.tools = [tool("read", schema=NUMBER, description="<b>Reads</b>; DROP TABLE")]
    world = World(server, guide="Look first.")
    named = {"name": world.name("read"), "description": "<b>Reads</b>; DROP TABLE"}
    listed = world.api.get("tools")
    own, built_in = listed.json()["tools"]
    assert (own, built_in["name"]) == (
        {**named, "input_schema": NUMBER, "asks": False},
        "studio__read_file",
    )
    assert listed.json()["guides"] == [
        {"connector": world.slug, "name": "CRM", "description": "", "guide": "Look first."}
    ]
    assert "127.0.0.1" not in listed.text
    anthropic, openai = (
        world.api.get(f"tools/?format={form}").json()["tools"][0]
        for form in ("anthropic", "openai")
    )
    assert anthropic == {**named, "input_schema": NUMBER}
    assert openai == {"type": "function", "function": {**named, "parameters": NUMBER}}
    assert error_of(world.api.get("tools?format=xml")) == (400, "invalid_request")


def test_refusals_are_traced_and_reach_no_server(studio, server):
    server.tools = [tool("read", schema=NUMBER), tool("off")]
    world = World(server, tools={"off": {"enabled": False}})
    run = world.api.post("runs").json()["id"]

    unknown = world.call("raed", run=run)
    assert error_of(unknown) == (404, "unknown_tool")
    assert f"Did you mean {world.name('read')}?" in unknown.text
    wrong = world.call("read", {"n": "7"}, run=run)
    assert error_of(wrong) == (400, "invalid_arguments")
    assert wrong.json()["error"]["message"].startswith("CRM (read): ")
    assert 'n: "7" is not of type "integer"' in wrong.json()["error"]["message"]
    assert error_of(world.call("off", run=run)) == (403, "tool_disabled")
    assert server.calls == []

    world.call("read", {"n": 7}, run=run)
    trace = world.api.get(f"runs/{run}/trace").json()
    assert [entry["ok"] for entry in trace["results"]] == [False, False, False, True]
    expected = {
        "stage": "tool",
        "server": "CRM",
        "tool": "read",
        "input": '{"n":7}',
        "result": "read ran",
    }
    assert trace["results"][-1].items() >= expected.items()
    assert trace["next"] is None


@pytest.mark.parametrize(
    ("body", "status", "code"),
    [
        (b'{"tool": ', 400, "malformed_json"),
        (b"\xff\xfe", 400, "malformed_json"),
        (b'{"tool": "x", "arguments": {"n": NaN}}', 400, "malformed_json"),
        (b"[" * 100_000, 400, "malformed_json"),
        (b"", 400, "invalid_request"),
        (b"null", 400, "invalid_request"),
        (b"[]", 400, "invalid_request"),
        (b'{"tool": "x", "args": {}}', 400, "invalid_request"),
        (b'{"tool": "x", "arguments": []}', 400, "invalid_request"),
        (b'{"tool": "x\\u0000"}', 400, "invalid_request"),
        (b'{"tool": "x", "run": "7"}', 400, "invalid_request"),
        (b'{"tool": "x", "wait": -1}', 400, "invalid_request"),
        (b'{"tool": "x", "wait": "nan"}', 400, "invalid_request"),
        (
            b'{"tool": "x", "arguments": {"a": %s}}' % (b"[" * 63 + b"]" * 63),
            400,
            "request_too_deep",
        ),
        (b" " * (4 * 2**20 + 1), 413, "request_too_large"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_body_is_refused_and_leaves_nothing(world, body, status, code):
    assert error_of(world.api.http.post("calls", content=body)) == (status, code)
    assert not Run.objects.filter(agent=world.agent).exists()


def test_paths_are_never_redirected_and_errors_have_one_shape(world):
    assert world.api.post("calls/", {"tool": world.name("read")}).status_code == 200
    chunked = world.api.http.post(
        "calls", content=iter([b'{"tool":', b'"%s"}' % world.name("read").encode()])
    )
    assert chunked.status_code == 200
    assert error_of(world.api.get("nothing")) == (404, "not_found")
    assert error_of(world.decider.get("approvals?cursor=cD14eXo%3D")) == (404, "not_found")
    assert error_of(world.api.get("calls/7")) == (404, "not_found")
    assert error_of(world.api.get("calls")) == (405, "method_not_allowed")


def test_only_a_key_in_good_standing_is_served(world):
    assert error_of(httpx.get(f"{settings.STUDIO_URL}/api/v1/tools")) == (401, "not_authenticated")
    assert error_of(Api("csa_wrong").get("tools")) == (401, "invalid_key")
    assert error_of(world.decider.get("tools")) == (403, "wrong_credential")
    key = world.agent.keys.get()
    assert world.api.secret not in str(vars(key))

    person = new_person()
    personal = world.new_key(person=person)
    assert personal.get("tools").status_code == world.call("read").status_code == 200
    key.revoke()
    assert error_of(world.call("read")) == (401, "key_revoked")
    person.is_active = False
    person.save()
    assert error_of(personal.get("tools")) == (403, "person_inactive")
    world.deploy(enabled=False)
    assert error_of(world.new_key().get("tools")) == (403, "agent_disabled")


def test_keys_reach_only_their_own_runs_and_calls(world, host):
    mine = world.new_key(person=new_person())
    call = mine.call(world.name("write"), headers={"Idempotency-Key": "1"}).json()
    for other in (World(host.add()).api, world.api, world.new_key(person=new_person())):
        for response in (
            other.get(f"calls/{call['id']}"),
            other.post(f"calls/{call['id']}/cancel"),
            other.get(f"runs/{call['run']}"),
            other.get(f"runs/{call['run']}/trace"),
            other.call(world.name("read"), run=call["run"]),
        ):
            assert error_of(response) == (404, "not_found")
        assert (
            other.call(world.name("write"), headers={"Idempotency-Key": "1"}).json()["id"]
            != call["id"]
        )
    assert mine.get(f"calls/{call['id']}").json()["status"] == "waiting"


def test_only_a_key_that_may_names_a_person(world):
    person = new_person()
    body = {"person": person.username}
    assert error_of(world.api.post("runs", body)) == (403, "person_not_allowed")
    assert error_of(world.new_key(person=new_person()).post("runs", body)) == (
        403,
        "person_not_allowed",
    )
    trusted = world.new_key(may_name_person=True)
    assert trusted.post("runs", body).json()["person"] == person.username
    assert error_of(trusted.post("runs", {"person": "nobody"})) == (400, "unknown_person")


def test_a_retry_with_an_idempotency_key_returns_the_first_call(world):
    headers = {"Idempotency-Key": "order-1"}
    with ThreadPoolExecutor(8) as pool:
        tries = list(
            pool.map(
                lambda _: world.call("read", {"a": 1, "b": 2}, headers=headers).json(), range(8)
            )
        )
    tries.append(world.call("read", {"b": 2, "a": 1}, headers=headers, wait=5).json())
    assert {(call["id"], call["status"]) for call in tries} == {(tries[0]["id"], "succeeded")}
    assert error_of(world.call("read", {"a": 2}, headers=headers)) == (409, "idempotency_conflict")
    assert len(world.server.calls) == 1


def test_a_run_is_limited_and_an_automatic_one_rolls_over(world):
    named = world.api.post("runs").json()["id"]
    automatic = world.call("read").json()["run"]
    assert world.call("read").json()["run"] == automatic
    Run.objects.filter(pk__in=[named, automatic]).update(call_count=199)
    assert [world.call("read", run=named).status_code for _ in range(2)] == [200, 429]
    assert error_of(world.call("read", run=named)) == (429, "run_limit")

    last, rolled = (world.call("read").json()["run"] for _ in range(2))
    assert last == automatic != rolled
    Run.objects.filter(pk=rolled).update(last_call_at=timezone.now() - timedelta(minutes=31))
    assert world.call("read").json()["run"] != rolled


def test_a_long_trace_comes_in_pages(world):
    run = world.api.post("runs").json()["id"]
    for number in range(101):
        world.call("nothing", {"n": number}, run=run)
    first = world.api.get(f"runs/{run}/trace").json()
    entries = first["results"] + world.api.get(first["next"]).json()["results"]
    assert [json.loads(entry["input"])["n"] for entry in entries] == list(range(101))


def test_the_rate_limit_is_for_each_key(studio, server):
    world = World(server, agent={"rate_limit": 3})
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: world.call("read"), range(6)))
    assert sorted(answer.status_code for answer in answers) == [200] * 3 + [429] * 3
    assert 0 < int(world.call("read").headers["Retry-After"]) <= 60
    assert Call.objects.filter(agent=world.agent).count() == 3
    assert world.new_key().call(world.name("read")).status_code == 200
    Meter.objects.filter(key__agent=world.agent).update(
        minute_began=timezone.now() - timedelta(minutes=1)
    )
    assert world.call("read").status_code == 200


def test_an_agent_gets_only_the_tools_it_was_given(world):
    world.deploy(connectors=[{"slug": world.slug, "tools": ["write"]}])
    assert list(world.api.tools()) == [world.name("write")]
    assert error_of(world.call("read")) == (403, "tool_disabled")


def test_a_server_that_is_down_leaves_the_others_working(world):
    down = unique("down")
    apply(connectors=[{"slug": down, "url": "http://127.0.0.1:1/mcp"}])
    world.deploy(connectors=[world.slug, down])
    [entry] = world.api.get("tools").json()["unavailable"]
    assert (entry["connector"], entry["code"]) == (down, "address_refused")
    assert "127.0.0.1" not in entry["message"]
    assert world.call("read").status_code == 200


def test_a_caller_that_hangs_up_does_not_stop_its_call(world):
    with pytest.raises(httpx.ReadTimeout):
        world.api.post("calls", {"tool": world.name("write"), "wait": 60}, timeout=1)
    [approval] = world.decider.get("approvals").json()["results"]
    call = {"id": Call.objects.get(approval=approval["id"]).pk, "approval": approval}
    assert world.allow(call)["status"] == "succeeded"


def test_the_openapi_document_and_health_need_no_sign_in(studio):
    document = httpx.get(f"{settings.STUDIO_URL}/api/v1/schema").json()
    operation = document["paths"]["/api/v1/calls"]["post"]
    assert set(operation["responses"]) == {"200", "202", "4XX"}
    assert operation["security"] == [{"agentKey": []}]
    assert "/api/v1/approvals/{id}/deny" in document["paths"]
    assert "Warning" not in studio[0].output
    for path in ("healthz", "readyz"):
        assert httpx.get(f"{settings.STUDIO_URL}/{path}").status_code == 200


def test_a_refusal_does_not_use_up_an_idempotency_key(world):
    headers = {"Idempotency-Key": "1"}
    world.change(enabled=False)
    assert world.call("read", headers=headers).status_code == 403
    world.change(enabled=True)
    assert world.call("read", headers=headers).status_code == 200


def test_a_key_that_names_people_keeps_their_idempotency_keys_apart(world):
    api, once = world.new_key(may_name_person=True), {"Idempotency-Key": "once"}
    runs = [api.post("runs", {"person": new_person().username}).json()["id"] for _ in range(2)]
    ids = [api.call(world.name("read"), {}, once, run=run).json()["id"] for run in runs * 2]
    assert (ids[:2], len(set(ids))) == (ids[2:], 2)
