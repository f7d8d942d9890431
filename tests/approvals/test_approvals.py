from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
from django.conf import settings
from django.contrib.auth.models import Permission
from django.test import Client
from django.utils import timezone

from approvals import actions
from approvals.models import Approval
from approvals.rules import Verdict
from connectors.audit.models import Entry
from tests.support.ports import eventually
from tests.support.world import World, as_person, error_of, new_group, new_person


def age(call, minutes):
    approval = Approval.objects.get(pk=call["approval"]["id"])
    Approval.objects.filter(pk=approval.pk).update(
        expires_at=approval.expires_at - timedelta(minutes=minutes)
    )


def test_of_many_decisions_at_once_one_wins(world):
    for _ in range(5):
        call = world.waiting_call()
        before = len(world.server.calls)
        with ThreadPoolExecutor(8) as pool:
            answers = list(pool.map(world.decider.decide, [call] * 8, ["allow", "deny"] * 4))
        assert sorted(answer.status_code for answer in answers) == [200] + [409] * 7
        allowed = next(a for a in answers if a.status_code == 200).json()["status"] == "allowed"
        assert world.api.ended(call)["status"] == ("succeeded" if allowed else "denied")
        assert len(world.server.calls) == before + allowed


def test_each_decision_reaches_its_own_call_and_covers_one_sending(world):
    calls = [world.waiting_call({"n": n}) for n in range(3)]
    world.decider.decide(calls[0], "deny")
    assert world.allow(calls[2])["result"]["structuredContent"] == {"n": 2}
    assert [world.api.get(f"calls/{c['id']}").json()["status"] for c in calls] == [
        "denied",
        "waiting",
        "succeeded",
    ]
    assert world.call("write", {"n": 2}).json()["status"] == "waiting"
    assert len(world.server.calls) == 1
    assert Approval.objects.get(pk=calls[2]["approval"]["id"]).outcome == "It ran."


def test_a_caller_can_wait_for_the_decision(world):
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(world.call, "write", wait=60)
        [approval] = eventually(lambda: world.decider.get("approvals").json()["results"])
        world.decider.decide({"approval": approval}, "allow")
        assert (held.result().status_code, held.result().json()["status"]) == (200, "succeeded")
    assert world.call("write", wait=0.05).status_code == 202


def test_an_expired_call_cannot_be_allowed(world):
    call = world.waiting_call()
    age(call, 30)
    assert error_of(world.decider.decide(call, "allow")) == (409, "expired")
    ended = world.api.ended(call)
    assert (ended["status"], ended["error"]["code"], world.server.calls) == (
        "expired",
        "expired",
        [],
    )


def test_a_call_allowed_late_gets_its_full_time(studio, server):
    world = World(server, timeout=5)
    call = world.waiting_call()
    age(call, 29)
    assert world.allow(call)["status"] == "succeeded"


def test_a_cancelled_call_cannot_be_allowed(world):
    call = world.waiting_call()
    assert world.api.post(f"calls/{call['id']}/cancel").json()["status"] == "cancelled"
    assert error_of(world.decider.decide(call, "allow")) == (409, "already_decided")
    assert world.decider.get("approvals").json()["results"] == world.server.calls == []
    done = world.call("read").json()
    assert world.api.post(f"calls/{done['id']}/cancel").json()["status"] == "succeeded"


@pytest.mark.parametrize(
    ("stop", "code"),
    [
        (lambda world: world.change(tools={"write": {"enabled": False}}), "tool_disabled"),
        (lambda world: world.change(enabled=False), "tool_disabled"),
        (lambda world: world.deploy(connectors=[]), "tool_disabled"),
        (
            lambda world: world.deploy(connectors=[{"slug": world.slug, "tools": ["read"]}]),
            "tool_disabled",
        ),
        (lambda world: world.connector.delete(), "tool_disabled"),
        (lambda world: world.agent.keys.get().revoke(), "key_revoked"),
    ],
)
def test_an_allowed_call_does_not_run_once_its_way_is_closed(world, stop, code):
    call = world.waiting_call()
    stop(world)
    assert world.decider.decide(call, "allow").status_code == 200
    ended = world.new_key().ended(call)
    assert (ended["status"], ended["error"]["code"], world.server.calls) == ("refused", code, [])
    assert Approval.objects.get(pk=call["approval"]["id"]).outcome.startswith("It did not run.")


def test_an_allowed_call_goes_to_the_version_it_was_made_with(world, host):
    call, moved = world.waiting_call(), host.add()
    world.change(url=moved.url)
    world.deploy()
    assert world.allow(call)["status"] == "succeeded"
    assert (len(world.server.calls), moved.calls) == (1, [])


def test_who_decides(studio, server):
    owner, person, staff = new_person(), new_person(), new_person(is_staff=True)
    superuser = new_person(is_superuser=True)
    world = World(server, agent={"owner": owner.username})
    people = {
        "owner": owner,
        "person": person,
        "staff": staff,
        "superuser": superuser,
        "approver": world.approver,
    }

    def addressed(call):
        return {
            role
            for role, who in people.items()
            if Approval.objects.addressed_to(who).filter(pk=call["approval"]["id"]).exists()
        }

    personal = world.new_key(person=person).call(world.name("write")).json()
    plain = world.waiting_call()
    assert (addressed(personal), addressed(plain)) == ({"person", "approver"}, {"approver"})
    world.deploy(approvers=[])
    assert (addressed(personal), addressed(plain)) == ({"person"}, {"owner"})
    world.deploy(owner="")
    assert (addressed(personal), addressed(plain)) == ({"person"}, {"superuser"})

    for outsider in (staff, owner, world.approver):
        assert error_of(as_person(outsider).decide(personal, "allow")) == (404, "not_found")
        assert as_person(outsider).get("approvals").json()["results"] == []
    assert error_of(world.api.decide(plain, "allow")) == (403, "wrong_credential")
    assert server.calls == []
    staff.user_permissions.add(Permission.objects.get(codename="decide_for_others"))
    assert as_person(staff).decide(personal, "deny").json()["decided_by"] == staff.username


def test_only_a_signed_in_post_decides(world):
    call = world.waiting_call()
    url = call["approval"]["url"]
    assert httpx.get(url).headers["Location"].startswith("/login/")
    assert httpx.post(f"{url}decide/", data={"decision": "allow"}).status_code == 403
    browser = Client()
    browser.force_login(world.approver)
    assert browser.get(url).status_code == 200
    assert browser.get(f"{url}decide/?decision=allow").status_code == 405
    browser.force_login(new_person())
    assert browser.get(url).status_code == 404
    assert browser.post(f"{url}decide/", {"decision": "allow"}).status_code == 404
    assert b"CRM" not in browser.get("/inbox/changes/", {"shown": call["approval"]["id"]}).content
    assert world.api.get(f"calls/{call['id']}").json()["status"] == "waiting"


def test_an_agent_has_a_limit_of_waiting_approvals(world):
    Approval.objects.bulk_create(
        actions.ask(Verdict(), requester=world.agent, can_change_data=True, arguments_json="{}")
        for _ in range(999)
    )
    world.waiting_call()
    assert error_of(world.call("write")) == (429, "approval_limit")
    assert world.call("read").status_code == 200
    Approval.objects.filter(requester=world.agent, tool="").delete()


def test_many_waiting_callers_leave_the_pages_and_other_calls_working(world):
    with ThreadPoolExecutor(60) as pool:
        held = [pool.submit(world.call, "write", wait=80) for _ in range(60)]
        eventually(lambda: Approval.objects.filter(requester=world.agent).count() == 60)
        assert httpx.get(f"{settings.STUDIO_URL}/readyz").status_code == 200
        assert world.call("read").status_code == 200
        Approval.objects.filter(requester=world.agent).update(expires_at=timezone.now())
        assert {future.result().json()["status"] for future in held} == {"expired"}


def test_only_a_waiting_approval_whose_time_is_up_expires(world):
    denied, late, in_time = calls = [world.waiting_call({"n": n}) for n in range(3)]
    world.decider.decide(denied, "deny")
    for call in (denied, late):
        age(call, 30)
    actions.expire_overdue()
    states = [Approval.objects.get(pk=call["approval"]["id"]).status for call in calls]
    assert states == ["denied", "expired", "waiting"]
    assert world.allow(in_time)["status"] == "succeeded"


def test_cancelling_a_call_that_was_denied_changes_nothing(world):
    call = world.waiting_call()
    world.decider.decide(call, "deny", note="Not now")
    after = world.api.post(f"calls/{call['id']}/cancel").json()
    assert after["status"] == Approval.objects.get(pk=call["approval"]["id"]).status == "denied"
    assert after["error"]["message"].endswith("Their note: Not now")


def test_each_decision_is_in_the_audit_log(world):
    for decision, action in (("allow", "allowed"), ("deny", "denied")):
        world.decider.decide(call := world.waiting_call(), decision, note="Checked")
        entry = Entry.objects.get(subject_id=call["approval"]["id"])
        assert (entry.action, entry.who) == (action, world.approver.username)
        assert entry.details == "Agent: Help desk\nNote: Checked"


def test_someone_who_may_not_allow_a_call_can_still_deny_it(world):
    world.rules({"then": "ask", "group": new_group().name})
    boss, call = as_person(new_person(is_superuser=True)), world.waiting_call()
    assert boss.decide(call, "deny").json()["status"] == "denied"
