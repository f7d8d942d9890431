"""Rules at their edges, and what they tell people."""

import pytest

from approvals.models import Rule
from tests.support.world import error_of, new_group, new_person


def why_it_asks(world):
    [approval] = world.decider.get("approvals").json()["results"]
    return approval["why"].splitlines()


def test_a_stored_condition_that_does_not_compile_denies_or_asks(world):
    for tool, then in (("read", "deny"), ("write", "allow")):
        Rule.objects.create(requester=world.agent, tool=world.name(tool), when="args.(", then=then)
    assert error_of(world.call("read")) == (403, "denied_by_rule")
    assert (world.status("write"), world.server.calls) == ("waiting", [])


def test_a_number_too_large_for_an_integer_is_still_compared(world):
    world.rules({"when": "args.n * 1.0 > 500.0 || args.n * 1.0 < -500.0", "then": "allow"})
    numbers = (2**63, 2**64 - 1, 2**64, 10**25, -(2**63) - 1)
    assert [world.status("write", {"n": n}) for n in numbers] == ["succeeded"] * len(numbers)


def test_an_approver_is_told_of_the_first_five_rules_and_of_a_missing_argument(world):
    others = [{"then": "ask", "when": "true", "reason": f"Reason {n}"} for n in range(5)]
    world.rules({"then": "deny", "when": "args.amount > 500"}, *others)
    world.waiting_call()
    missing, *rest = why_it_asks(world)
    assert missing.endswith('(the arguments have no "amount").')
    assert [line.partition("asks: ")[2] for line in rest] == [f"Reason {n}" for n in range(4)]


def test_a_rule_that_allows_is_named_in_the_trace_but_not_as_a_reason_to_ask(world):
    world.rules({"then": "allow", "reason": "First"}, {"then": "allow", "reason": "Second"})
    [entry] = world.api.get(f"runs/{world.call('write').json()['run']}/trace").json()["results"]
    assert entry["rule"].endswith("allows it: First")
    world.server.tools[1]["description"] = "Something else."
    world.change()
    world.waiting_call()
    [why] = why_it_asks(world)
    assert "changed this tool" in why


def test_a_rule_with_people_to_spare_is_not_pointed_out(world):
    group = new_group(new_person(), new_person())
    assert world.rules({"then": "ask", "group": group.name}).warnings == []


def test_the_first_of_two_approvers_is_answered_with_the_warning_about_a_twin(world):
    world.rules({"then": "ask", "approvers": 2})
    call, _ = world.waiting_call(), world.waiting_call()
    answer = world.decider.decide(call, "allow").json()
    assert answer["caution"] == "An identical call is also waiting for approval."


@pytest.mark.parametrize("chain", ["1>2||", "1<2&&"])
def test_a_condition_with_hundreds_of_parts_is_judged_like_a_short_one(world, chain):
    sign = chain[-2:]
    world.rules({"when": f"{chain * 390}args.force{sign}args.n>1", "then": "deny"})
    assert world.status("write") == "waiting"
    assert error_of(world.call("write", {"n": "many"})) == (403, "denied_by_rule")
