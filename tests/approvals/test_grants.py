from datetime import timedelta

import pytest
from django.conf import settings
from django.contrib.auth.models import Group
from django.utils import timezone

from approvals.models import Grant
from approvals.rules import grants
from connectors.audit.models import Entry
from connectors.lib import config_cache
from studio.agents.actions import issue_key
from studio.agents.models import Agent
from studio.calls.models import AUTOMATIC_RUN_IDLE, Run
from tests.support.grants import grant
from tests.support.signin import browser_of
from tests.support.upstream import tool
from tests.support.world import Api, World, apply, as_person, error_of, new_person, unique


@pytest.fixture
def world(studio, server):
    server.tools.append(tool("other", read_only=False))
    return World(server, agent={"grant_minutes": 60})


def listed_for(api):
    return {each["id"] for each in api.get("grants").json()["results"]}


def audited(made):
    entries = Entry.objects.filter(subject_id=str(made.pk)).order_by("pk")
    return [(entry.action, entry.who) for entry in entries]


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


def test_a_grant_does_not_cover_another_agent_with_the_same_tool(world):
    grant(world, 15)
    twin = {"slug": unique("agent"), "connectors": [world.slug], "grant_minutes": 60}
    apply(agents=[twin | {"approvers": [world.approver.username]}])
    api = Api(issue_key(Agent.objects.get(slug=twin["slug"])))
    assert api.call(world.name("write")).json()["status"] == "waiting"
    assert world.status("write") == "succeeded"


def test_only_those_who_could_have_made_a_grant_see_and_revoke_it(world):
    made, outsider = grant(world, 15), new_person()
    page = f"/inbox/grants/{made.pk}/revoke/"
    assert listed_for(as_person(outsider)) == set()
    assert page not in browser_of(outsider).get("/inbox/grants/").text
    assert browser_of(outsider).post(page).status_code == 404
    assert as_person(outsider).post(f"grants/{made.pk}/revoke").status_code == 404
    browser = browser_of(world.approver)
    assert page in browser.get("/inbox/grants/").text
    assert browser.get(page).status_code == 405
    assert world.status("write") == "succeeded"
    assert browser.post(page).url == "/inbox/grants/"
    assert world.status("write") == "waiting"


def test_revoking_ends_only_that_grant_and_is_recorded_once(world):
    kept, made = grant(world, "run", run=world.api.post("runs", {}).json()["id"]), grant(world, 1)
    for _ in range(2):
        assert as_person(world.approver).post(f"grants/{made.pk}/revoke").status_code == 204
    assert listed_for(world.decider) == {str(kept.pk)}
    name = world.approver.username
    assert audited(made) == [("granted", name), ("revoked", name)]


def test_confirming_resumes_only_that_grant_and_never_a_revoked_one(world, staff):
    runs = [world.api.post("runs", {}).json()["id"] for _ in range(3)]
    confirmed, _, revoked = (grant(world, "run", run=run) for run in runs)
    grants.revoke(early := grant(world, 5), by=staff)
    for ask in (False, True, False, True):
        world.change(tools={"write": {"ask": ask}})
    grants.revoke(revoked, by=staff)
    for made in (confirmed, confirmed, revoked):
        grants.confirm(made, by=staff)
    assert [world.status("write", run=run) for run in runs] == ["succeeded", "waiting", "waiting"]
    assert [[action for action, _ in audited(made)] for made in (confirmed, revoked, early)] == [
        ["granted", "suspended", "confirmed"],
        ["granted", "suspended", "revoked"],
        ["granted", "revoked"],
    ]


def test_asking_turned_on_for_another_tool_leaves_a_grant_alone(world):
    grant(world, 15)
    world.decider.decide(world.call("other").json(), "allow", grant=15)
    for ask in (False, True):
        world.change(tools={"other": {"ask": ask}})
    assert [world.status("write"), world.status("other")] == ["succeeded", "waiting"]


def test_a_grant_by_someone_who_decides_for_others_lasts_until_they_are_deactivated(world):
    world.decider = as_person(boss := new_person())
    boss.groups.add(Group.objects.get(name="Approvers"))
    grant(world, 15)
    assert world.status("write") == "succeeded"
    boss.is_active = False
    boss.save()
    assert world.status("write") == "waiting"


def test_a_grant_ends_when_its_approver_is_deactivated(world):
    grant(world, 15)
    world.approver.is_active = False
    world.approver.save()
    assert world.status("write") == "waiting"


def test_a_grant_does_not_come_back_with_its_maker(world, host):
    other = World(host.add(), agent={"grant_minutes": 60, "approvers": [world.approver.username]})
    other.decider = world.decider
    grant(world, 15)
    kept = grant(other, 15)
    world.deploy(approvers=[])
    grants.revoke_baseless(config_cache.current())
    world.deploy(approvers=[world.approver.username])
    assert (world.status("write"), listed_for(world.decider)) == ("waiting", {str(kept.pk)})


def test_lowering_the_limit_shortens_only_that_agents_longer_grants(world, host):
    long = grant(world, "run", run=world.api.post("runs", {}).json()["id"])
    short, others = grant(world, 5), grant(World(host.add(), agent={"grant_minutes": 60}), 60)
    world.deploy(grant_minutes=10)
    now = [Grant.objects.get(pk=made.pk) for made in (long, short, others)]
    assert now[0].expires_at == long.created_at + timedelta(minutes=10)
    assert [made.expires_at for made in now[1:]] == [short.expires_at, others.expires_at]


@pytest.mark.parametrize("is_full", [True, False], ids=["full", "idle"])
def test_a_grant_for_an_automatic_run_ends_with_it(world, is_full):
    made = grant(world, "run")
    full = {"call_count": settings.STUDIO_MAX_RUN_CALLS}
    idle = {"last_call_at": timezone.now() - AUTOMATIC_RUN_IDLE}
    Run.objects.filter(pk=made.run_id).update(**(full if is_full else idle))
    assert world.status("write", wait=0) == "waiting"
