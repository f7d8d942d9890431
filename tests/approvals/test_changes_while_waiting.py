"""An Allow covers the tool, the connector and the account that its approver was shown."""

import re

import pytest

from connectors.models import Connection
from studio.calls import tasks
from tests.support.ports import eventually
from tests.support.signin import Case, browser_of
from tests.support.world import World, new_person, unique

PERSONAL = {"method": "headers", "personal": True, "credentials": [{"key": "k", "header": "X-Key"}]}


def asks_again(world, call):
    """Allows the call, and says whether that led to a new approval instead of an ending."""
    assert world.decider.decide(call, "allow").status_code == 200

    def settled():
        now = world.api.get(f"calls/{call['id']}").json()
        return now["status"] not in ("queued", "running") and now["status"]

    return eventually(settled) == "waiting"


def describe_write_as(world, description):
    world.server.tools[1]["description"] = description
    world.change()
    world.accept_changes()


def test_an_allowed_call_does_not_run_once_another_connector_has_its_name(world, host):
    call, first, other = world.waiting_call(), world.connector, host.add()
    first.slug = unique("renamed")  # No page or command does this.
    first.save()
    world.change(url=other.url)
    world.deploy(connectors=[world.slug])
    assert world.allow(call)["error"]["code"] == "tool_disabled"
    assert world.server.calls == other.calls == []


@pytest.mark.parametrize("descriptions", [("Saves.", "Deletes."), ("Deletes.", "Saves.")])
def test_a_grant_does_not_spare_a_call_whose_tool_changed_after_it_was_shown(
    studio, server, descriptions
):
    server.tools[1]["description"] = descriptions[0]
    world = World(server, agent={"grant_minutes": 60})
    call, granting = world.waiting_call({"n": 1}), world.waiting_call({"n": 2})
    world.decider.decide(granting, "allow", grant=15)
    world.api.ended(granting)
    describe_write_as(world, descriptions[1])
    assert asks_again(world, call)
    assert [sent["arguments"] for sent in server.calls] == [{"n": 2}]


def test_a_call_asked_about_with_the_shared_account_does_not_use_a_persons_own(world):
    world.api = world.new_key(person=(person := new_person()))
    call = world.waiting_call()
    world.change(signin=PERSONAL)
    connect = f"/connections/connect/{world.connector.current_id}/"
    assert "Disconnect" in browser_of(person).post(connect, {"value": "canary-own-key"}).text
    assert (world.allow(call)["error"]["code"], world.server.calls) == ("signin_changed", [])


def test_an_approver_is_warned_once_the_person_has_disconnected(studio, host):
    it = Case("personal_headers", host).connect()
    call = it.api.call(it.world.name("write")).json()
    theirs, approvers = browser_of(it.person), browser_of(it.world.approver)
    [disconnect] = re.findall(r"/connections/[\w-]+/disconnect/", theirs.get("/connections/").text)
    theirs.post(disconnect)
    tasks.sweep()
    page = approvers.get(call["approval"]["url"]).text
    assert "This will not run even if you allow it. The person has no account" in page


def test_a_run_for_nobody_does_not_use_a_connection_that_is_nobodys(studio, host):
    it = Case("personal_headers", host).connect()
    Connection.objects.filter(person=it.person).update(person=None)  # Like a shared token's row.
    assert "this run is for nobody" in it.call(it.world.api).json()["error"]["message"]
    assert it.server.seen == []


def test_the_trace_keeps_the_rule_that_asked_after_it_is_removed(world):
    world.rules({"then": "ask", "reason": "Month end"})
    call = world.waiting_call()
    world.rules()
    assert world.allow(call)["status"] == "succeeded"
    [entry] = world.api.get(f"runs/{call['run']}/trace").json()["results"]
    assert entry["rule"].endswith("asks: Month end")
