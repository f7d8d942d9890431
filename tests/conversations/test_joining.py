"""When a repeated call over MCP joins the earlier one, and when it is a call of its own."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import httpx
import pytest
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from studio.calls import tasks
from studio.calls.models import Call, Uncollected
from tests.support.mcp import TASKS, Mcp, about, is_joined, text_of
from tests.support.pages import SWITCHES, browser_on, new_run
from tests.support.ports import eventually
from tests.support.signin import browser_of
from tests.support.upstream import text
from tests.support.world import World, new_person

ON, OFF = {"set": "on"}, {"set": "off"}


@pytest.fixture(params=[True, False], ids=["modern", "legacy"])
def modern(request):
    return request.param


@pytest.fixture
def browsing(studio, host):
    return World(browser_on(host), tools=SWITCHES)


def allow(world, told):
    return world.allow(world.api.get(f"calls/{about(told)['id']}").json())


def allow_unseen(world, told):
    """Without fetching its outcome, which would count as collecting it."""
    call = Call.objects.filter(pk=about(told)["id"])
    world.decider.decide({"approval": {"id": call.get().approval_id}}, "allow")
    eventually(call.filter(status="succeeded").exists)


def hang_up_on(world, client, word):
    """A write that arrives, and whose client has gone by the time that it is answered."""
    arrived = len(world.server.calls)
    with client.abandoned(world.name("press"), {"hang": word}):
        eventually(lambda: len(world.server.calls) > arrived)
    eventually(lambda: not uncollected(world).exclude(held_by="").exists())
    world.server.released.add(word)


def uncollected(world):
    return Uncollected.objects.filter(call__agent=world.agent)


def test_a_repeat_joins_until_the_outcome_is_collected_and_says_so(world, modern):
    world.server.on["tools/call"] = lambda *_: text("Done", _meta={"theirs": 1})
    client, write = Mcp(world.api, modern=modern), world.name("write")
    told = client.call(write, {"a": 1, "b": 2})
    assert about(told)["approval_url"] in text_of(told) and not is_joined(told)
    assert "studio__wait_for_call" in text_of(told)
    again = client.call(write, {"b": 2, "a": 1})
    assert about(again) == about(told) | {"joined": True}

    allow_unseen(world, told)
    joined = {"id": about(told)["id"], "status": "succeeded", "joined": True}
    meta = {"theirs": 1, "connector-studio/call": joined}
    assert client.call(write, {"a": 1, "b": 2}).items() >= text("Done", _meta=meta).items()
    anew = about(client.call(write, {"a": 1, "b": 2}))
    assert (anew["status"], anew["id"] == joined["id"]) == ("waiting", False)
    assert len(world.server.calls) == 1


def test_on_then_off_then_on_again_asks_again(world, modern):
    client, write = Mcp(world.api, modern=modern), world.name("write")
    first = client.call(write, ON)
    allow_unseen(world, first)
    allow(world, client.call(write, OFF))
    again = client.call(write, ON)
    assert (about(again)["status"], is_joined(again)) == ("waiting", False)
    allow(world, again)
    assert [call["arguments"] for call in world.server.calls] == [ON, OFF, ON]


def test_a_repeat_after_a_dropped_connection_joins_the_write(browsing, modern):
    client = Mcp(browsing.api, modern=modern)
    hang_up_on(browsing, client, "x")
    assert text_of(client.call(browsing.name("press"), {"hang": "x"})) == "press on blank"
    assert len(browsing.server.calls) == 1


def test_only_a_write_in_the_same_conversation_comes_between(browsing):
    client, press = Mcp(browsing.api), browsing.name("press")
    hang_up_on(browsing, client, "first")
    client.call(browsing.name("look"))
    client.post("tools/call", {"name": "no_such_tool"})
    Mcp(browsing.api, modern=False).call(press)
    browsing.call("press", run=new_run(browsing.api))
    assert is_joined(client.call(press, {"hang": "first"}))

    hang_up_on(browsing, client, "second")
    browsing.call("press")  # Over REST, and also the key's conversation.
    assert not is_joined(client.call(press, {"hang": "second"}))


def test_another_session_of_the_same_key_makes_its_own_call(world):
    first, second = (Mcp(world.api, modern=False) for _ in range(2))
    told = first.call(world.name("write"), ON)
    allow_unseen(world, told)
    others = [second, Mcp(world.api), Mcp(world.new_key())]
    with ThreadPoolExecutor(3) as pool:
        theirs = pool.map(lambda other: about(other.call(world.name("write"), ON)), others)
        assert [each["status"] for each in theirs] == ["waiting"] * 3
    assert about(first.call(world.name("write"), ON))["id"] == about(told)["id"]


def test_a_closed_session_hands_its_uncollected_calls_to_its_key(world):
    def once(arguments, api=world.api):
        client = Mcp(api, modern=False)
        result = client.call(world.name("write"), arguments)
        client.close()
        return result

    told = once(ON)
    assert about(once(ON))["id"] == about(told)["id"]
    allow_unseen(world, told)
    assert not is_joined(once(ON, world.new_key()))
    assert (text_of(once(ON)), len(world.server.calls)) == ("write ran", 1)

    allow_unseen(world, once(ON))
    allow(world, once(OFF))
    assert about(once(ON))["status"] == "waiting"


def test_two_identical_calls_at_once_are_both_made_and_each_can_be_joined(browsing, modern):
    client, press = Mcp(browsing.api, modern=modern), browsing.name("press")
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(client.call, press, {"hang": "x"})
        eventually(lambda: browsing.server.calls)
        second = pool.submit(client.call, press, {"hang": "x"})
        ids = [about(told.result())["id"] for told in (first, second)]
    browsing.server.released.add("x")
    assert [about(client.call(press, {"hang": "x"}))["id"] for _ in ids] == ids
    assert len(browsing.server.calls) == len(set(ids)) == 2


def test_calls_that_were_made_side_by_side_do_not_come_between_each_other(world, modern):
    client, write = Mcp(world.api, modern=modern), world.name("write")
    with ThreadPoolExecutor(2) as pool:
        told = list(pool.map(lambda arguments: client.call(write, arguments), (ON, OFF)))
    for each in told:
        allow_unseen(world, each)
    assert [is_joined(client.call(write, arguments)) for arguments in (ON, OFF)] == [True, True]


def test_a_write_beside_a_later_wait_comes_between(world, modern):
    client, write = Mcp(world.api, modern=modern), world.name("write")
    first = client.call(write, ON)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(client.call, "studio__wait_for_call", {"id": about(first)["id"]})
        eventually(uncollected(world).exclude(held_by="").exists)
        off = client.call(write, OFF)
    allow_unseen(world, first)
    allow(world, off)
    assert about(client.call(write, ON))["status"] == "waiting"


def test_a_window_that_has_written_since_does_not_inherit_from_a_closed_one(browsing):
    closing, staying = (Mcp(browsing.api, modern=False) for _ in range(2))
    hang_up_on(browsing, closing, "on")
    staying.call(browsing.name("press"), OFF)
    closing.close()
    assert not is_joined(staying.call(browsing.name("press"), {"hang": "on"}))
    assert len(browsing.server.calls) == 3


def test_a_read_that_asks_does_not_keep_a_session_from_inheriting(browsing):
    browsing.change(tools={"look": {"ask": True}})
    hang_up_on(browsing, closing := Mcp(browsing.api, modern=False), "x")
    closing.close()
    (heir := Mcp(browsing.api, modern=False)).call(browsing.name("look"))
    assert is_joined(heir.call(browsing.name("press"), {"hang": "x"}))


def test_a_newer_window_makes_its_own_call_while_studio_is_up(browsing):
    hang_up_on(browsing, Mcp(browsing.api, modern=False), "x")
    newer = Mcp(browsing.api, modern=False)
    assert not is_joined(newer.call(browsing.name("press"), {"hang": "x"}))


def test_the_same_write_in_quick_succession_is_never_swallowed(browsing, modern):
    client = Mcp(browsing.api, modern=modern)
    assert not any(is_joined(client.call(browsing.name("press"))) for _ in range(100))
    assert len(browsing.server.calls) == 100
    eventually(lambda: not uncollected(browsing).exists())


def test_a_client_that_cancels_but_leaves_its_request_open_can_repeat(browsing):
    """As the TypeScript client does when its time is up."""
    client, press = Mcp(browsing.api, modern=False), browsing.name("press")
    with ThreadPoolExecutor(1) as pool:
        ignored = pool.submit(client.call, press, {"hang": "x"})
        eventually(lambda: browsing.server.calls)
        client.post("notifications/cancelled", {"requestId": 2})
        browsing.server.released.add("x")
        ignored.result()
    assert (is_joined(client.call(press, {"hang": "x"})), len(browsing.server.calls)) == (True, 1)


def test_a_slow_read_is_joined_too(browsing, modern):
    client, look = Mcp(browsing.api, modern=modern), browsing.name("look")
    assert about(client.call(look, {"hang": "x"}))["status"] == "running"
    browsing.server.released.add("x")
    assert [is_joined(client.call(look, {"hang": "x"})) for _ in range(2)] == [True, False]


@pytest.mark.parametrize("way", ["waiting tool", "task", "REST", "five minutes"])
def test_an_outcome_that_was_fetched_or_is_old_is_not_joined(browsing, way):
    client = Mcp(browsing.api)
    hang_up_on(browsing, client, "x")
    calls = Call.objects.filter(agent=browsing.agent)
    call_id = str(eventually(calls.filter(status="succeeded").first).pk)
    if way == "waiting tool":
        client.call("studio__wait_for_call", {"id": call_id})
    elif way == "task":
        Mcp(browsing.api, capabilities=TASKS).result("tasks/get", {"taskId": call_id})
    elif way == "REST":
        browsing.api.get(f"calls/{call_id}")
    else:
        calls.update(ended_at=timezone.now() - timedelta(minutes=5))
    assert not is_joined(client.call(browsing.name("press"), {"hang": "x"}))
    assert len(browsing.server.calls) == 2


def test_the_sweep_forgets_what_can_no_longer_be_joined(browsing):
    hang_up_on(browsing, Mcp(browsing.api), "x")
    ended = Call.objects.filter(agent=browsing.agent, status="succeeded")
    eventually(ended.exists)
    tasks.delete_old_runs()
    assert uncollected(browsing).count() == 1
    ended.update(ended_at=timezone.now() - timedelta(minutes=6))
    tasks.delete_old_runs()
    assert uncollected(browsing).count() == 0


def test_a_withdrawn_call_is_not_joined(world):
    with pytest.raises(httpx.ReadTimeout):
        Mcp(world.api).call(world.name("write"), timeout=0.7)
    eventually(Call.objects.filter(agent=world.agent, status="cancelled").exists)
    assert Mcp(world.api, capabilities=TASKS).call(world.name("write"))["status"] == "working"


def test_any_order_of_writes_and_lost_answers(browsing):
    """Two windows, each of which can have at most one call that a repeat would join."""
    server, press = browsing.server, browsing.name("press")
    step = st.tuples(st.sampled_from([0, 1]), st.sampled_from("ab"), st.booleans())

    @settings(max_examples=25)
    @given(st.lists(step, max_size=6))
    def check(steps):
        windows, lost = [Mcp(browsing.api, modern=False) for _ in range(2)], [None, None]
        for who, word, loses_answer in steps:
            arrived, is_repeat = len(server.calls), lost[who] == word
            if loses_answer and not is_repeat:
                server.released.discard(word)
                hang_up_on(browsing, windows[who], word)
                lost[who] = word
            else:
                server.released.add(word)
                assert is_joined(windows[who].call(press, {"hang": word})) == is_repeat
                lost[who] = None
            assert len(server.calls) == arrived + (not is_repeat)
            eventually(lambda: not Call.objects.filter(agent=browsing.agent, ended_at=None))

    check()


def test_the_inbox_warns_of_an_identical_call(world):
    def cautions():
        return [each["caution"] for each in world.decider.get("approvals").json()["results"]]

    first, second = world.waiting_call(ON), world.waiting_call(ON, run=new_run(world.api))
    world.waiting_call(OFF)
    world.new_key(person=new_person()).call(world.name("write"), ON)
    assert cautions() == ["An identical call is also waiting for approval."] * 2 + ["", ""]

    world.allow(first)
    assert cautions()[0] == "An identical call ran less than a minute ago."
    for page in ("/inbox/", second["approval"]["url"]):
        assert cautions()[0] in browser_of(world.approver).get(page).text
    ran = Call.objects.filter(pk=first["id"])
    ran.update(ended_at=timezone.now() - timedelta(minutes=29), status="unknown")
    assert cautions()[0] == "An identical call was sent 29 minutes ago, and may have run."
    ran.update(ended_at=timezone.now() - timedelta(minutes=31))
    assert cautions()[0] == ""
    world.decider.decide(world.waiting_call(ON), "deny")
    assert cautions()[0] == ""
