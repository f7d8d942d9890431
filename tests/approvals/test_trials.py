"""What staff are told about a rule before and after they save it."""

import pytest

from approvals.models import Rule
from tests.support.inbox import words
from tests.support.signin import browser_of
from tests.support.world import World, apply, new_group, new_person, unique


def trial(world, staff, query="", **typed):
    rule = {"requester": world.agent.pk, "tool": world.name("*"), "then": "allow", "approvers": 1}
    return words(browser_of(staff).post(f"/admin/approvals/rule/try/{query}", rule | typed))


def test_a_trial_says_when_another_rule_holds_a_call(world, staff):
    for amount in (1, 600, 9000):
        world.call("write", {"amount": amount})
    world.rules(
        {"when": "args.amount > 500", "then": "ask"}, {"when": "args.amount > 5000", "then": "deny"}
    )
    asking, denying = Rule.objects.filter(requester=world.agent)
    said = trial(world, staff)
    assert "it matches 3. Something stricter would decide 2 of those." in said
    for row in ("1} Allow", f"600}} Ask {asking} asks.", f"9000}} Deny {denying} denies it."):
        assert f'"amount":{row}' in said
    assert '"amount":600} Allow' in trial(world, staff, f"?rule={asking.pk}")  # In its place.


def test_a_trial_knows_of_a_changed_tool_and_of_one_that_is_off(world, staff):
    for tool in ("read", "write"):
        world.call(tool, {"city": "Zürich"})
    world.server.tools[0]["description"] = "Something else."
    world.change(tools={"write": {"enabled": False}})
    said = trial(world, staff)
    assert '{"city":"Zürich"} Ask The server changed this tool' in said
    assert "Deny The agent cannot use this tool" in said


def test_a_trial_of_a_suspended_rule_allows_only_if_it_is_to_be_confirmed(world, staff):
    world.rules({"tool": "*", "then": "allow"})
    world.change(tools={"read": {"ask": True}})
    world.call("read")
    query = f"?rule={Rule.objects.get(requester=world.agent).pk}"
    assert "{} Ask This rule is suspended" in trial(world, staff, query)
    assert "{} Allow" in trial(world, staff, query, _confirm="on")
    assert Rule.objects.get(requester=world.agent).suspended_for == [world.name("read")]


@pytest.fixture
def for_two(world):
    yield {"tool": world.name("write"), "then": "ask", "approvers": 2}
    Rule.objects.filter(tool=world.name("write")).delete()


def test_an_organisations_rule_names_the_agents_with_too_few_approvers(world, host, for_two):
    World(host.add(), agent={"name": unique("Without the tool")})
    [warning] = apply(organisation={"rules": [for_two]}).warnings
    assert warning.endswith("needs 2 to allow a call, and the agent Help desk has 1.")
    world.deploy(approvers=[world.approver.username, new_person().username])
    assert apply(organisation={"rules": [for_two]}).warnings == []


def test_the_pages_warn_of_it_in_a_trial_on_saving_and_later(world, for_two):
    browser = browser_of(new_person(is_staff=True, is_superuser=True))
    pages = [
        browser.post("/admin/approvals/rule/try/", for_two),
        browser.post("/admin/approvals/rule/add/", for_two, follow=True),
        browser.get(f"/admin/approvals/rule/{Rule.objects.get(tool=for_two['tool']).pk}/change/"),
    ]
    assert ["the agent Help desk has 1." in words(page) for page in pages] == [True] * 3


def test_a_group_that_cannot_spare_the_excluded_person_is_pointed_out(world):
    group = new_group(new_person(), new_person())
    rule = {"then": "ask", "group": group.name, "approvers": 2, "exclude_person": True}
    [warning] = world.rules(rule).warnings
    assert warning.endswith("has 1 when the run is for one of its members.")
