import pytest
from django.utils import timezone

from approvals import grants
from approvals.models import Grant
from tests.support.upstream import tool
from tests.support.world import World, as_person, error_of, new_person


@pytest.fixture
def world(studio, server):
    server.tools.append(tool("other", read_only=False))
    return World(server, agent={"grant_minutes": 60})


def grant(world, length, **more):
    call = world.waiting_call(**more)
    assert world.decider.decide(call, "allow", grant=length).status_code == 200
    world.api.ended(call)
    return Grant.objects.get(approval=call["approval"]["id"])


def test_a_grant_covers_one_tool_for_one_person_until_it_is_revoked(world):
    made = grant(world, 15)
    assert [world.status("write", {"n": 2}), world.status("other")] == ["succeeded", "waiting"]
    assert (
        world.new_key(person=new_person()).call(world.name("write")).json()["status"] == "waiting"
    )
    [listed] = world.decider.get("grants").json()["results"]
    assert (listed["tool"], listed["granted_by"]) == (world.name("write"), world.approver.username)
    assert as_person(new_person()).post(f"grants/{made.pk}/revoke").status_code == 404
    assert world.decider.post(f"grants/{made.pk}/revoke").status_code == 204
    assert world.status("write") == "waiting"


@pytest.mark.parametrize("is_named", [True, False])
def test_a_grant_for_a_run_covers_only_that_run(world, is_named):
    runs = [world.api.post("runs", {}).json()["id"], None][:: 1 if is_named else -1]
    grant(world, "run", run=runs[0])
    assert [world.status("write", run=run) for run in runs] == ["succeeded", "waiting"]


@pytest.mark.parametrize(
    "end",
    [
        lambda world, made: Grant.objects.filter(pk=made.pk).update(expires_at=timezone.now()),
        lambda world, made: [world.deploy(grant_minutes=n) for n in (0, 60)],
        lambda world, made: world.deploy(approvers=[]),
        lambda world, made: world.rules({"then": "ask"}),
        lambda world, made: (world.change(timeout=9), world.deploy()),
    ],
    ids=[
        "expired",
        "no longer permitted",
        "its maker cannot decide",
        "a rule asks",
        "another version",
    ],
)
def test_what_ends_a_grant(world, end):
    end(world, grant(world, 60))
    assert world.status("write") == "waiting"


def test_turning_asking_on_suspends_a_grant_until_it_is_confirmed(world, staff):
    made = grant(world, 60)
    for ask in (False, True):
        world.change(tools={"write": {"ask": ask}})
    assert world.status("write") == "waiting"
    grants.confirm(made, by=staff)
    assert world.status("write") == "succeeded"


def test_a_grant_that_staff_do_not_permit_decides_nothing(world):
    call = world.waiting_call()
    for length in (61, 0, -1):
        assert error_of(world.decider.decide(call, "allow", grant=length)) == (403, "not_allowed")
    world.rules({"then": "ask"})
    assert error_of(world.decider.decide(world.waiting_call(), "allow", grant=5))[0] == 403
    world.deploy(grant_minutes=0)
    assert error_of(world.decider.decide(call, "allow", grant="run"))[0] == 403
    assert world.server.calls == []
    assert world.allow(call)["status"] == "succeeded"
