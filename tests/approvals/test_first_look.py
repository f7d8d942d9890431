"""What the gate settles when a call is made."""

import pytest
from django.core.exceptions import ValidationError

from approvals.models import Approval, Rule
from connectors.lib import config_cache
from studio.agents import callers
from studio.agents.actions import playground_key
from studio.calls import gate
from tests.support.upstream import tool
from tests.support.world import World, as_person, error_of, new_group, new_person


def approval_of(call):
    return Approval.objects.get(pk=call["approval"]["id"])


def test_nobody_is_asked_about_a_tool_that_is_switched_off(world):
    world.change(tools={"write": {"enabled": False}})
    assert error_of(world.call("write")) == (403, "tool_disabled")
    assert world.decider.get("approvals").json()["results"] == []


def test_a_rule_that_denies_holds_for_a_changed_tool(world):
    world.rules({"tool": "read", "then": "deny"}, {"then": "ask", "reason": "Always"})
    for each in world.server.tools:
        each["description"] = "Something else."
    world.change()
    assert error_of(world.call("read")) == (403, "denied_by_rule")
    changed, rule = approval_of(world.waiting_call()).why.splitlines()
    assert ("changed this tool" in changed, rule.endswith("asks: Always")) == (True, True)


def test_an_approval_says_whether_the_call_can_change_data(studio, server):
    server.tools.append(tool("changed"))
    world = World(server, tools={"read": {"ask": True}})
    server.tools[-1]["description"] = "Something else."
    world.change()
    calls = [world.call(name).json() for name in ("read", "write", "changed")]
    assert [approval_of(call).can_change_data for call in calls] == [False, True, True]


def test_only_a_read_that_nobody_was_asked_about_may_be_sent_twice(studio, server):
    server.tools.append(tool("asking"))
    world = World(server, tools={"write": {"ask": False}, "asking": {"ask": True}})
    server.on["tools/call"] = lambda request, _: request.transport.abort()
    assert [world.status("read"), world.status("write")] == ["failed", "unknown"]
    assert world.allow(world.call("asking").json())["status"] == "unknown"


def test_a_rule_that_always_asks_shows_in_the_list_of_tools(world):
    world.rules({"tool": "read", "then": "ask"})
    assert world.api.tools()[world.name("read")]["asks"] is True


def test_a_condition_sees_who_the_run_is_for(world):
    person, world.api = new_person(email="ana@us.test"), world.new_key(may_name_person=True)
    when = f"person.username == '{person.username}' && person.email == 'ana@us.test'"
    world.rules({"when": when, "then": "allow"})
    runs = [world.api.post("runs", {"person": p.username}).json() for p in (person, new_person())]
    assert [world.status("write", run=run["id"]) for run in runs] == ["succeeded", "waiting"]


def test_people_named_by_one_key_do_not_share_idempotency_keys(world):
    world.api = world.new_key(may_name_person=True)
    for _ in range(2):
        run = world.api.post("runs", {"person": new_person().username}).json()["id"]
        assert world.call("read", headers={"Idempotency-Key": "1"}, run=run).status_code == 200
    assert len(world.server.calls) == 2


def test_an_agents_rules_do_not_bind_another_agent(world):
    twin = World(world.server)
    twin.deploy(connectors=[world.slug])
    world.rules({"then": "allow"})
    assert twin.api.call(world.name("write")).json()["status"] == "waiting"


def test_turning_asking_on_never_suspends_a_rule_that_denies(world):
    world.rules({"tool": "read", "then": "deny"})
    world.change(tools={"read": {"ask": True}})
    assert error_of(world.call("read")) == (403, "denied_by_rule")


@pytest.mark.parametrize(
    ("approvers", "needs"), [(1, "1 person from {}"), (2, "2 people and 1 person from {}")]
)
def test_a_rule_for_anyone_adds_to_a_groups_only_if_it_needs_more(world, approvers, needs):
    group = new_group(member := new_person())
    world.rules({"then": "ask", "approvers": approvers}, {"then": "ask", "group": group.name})
    call = world.waiting_call()
    answer = as_person(member).decide(call, "allow").json()
    assert answer["needs"] == needs.format(group.name)
    assert world.decider.decide(call, "allow").status_code == (404 if approvers == 1 else 200)
    assert world.api.ended(call)["status"] == "succeeded"


def test_a_plain_rule_that_asks_needs_any_one_of_the_usual_people(world):
    world.rules({"then": "ask"})
    answer = world.decider.decide(world.waiting_call(), "allow").json()
    assert (answer["needs"], answer["status"]) == ("", "allowed")


def test_nobody_stands_in_for_a_group_that_was_deleted(world):
    group, second = new_group(), new_person(is_superuser=True)
    world.rules({"then": "ask", "approvers": 2}, {"then": "ask", "group": group.name})
    call = world.waiting_call()
    world.rules()
    group.delete()
    for api in (world.decider, as_person(second)):
        assert api.decide(call, "allow").json()["status"] == "waiting"


def test_a_rule_binds_only_the_tools_that_it_names(world):
    world.rules({"tool": "read", "then": "allow"})
    assert world.status("write") == "waiting"


def test_a_text_in_a_list_is_not_judged_by_its_start(world):
    world.rules({"when": "args.to.all(each, each.endsWith('@us.test'))", "then": "allow"})
    lists = (["a@us.test"], ["a@us.test\0@them.test"])
    assert [world.status("write", {"to": to}) for to in lists] == ["succeeded", "waiting"]


def test_a_condition_with_a_character_that_cannot_be_stored_is_refused():
    with pytest.raises(ValidationError, match="cannot be stored"):
        Rule(tool="*", when="tool == '\0'").full_clean()


def test_a_rule_is_pointed_out_only_if_too_few_active_people_could_satisfy_it(world):
    group = new_group(new_person(), new_person(is_active=False))
    for approvers, warnings in ((1, 0), (2, 1)):
        report = world.rules({"then": "ask", "group": group.name, "approvers": approvers})
        assert len(report.warnings) == warnings
    world.deploy(approvers=[])
    assert world.rules({"then": "ask"}).warnings == []


def test_a_very_large_number_leaves_the_other_arguments_exact(world):
    world.rules({"when": "args.n % 2 == 1 && args.to == 'us'", "then": "allow"})
    assert world.status("write", {"n": 2**62 + 1, "to": "us", "large": 10**40}) == "succeeded"


def test_an_agents_program_is_not_called_back_about_the_playground(world, host, staff):
    world.deploy(callback_url=host.add().url)
    key = playground_key(world.agent, staff)
    caller = callers.recall(config_cache.current(), key.pk)
    assert not gate.judge(caller, world.name("read"), {}).calls_back


def test_a_condition_that_comes_to_an_empty_value_is_not_taken_for_false(world):
    world.rules({"tool": "read", "when": "args.force", "then": "deny"})
    states = [world.status("read", {"force": force}) for force in (False, 0, "", None)]
    assert states == ["succeeded", "refused", "refused", "refused"]


def test_more_people_from_a_group_than_it_needs_are_enough(world):
    people = [new_person() for _ in range(2)]
    world.rules({"then": "ask", "approvers": 2}, {"then": "ask", "group": new_group(*people).name})
    call = world.waiting_call()
    states = [as_person(person).decide(call, "allow").json()["status"] for person in people]
    assert states == ["waiting", "allowed"]
