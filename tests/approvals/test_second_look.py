"""What changes between a call being made and being sent."""

import asyncio
from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.models import Approval
from connectors.lib import loop
from connectors.lib.database import write_transaction
from studio.agents import callers
from studio.calls import admission, executor, gate, tasks, transitions
from studio.calls.messaging import dispatch
from studio.calls.models import Call
from tests.support.ports import eventually
from tests.support.upstream import text
from tests.support.world import World, as_person, error_of, new_group, new_person


@pytest.fixture
def queued(monkeypatch):
    """Saves a call that stays queued until the test sends it."""
    monkeypatch.setattr(dispatch, "after_commit", lambda ids: None)
    monkeypatch.setattr(dispatch, "RESEND_AFTER", timedelta(hours=1))

    def make(world, tool):
        caller = callers.identify(world.api.secret)
        [call] = admission.admit([gate.judge(caller, world.name(tool), {})])
        assert call.status == "queued"
        return call

    return make


def send(world, call):
    executor.execute([call.pk.hex])
    loop.drain()
    return world.api.get(f"calls/{call.pk}").json()


def deactivate(person):
    person.is_active = False
    person.save()


def test_a_queued_call_asks_once_its_grant_is_revoked(studio, server, queued):
    world = World(server, agent={"grant_minutes": 60})
    world.decider.decide(first := world.waiting_call(), "allow", grant=15)
    world.api.ended(first)
    call, [grant] = queued(world, "write"), world.decider.get("grants").json()["results"]
    world.decider.post(f"grants/{grant['id']}/revoke")
    assert (send(world, call)["status"], len(server.calls)) == ("waiting", 1)


def test_nothing_runs_for_a_person_who_has_been_deactivated(world):
    person, world.api = new_person(), world.new_key(may_name_person=True)
    run = world.api.post("runs", {"person": person.username}).json()["id"]
    call = world.waiting_call(run=run)
    deactivate(person)
    ended = world.allow(call)
    assert (ended["status"], world.server.calls) == ("refused", [])
    assert ended["error"]["code"] == "person_inactive"
    assert error_of(world.call("write", run=run)) == (403, "person_inactive")


def test_someone_who_allowed_a_call_no_longer_counts_once_deactivated(world):
    leaver, ana, ben = people = [new_person() for _ in range(3)]
    world.rules({"then": "ask", "group": new_group(*people).name, "approvers": 2})
    call = world.waiting_call()
    as_person(leaver).decide(call, "allow")
    deactivate(leaver)
    assert as_person(ana).decide(call, "allow").json()["status"] == "waiting"
    assert as_person(ben).decide(call, "allow").json()["status"] == "allowed"


def test_an_attempt_that_was_given_up_on_cannot_end_the_call(world, queued):
    released = set()

    async def answer_when_released(*_):
        attempt = len(world.server.calls)
        while attempt not in released:
            await asyncio.sleep(0.02)
        return text(f"Attempt {attempt}")

    world.server.on["tools/call"] = answer_when_released
    call = queued(world, "read")
    executor.execute([call.pk.hex])
    eventually(lambda: world.server.calls)
    Call.objects.filter(pk=call.pk).update(overdue_at=timezone.now())
    eventually(lambda: len(world.server.calls) == 2)  # Studio's own worker has it now.
    released.add(1)
    loop.drain()
    meanwhile = world.api.get(f"calls/{call.pk}").json()["status"]
    released.add(2)
    result = world.api.ended({"id": call.pk})["result"]
    assert (meanwhile, result["content"][0]["text"]) == ("running", "Attempt 2")


def test_a_queued_read_that_is_made_to_ask_is_not_repeated_once_allowed(world, queued):
    call = queued(world, "read")
    world.change(tools={"read": {"ask": True}})
    waiting = send(world, call)
    world.server.on["tools/call"] = lambda request, _: request.transport.abort()
    assert (world.allow(waiting)["status"], len(world.server.calls)) == ("unknown", 1)


def test_a_queued_call_goes_ahead_after_a_change_that_leaves_it_allowed(world, queued):
    call = queued(world, "read")
    world.rules({"tool": "read", "then": "allow"})
    assert send(world, call)["status"] == "succeeded"


def test_a_new_rule_that_excludes_the_person_sets_aside_what_they_allowed(world):
    world.api = world.new_key(person=(person := new_person()))
    call = world.waiting_call()
    world.rules({"then": "ask", "exclude_person": True})
    as_person(person).decide(call, "allow")
    eventually(lambda: Approval.objects.get(pk=call["approval"]["id"]).outcome)
    again = world.api.get(f"calls/{call['id']}").json()
    assert (again["status"], world.server.calls) == ("waiting", [])
    assert world.allow(again)["status"] == "succeeded"


def test_a_new_rule_that_is_already_satisfied_does_not_ask_again(world):
    call = world.waiting_call()
    world.rules({"then": "ask"})
    assert world.allow(call)["status"] == "succeeded"


def test_the_trace_names_the_rule_that_denied_an_allowed_call(world):
    call = world.waiting_call()
    world.rules({"then": "deny", "reason": "Not today"})
    world.allow(call)
    [entry] = world.api.get(f"runs/{call['run']}/trace").json()["results"]
    assert entry["rule"].endswith("denies it: Not today")


def test_a_waiting_approval_says_when_its_call_could_not_run(world):
    call, other = world.waiting_call(), world.new_key().call(world.name("write")).json()
    world.agent.keys.earliest("pk").revoke()
    tasks.sweep()
    outcomes = [Approval.objects.get(pk=c["approval"]["id"]).outcome for c in (call, other)]
    assert outcomes[0].startswith("This will not run even if you allow it. This key was revoked.")
    assert outcomes[1] == ""


def test_an_approval_says_what_came_of_its_own_call(world):
    ran, denied, refused = calls = [world.waiting_call({"n": n}) for n in range(3)]
    world.allow(ran)
    world.decider.decide(denied, "deny")
    world.change(enabled=False)
    why = world.allow(refused)["error"]["message"]
    approvals = [Approval.objects.get(pk=call["approval"]["id"]) for call in calls]
    assert "This connector is switched off" in why
    assert [(approval.outcome, approval.went_wrong) for approval in approvals] == [
        ("It ran.", False),
        ("", False),
        (f"It did not run. {why}", True),
    ]


def as_read_by_a_worker(world, queued, **columns):
    Call.objects.filter(pk=(pk := queued(world, "read").pk)).update(**columns)
    return Call.objects.get(pk=pk)


@pytest.mark.parametrize(
    ("read_as", "since", "ending", "is_stored"),
    [
        ("running", {"status": "unknown"}, "succeeded", True),
        ("running", {"status": "unknown", "attempts": 2}, "succeeded", False),
        ("running", {"status": "unknown"}, "unknown", False),
        ("running", {"status": "failed"}, "succeeded", False),
        ("running", {"status": "failed"}, "failed", False),
        ("queued", {"status": "unknown"}, "cancelled", False),
        ("queued", {"status": "running"}, "cancelled", False),
    ],
)
def test_only_its_own_late_answer_changes_a_call_that_has_moved_on(
    world, queued, read_as, since, ending, is_stored
):
    call = as_read_by_a_worker(world, queued, status=read_as, attempts=1)
    bystander = as_read_by_a_worker(world, queued, status="unknown", attempts=1)
    prompt = as_read_by_a_worker(world, queued, status="running", attempts=1)
    Call.objects.filter(pk=call.pk).update(**since)
    with write_transaction():
        transitions.end([(each, each.ending(ending, "late")) for each in (call, prompt)])
    stored = Call.objects.filter(agent=world.agent, error_code="late")
    assert set(stored) == ({call, prompt} if is_stored else {prompt})
    assert {each for each in (call, bystander, prompt) if each.error_code} == set(stored)
    Call.objects.filter(agent=world.agent).update(status="cancelled", overdue_at=None)


def test_an_allowed_call_does_not_go_to_a_new_connector_with_the_same_name(world):
    call = world.waiting_call()
    world.connector.delete()
    world.change(url=world.server.url)
    world.deploy(connectors=[world.slug])
    assert (world.allow(call)["error"]["code"], world.server.calls) == ("tool_disabled", [])
