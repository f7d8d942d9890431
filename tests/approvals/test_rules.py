import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from approvals import rules
from approvals.models import Rule
from studio.accounts.models import Person
from studio.config import document, exporting
from studio.config.applying import apply as apply_document
from studio.config.document import Invalid
from tests.support.ports import eventually
from tests.support.signin import browser_of
from tests.support.world import apply, as_person, error_of, new_group, new_person

LARGE = "args.amount > 500"


def next_approval(api):
    return {"approval": eventually(lambda: api.get("approvals").json()["results"])[0]}


def test_a_denial_names_its_rule_to_the_agent_and_in_the_trace(world):
    world.rules({"then": "allow"}, {"when": LARGE, "then": "deny", "reason": "Too large"})
    allowed, denied = (world.call("write", {"amount": n}) for n in (500, 500.5))
    assert error_of(denied) == (403, "denied_by_rule")
    first, second = Rule.objects.filter(requester=world.agent)
    assert denied.json()["error"]["message"] == f"CRM (write): {second} denies it: Too large"
    trace = world.api.get(f"runs/{allowed.json()['run']}/trace").json()["results"]
    assert [e["rule"] for e in trace] == [f"{first} allows it.", f"{second} denies it: Too large"]
    assert [call["arguments"] for call in world.server.calls] == [{"amount": 500}]
    assert world.api.tools()[world.name("write")]["asks"] is False


def test_the_strictest_match_wins_in_any_order(world):
    conditions = {"true": True, "false": False, "args.missing": None}
    rule = st.tuples(st.sampled_from(["allow", "ask", "deny"]), st.sampled_from(list(conditions)))

    @settings(max_examples=25)
    @given(st.lists(rule, max_size=4), st.sampled_from(["read", "write"]))
    def check(chosen, tool):
        world.rules(*({"tool": "*", "then": then, "when": when} for then, when in chosen))
        said = {then if conditions[when] else "ask" for then, when in chosen if when != "false"}
        usual = "ask" if tool == "write" else "allow"
        effect = next((each for each in ("deny", "ask", "allow") if each in said), usual)
        assert (
            world.status(tool)
            == {"deny": "refused", "ask": "waiting", "allow": "succeeded"}[effect]
        )

    check()


@pytest.mark.parametrize("then", ["allow", "ask", "deny"])
@pytest.mark.parametrize(
    ("when", "arguments", "is_missing"),
    [
        (LARGE, {}, True),
        ("args['a b'].c", {"a b": {}}, True),
        ("args.to.exists(each, each.name == 'x')", {}, True),
        ("args.to.exists(each, each.n > 1)", {"to": [{}, {"n": "9"}]}, False),
        (f"(args.force || {LARGE}) // Why?", {"amount": "9"}, False),
        (f"(args.force || {LARGE}) // Why?", {"amount": 9}, True),
        (f"tool != '' ? args.force || {LARGE} : false", {"amount": "9"}, False),
        (f"(args.force || {LARGE}) == true", {"amount": "9"}, False),
        (LARGE, {"amount": "9"}, False),
        (LARGE, {"amount": None}, False),
        ("args.to.endsWith('@us.test')", {"to": "a@us.test\0@them.test"}, False),
        ("args.to.endsWith('@us.test')", {"to": "\ud800"}, False),
        ("args.force || args.to.exists(each, each == 1)", {"to": [0] * 10_001}, False),
        (f"args.force || {LARGE}", {"amount": "5000"}, False),
        (f"!(args.force && (args.to == '|| )' || {LARGE}))", {"amount": "5000"}, False),
        (f"args.force || (type(args.amount) == int && {LARGE})", {"amount": "9"}, True),
        (f"args.force ? true || {LARGE} : {LARGE}", {"amount": "9"}, True),
        ("size(args.to.filter(each, each == 'x')) > 0", {}, True),
        ("(args.a > 1 ? args.a : 0) > 5", {}, True),
        ("['a', 'b'].exists(each, args.path.startsWith(each))", {}, True),
        ("args.to[3] == 1", {"to": []}, False),
        ("{'prod': true}[args.to]", {"to": "PROD"}, False),
        ("args.to", {"to": "yes"}, False),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_rule_that_fails_asks_or_denies_and_never_allows(
    world, then, when, arguments, is_missing
):
    world.rules({"tool": "read", "when": when, "then": then})
    call = world.call("read", arguments).json()
    if then == "deny" and not is_missing:
        assert call["error"]["code"] == "denied_by_rule"
        assert "denies it, because it could not be checked" in call["error"]["message"]
    else:
        [approval] = world.decider.get("approvals").json()["results"]
        assert "asks, because it could not be checked" in approval["why"]
    assert world.server.calls == []


def test_odd_values_elsewhere_do_not_turn_a_denial_into_a_question(world):
    world.rules({"when": LARGE, "then": "deny"})
    odd = {"amount\0": 1, "a": ["\0", "\ud800", "\U0001f600"], "b": 10**400, "c": -(2**63) - 1}
    for amount in (501, 2**63 - 1, 2**64, 10**40):
        assert world.status("write", {"amount": amount, **odd}) == "refused"


def test_a_condition_sees_the_person_and_the_agent_as_they_are_now(world):
    person, group = new_person(), new_group()
    when = f"'{group.name}' in person.groups && agent.name.lowerAscii() == 'help desk'"
    world.rules({"when": when, "then": "allow"})
    assert world.status("write") == "waiting"
    world.api = world.new_key(person=person)
    assert world.status("write") == "waiting"
    group.user_set.add(person)
    assert world.status("write") == "succeeded"


def test_the_organisations_rules_bind_every_agent_and_a_tool_that_is_off_stays_off(world):
    world.rules({"tool": "*", "then": "allow"})
    world.change(tools={"read": {"enabled": False}})
    apply(organisation={"rules": [{"tool": world.name("w*"), "then": "deny"}]})
    assert error_of(world.call("write")) == (403, "denied_by_rule")
    assert error_of(world.call("read")) == (403, "tool_disabled")
    apply(organisation={"rules": []})
    assert world.status("write") == "succeeded"


def test_two_people_from_a_group_must_allow_it_and_not_the_one_it_is_for(world):
    asker, ana, ben, leaver = people = [new_person() for _ in range(4)]
    group, boss = new_group(*people), new_person(is_superuser=True)
    world.rules({"then": "ask", "group": group.name, "approvers": 2, "exclude_person": True})
    world.api = world.new_key(person=asker)
    call = world.waiting_call()
    for outsider in (asker, world.approver):
        assert as_person(outsider).get("approvals").json()["results"] == []
        assert as_person(outsider).decide(call, "allow").status_code == 404
    assert error_of(as_person(boss).decide(call, "allow")) == (403, "not_allowed")

    assert as_person(leaver).decide(call, "allow").json()["status"] == "waiting"
    assert error_of(as_person(leaver).decide(call, "allow")) == (409, "already_decided")
    group.user_set.remove(leaver)
    answer = as_person(ana).decide(call, "allow").json()
    assert (answer["status"], answer["needs"]) == ("waiting", f"2 people from {group.name}")
    assert as_person(ana).get("approvals").json()["results"] == world.server.calls == []
    as_person(ben).decide(call, "allow")
    assert (world.api.ended(call)["status"], len(world.server.calls)) == ("succeeded", 1)

    second = world.waiting_call()
    as_person(ana).decide(second, "allow")
    as_person(ben).decide(second, "deny")
    assert world.api.ended(second)["status"] == "denied"


def test_each_group_that_a_rule_names_has_its_say(world):
    people = [new_person() for _ in range(2)]
    world.rules(*({"then": "ask", "group": new_group(person).name} for person in people))
    call = world.waiting_call()
    states = [as_person(person).decide(call, "allow").json()["status"] for person in people]
    assert states == ["waiting", "allowed"]


def test_when_the_only_approver_is_excluded_the_owner_is_asked(world):
    owner = new_person()
    world.deploy(owner=owner.username)
    world.rules({"then": "ask", "exclude_person": True})
    world.api = world.new_key(person=world.approver)
    call = world.waiting_call()
    Person.objects.filter(pk=world.approver.pk).update(is_superuser=True)
    assert error_of(world.decider.decide(call, "allow")) == (403, "not_allowed")
    assert next_approval(as_person(owner))["approval"]["id"] == call["approval"]["id"]


def test_a_new_rule_binds_calls_that_are_already_waiting(world):
    denied, stricter = (world.waiting_call({"amount": n}) for n in (900, 1))
    member = new_person()
    world.rules({"when": LARGE, "then": "deny"}, {"then": "ask", "group": new_group(member).name})
    assert world.allow(denied)["error"]["code"] == "denied_by_rule"
    world.decider.decide(stricter, "allow")
    again = next_approval(as_person(member))
    assert world.server.calls == []
    as_person(member).decide(again, "allow")
    assert world.api.ended(stricter)["status"] == "succeeded"


def test_turning_asking_on_suspends_an_allow_rule_until_it_is_confirmed(world):
    world.rules({"tool": "*", "then": "allow"})
    world.change(tools={"read": {"ask": True}})
    for reason in ("", "Reworded"):
        assert (
            "suspended" in world.rules({"tool": "*", "then": "allow", "reason": reason}).warnings[0]
        )
    assert [world.status("read"), world.status("write")] == ["waiting", "succeeded"]
    rules.confirm(Rule.objects.get(requester=world.agent))
    assert world.status("read") == "succeeded"


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"when": "args.amount >"}, r"rules\[0\].when.*Syntax error"),
        ({"when": "person.name == 'a'"}, "undeclared reference"),
        ({"when": "1 + 1"}, "true or false"),
        ({"when": "true) || (true"}, "not a valid condition"),
        ({"then": "block"}, "not a valid choice"),
        ({"approvers": 2}, r"rules\[0\].then.*Only a rule that asks"),
        ({"then": "ask", "group": "nobody"}, "no group named nobody"),
        ({"tool": "a b"}, "one name"),
        ({"wehn": "true"}, "Did you mean when"),
    ],
)
def test_a_rule_is_checked_on_saving(world, rule, message):
    with pytest.raises(Invalid, match=message):
        world.rules({"then": "deny", **rule})
    assert not Rule.objects.filter(requester=world.agent).exists()


def test_rules_come_back_from_an_export_and_a_misspelt_tool_is_pointed_out(world):
    asking = {"when": LARGE, "then": "ask", "group": new_group().name, "approvers": 2}
    assert (
        "No connector has a tool"
        in world.rules(asking, {"tool": "wirte", "then": "deny"}).warnings[-1]
    )
    exported = document.read(exporting.export().replace("${", "$${").encode())
    exported.data.update(
        agents=[a for a in exported.data["agents"] if a["slug"] == world.agent_slug]
    )
    for key in ("connectors", "organisation", "people", "plans"):
        del exported.data[key]
    assert exported.data["agents"][0]["rules"][0] == {
        "tool": world.name("write"),
        **asking,
        "approvers": "2",
    }
    assert apply_document(exported).changes == []


def test_a_rule_that_too_few_people_could_satisfy_is_pointed_out(world):
    report = world.rules(
        {"then": "ask", "approvers": 2}, {"then": "ask", "group": new_group().name}
    )
    assert [warning[-6:] for warning in report.warnings] == ["has 1.", "has 0."]


def test_only_permitted_staff_touch_the_organisations_rules(world, staff):
    browser, rule = browser_of(staff), Rule.objects.create(tool=world.name("x"), then="deny")
    typed = {"tool": "*", "then": "allow", "approvers": 1}
    assert "required" in browser.post("/admin/approvals/rule/add/", typed).text
    for action in ("change", "delete"):
        path = f"/admin/approvals/rule/{rule.pk}/{action}/"
        assert browser.post(path, typed | {"requester": world.agent.pk}).status_code == 403
    rule.delete()
