"""A server's session belongs to one conversation."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from aiohttp import web
from django.utils import timezone

from connectors.lib import loop
from connectors.models import ServerSession
from connectors.vault.models import Secret
from studio.calls import tasks
from studio.calls.executor import server_sessions
from studio.calls.models import Conversation, Run
from tests.mcp.test_endpoint import next_approval
from tests.support.mcp import Mcp, about, text_of
from tests.support.pages import KINDS, SWITCHES, browser_on, new_run, said, session_notes
from tests.support.ports import eventually
from tests.support.signin import browser_of
from tests.support.upstream import reply, text
from tests.support.world import World, new_person


@pytest.fixture(params=KINDS)
def browsing(request, studio, host):
    return World(browser_on(host, request.param), tools=SWITCHES)


@pytest.fixture
def over_http(studio, host):
    return World(browser_on(host), tools=SWITCHES, agent={"grant_minutes": 60})


def rows_of(world):
    return ServerSession.objects.filter(connector=world.connector)


def let_time_run_out(world):
    rows_of(world).update(expires_at=timezone.now())


def test_an_allowed_call_goes_to_its_own_runs_page(browsing):
    api = browsing.new_key(person=new_person())
    first, second = new_run(api), new_run(api)
    api.call(browsing.name("open"), {"page": "a"}, run=first)
    click = api.call(browsing.name("click"), run=first).json()
    api.call(browsing.name("open"), {"page": "b"}, run=second)
    browsing.decider.decide(click, "allow")
    assert said(api.ended(click)) == "click on a"
    assert session_notes(api, first) == [None, None]


def test_a_conversation_is_a_named_run_or_a_clients_session_or_the_key(browsing):
    api, other_key = browsing.api, browsing.new_key()
    opening, look, run = browsing.name("open"), browsing.name("look"), new_run(api)
    windows = [Mcp(api, modern=False) for _ in range(2)]
    by_key = api.call(opening, {"page": "key"}).json()
    api.call(opening, {"page": "run"}, run=run)
    for number, window in enumerate(windows):
        window.call(opening, {"page": f"window {number}"})

    assert [text_of(window.call(look)) for window in windows] == [
        "look on window 0",
        "look on window 1",
    ]
    assert text_of(Mcp(api).call(look)) == said(api.call(look)) == "look on key"
    assert said(api.call(look, run=by_key["run"])) == "look on key"
    assert text_of(windows[0].call(look, headers={"Studio-Run": run})) == "look on run"
    assert said(other_key.call(look, run=run)) == "look on run"
    assert said(other_key.call(look)) == "look on blank"
    stranger = Mcp(other_key, modern=False)
    stranger.headers["Mcp-Session-Id"] = windows[0].headers["Mcp-Session-Id"]
    assert text_of(stranger.call(look)) == "look on blank"


def test_a_conversation_outlives_its_automatic_run_and_a_new_deployment(browsing):
    first = browsing.call("open", {"page": "a"}).json()
    Run.objects.filter(pk=first["run"]).update(call_count=200)
    browsing.change(guide="Another version.", timeout=20)
    browsing.deploy()
    later = browsing.call("look").json()
    assert (later["run"] != first["run"], said(later)) == (True, "look on a")


def test_calls_that_start_a_conversation_together_open_one_session(browsing):
    before = len(browsing.server.received("initialize"))
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: said(browsing.call("look")), range(8)))
    assert len(browsing.server.received("initialize")) == before + 1


def test_two_windows_share_neither_a_run_nor_its_grant(over_http):
    names = ["Desktop <b>\0\ud800 ☃", "Editor"]
    first, second = (Mcp(over_http.api, modern=False, name=name) for name in names)
    with ThreadPoolExecutor(1) as pool:
        held = pool.submit(first.call, over_http.name("click"))
        over_http.decider.decide(next_approval(over_http), "allow", grant="run")
        assert text_of(held.result()) == "click on blank"
    assert text_of(first.call(over_http.name("click"))) == "click on blank"
    assert about(second.call(over_http.name("click")))["status"] == "waiting"
    runs = Run.objects.filter(agent=over_http.agent).order_by("pk")
    assert list(runs.values_list("label", "call_count")) == [("Desktop <b> ☃", 2), ("Editor", 1)]


@pytest.mark.parametrize("legacy", [False, True])
def test_cookies_stay_in_their_conversation_and_are_stored_encrypted(studio, host, legacy):
    world = World(server := host.add(legacy=legacy))

    def set_cookie(request, message):
        answer = reply(message, result=text(request.headers.get("Cookie", "none")))
        if value := message["params"]["arguments"].get("set"):
            answer.set_cookie("basket", value, max_age=0 if value == "gone" else 600)
        return answer

    server.on["tools/call"] = set_cookie
    first, second = new_run(world.api), new_run(world.api)
    world.call("read", {"set": "canary-pears"}, run=first)
    assert said(world.call("read", run=second)) == "none"
    assert said(world.call("read", run=first)) == "basket=canary-pears"
    stored = f"{list(Secret.objects.values())} {list(ServerSession.objects.values())}"
    assert not any(value in stored for value in ("canary-pears", *server.sessions))
    world.call("read", {"set": "gone"}, run=first)
    assert said(world.call("read", run=first)) == "none"


def test_a_stateless_server_gets_no_row_and_no_handshake_for_each_conversation(world):
    world.call("read")
    world.server.requests.clear()
    for _ in range(3):
        said(world.call("read", run=new_run(world.api)))
    assert [message["method"] for _, message, _ in world.server.requests] == ["tools/call"] * 3
    assert not rows_of(world).exists()


def test_a_session_stays_while_a_call_waits_and_an_idle_one_is_ended(browsing):
    server, waiting, idle = browsing.server, new_run(browsing.api), new_run(browsing.api)
    for run in (waiting, idle):
        browsing.call("open", {"page": run}, run=run)
    click = browsing.call("click", run=waiting).json()
    let_time_run_out(browsing)
    eventually(lambda: server.open_sessions() == 1)
    if server.transport == "http":
        eventually(lambda: server.received("ping"))

    assert said(browsing.allow(click)) == f"click on {waiting}"
    assert said(browsing.call("look", run=idle)) == "look on blank"
    browsing.call("look", run=idle)
    _, replaced, afterwards = session_notes(browsing.api, idle)
    assert ("because it was idle" in replaced, afterwards) == (True, None)


def test_past_the_cap_an_agents_least_recently_used_sessions_are_ended(over_http, settings):
    other = World(over_http.server, tools=SWITCHES)
    other.deploy(connectors=[over_http.slug])
    other.api.call(over_http.name("open"), {"page": "another agent's"})
    runs = [new_run(over_http.api) for _ in range(4)]
    for run in runs:
        over_http.call("open", {"page": "a"}, run=run)
    over_http.call("click", run=runs[0])
    over_http.call("look", run=runs[1])
    settings.STUDIO_MAX_SESSIONS = 3
    server_sessions.sweep()
    loop.drain()

    assert over_http.server.open_sessions() == 4
    pages = [said(over_http.call("look", run=run)) for run in runs]
    assert pages == ["look on a", "look on a", "look on blank", "look on a"]
    assert "had too many" in session_notes(over_http.api, runs[2])[-1]
    assert said(other.api.call(over_http.name("look"))) == "look on another agent's"


def test_closing_a_clients_session_ends_its_sessions_with_servers(browsing):
    window = Mcp(browsing.api, modern=False)
    window.call(browsing.name("look"))
    assert (window.close().status_code, window.post("tools/list").status_code) == (200, 404)
    eventually(lambda: browsing.server.open_sessions() == 0)
    assert Mcp(browsing.api).close().status_code == 400


def test_a_session_that_is_opened_after_its_client_has_gone_is_ended(browsing):
    window = Mcp(browsing.api, modern=False)
    click = about(window.call(browsing.name("click")))
    window.close()
    assert said(browsing.allow(browsing.api.get(f"calls/{click['id']}").json())) == "click on blank"
    eventually(lambda: browsing.server.open_sessions() == 0)


@pytest.mark.parametrize("status", [401, 403, 500])
def test_a_lost_session_is_replaced_whatever_status_the_server_gives_it(over_http, status):
    server, run = over_http.server, new_run(over_http.api)
    over_http.call("open", {"page": "a"}, run=run)
    server.on["*"] = lambda *_: web.Response(status=status)
    assert over_http.status("press", run=run) == "failed"
    del server.on["*"]  # The whole server was failing, so the session is kept.
    assert said(over_http.call("look", run=run)) == "look on a"

    server.without_session = {"status": status}
    server.forget_sessions()
    assert over_http.status("press", run=run) == "failed"
    assert said(over_http.call("press", run=run)) == "press on blank"
    assert "The server had forgotten" in session_notes(over_http.api, run)[-1]


def test_the_trace_and_the_page_say_that_a_session_was_replaced(browsing, staff):
    run = new_run(browsing.api)
    browsing.call("open", {"page": "a"}, run=run)
    browsing.server.forget_sessions()
    call = browsing.call("press", run=run).json()
    assert said(call) == "press on blank"
    first, second = session_notes(browsing.api, run)
    assert (first, "The server had forgotten" in second) == (None, True)
    assert second in browser_of(staff).get(f"/runs/{run}/?step={call['id']}").text


@pytest.mark.parametrize(
    "answer",
    [
        {"status": 404, "text": "Customer not found"},
        {"status": 404, "text": "Session not found"},
        {"status": 400, "text": "Session not found"},
    ],
)
def test_a_tools_own_404_is_no_proof_of_a_lost_session(browsing, answer):
    server = browsing.server
    browsing.call("open", {"page": "a"})
    usual, server.on["tools/call"] = server.on["tools/call"], lambda *_: web.Response(**answer)
    error = browsing.allow(browsing.call("click").json())["error"]
    assert [call["name"] for call in server.calls] == ["open", "click"]
    assert (error["code"], error["message"].endswith(answer["text"])) == ("tool_error", True)
    server.on["tools/call"] = usual
    assert said(browsing.call("look")) == "look on a"


def test_a_session_that_is_refused_in_other_words_is_replaced_without_sending_again(over_http):
    server, run = over_http.server, new_run(over_http.api)
    over_http.call("open", {"page": "a"}, run=run)
    [expired] = server.sessions
    server.on["*"] = lambda request, _: (
        web.Response(status=410) if request.headers.get("Mcp-Session-Id") == expired else None
    )
    assert over_http.status("press", run=run) == "failed"
    assert said(over_http.call("press", run=run)) == "press on blank"
    assert len(server.calls) == 3
    assert [bool(note) for note in session_notes(over_http.api, run)] == [False, False, True]


def test_a_session_is_not_used_with_another_credential(browsing):
    run = new_run(browsing.api)
    browsing.call("open", {"page": "a"}, run=run)
    browsing.change(signin={"method": "headers", "credentials": [{"key": "k", "value": "new"}]})
    assert said(browsing.call("look", run=run)) == "look on blank"
    assert "another sign-in" in session_notes(browsing.api, run)[-1]
    eventually(lambda: browsing.server.open_sessions() == 1)


def test_old_rows_are_deleted(over_http):
    window = Mcp(over_http.api, modern=False)
    window.call(over_http.name("look"))
    window.close()
    eventually(rows_of(over_http).filter(opening="").exists)
    over_http.call("open", {"page": "a"})
    conversations = Conversation.objects.filter(key__agent=over_http.agent)
    long_ago = timezone.now() - timedelta(days=8)
    rows_of(over_http).filter(opening="").update(expires_at=long_ago)
    Run.objects.filter(agent=over_http.agent).update(last_call_at=long_ago)
    conversations.exclude(closed_at=None).update(closed_at=long_ago)

    tasks.delete_old_runs()
    assert (conversations.count(), rows_of(over_http).count()) == (0, 1)
    assert said(over_http.call("look")) == "look on a"
    secrets = Secret.objects.filter(name__contains=f"{over_http.connector.pk}/session/")
    assert secrets.count() == 1
    over_http.connector.delete()
    assert secrets.count() == 0
