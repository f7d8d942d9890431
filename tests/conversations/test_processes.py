"""Conversations across several processes, and through their deaths."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.support.deployment import Deployment
from tests.support.mcp import Mcp, about, is_joined, text_of
from tests.support.pages import KINDS, SWITCHES, browser_on, new_run, said, session_notes
from tests.support.ports import eventually

pytestmark = pytest.mark.once


def running(folder, host, *, embedded):
    with ExitStack() as stack:
        settings = {"STUDIO_LOG_LEVEL": "info", "STUDIO_HOLD_SECONDS": 6}
        it = Deployment(stack, folder, embedded=embedded, **settings)
        it.servers = {kind: browser_on(host, kind) for kind in KINDS}
        it.apply(
            people=[{"username": "ana"}],
            connectors=[
                {"slug": kind, "url": server.url, "transport": kind, "tools": SWITCHES}
                for kind, server in it.servers.items()
            ],
            agents=[{"slug": "agent", "connectors": KINDS, "approvers": ["ana"]}],
        )
        it.agent, it.ana = it.apis("key", "agent"), it.apis("token", "ana")[0]
        it.start()
        yield it


@pytest.fixture(scope="module")
def separate(tmp_path_factory, host):
    yield from running(tmp_path_factory.mktemp("separate"), host, embedded=False)


@pytest.fixture(scope="module")
def embedded(tmp_path_factory, host):
    yield from running(tmp_path_factory.mktemp("embedded"), host, embedded=True)


@pytest.fixture(params=["embedded", "separate"])
def either(request):
    return request.getfixturevalue(request.param)


def arrivals(it, word):
    return [call["arguments"] for call in it.servers["http"].calls].count({"hang": word})


@pytest.mark.parametrize("kind", KINDS)
def test_every_worker_reaches_the_conversations_session(separate, kind):
    api, everything = separate.agent[0], []
    for page in "abcd":
        run = new_run(api)
        with ThreadPoolExecutor(2) as pool:  # Both workers try to open the session.
            list(pool.map(lambda each, r=run: each.call(f"{kind}__look", run=r), separate.agent))
        api.call(f"{kind}__open", {"page": page}, run=run)
        looks = [api.call(f"{kind}__look", run=run).json() for _ in range(8)]
        assert [said(look) for look in looks] == [f"look on {page}"] * 8
        assert not any(session_notes(api, run))
        if kind == "sse":
            assert len(separate.workers_that_ended(looks)) == 1
        everything += looks
    if kind == "http":
        assert len(separate.workers_that_ended(everything)) == 2
    eventually(lambda: separate.servers[kind].open_sessions() == 4)


def test_a_session_outlives_every_process_and_a_stream_is_said_not_to(either):
    api, run = either.agent[0], new_run(either.agent[0])
    for kind in KINDS:
        api.call(f"{kind}__open", {"page": "a"}, run=run)
    clicks = [api.call(f"{kind}__click", run=run).json() for kind in KINDS]
    either.start()
    for click in clicks:
        either.ana.decide(click, "allow")
    assert [said(api.ended(click)) for click in clicks] == ["click on a", "click on blank"]
    *unremarkable, streamed = session_notes(api, run)
    assert (unremarkable, "ended with its event stream" in streamed) == ([None] * 3, True)


def test_repeats_join_through_a_crash(either):
    """Three clients: one keeps its session, one has none, and one comes back in a new one."""
    server, first, last = either.servers["http"], either.agent[0], either.agent[-1]
    brief, other_window = either.apis("key", "agent"), Mcp(first, modern=False)
    reconnects = Mcp(brief[0], modern=False)
    reconnects.call("http__look")
    window = Mcp(first, modern=False)
    cut_off = [
        (window, "http__press", "window"),
        (window, "http__press", "beside it"),
        (window, "http__click", "asks"),
        (Mcp(first), "http__press", "key"),
        (reconnects, "http__press", "brief"),
    ]
    with ExitStack() as requests:
        for client, name, word in cut_off:
            requests.enter_context(client.abandoned(name, {"hang": word}))
        eventually(lambda: all(arrivals(either, w) for _, n, w in cut_off if n == "http__press"))
        [approval] = eventually(lambda: either.ana.get("approvals").json()["results"])
        either.replace(0)
    server.released |= {word for _, _, word in cut_off}
    either.ana.decide({"approval": approval}, "allow")

    assert not is_joined(other_window.call("http__press", {"hang": "window"}))
    other_program = Mcp(brief[0], modern=False, name="Another")
    assert not is_joined(other_program.call("http__press", {"hang": "brief"}))
    window.url = f"{last.url}/mcp"
    repeaters = [window, window, window, Mcp(last), Mcp(brief[-1], modern=False)]
    for client, (_, name, word) in zip(repeaters, cut_off, strict=True):
        assert is_joined(client.call(name, {"hang": word})), word
    assert [arrivals(either, word) for _, _, word in cut_off] == [2, 1, 1, 1, 2]
    assert either.ana.get("approvals").json()["results"] == []


@pytest.mark.parametrize("reconnects", [False, True])
def test_a_write_after_a_crash_comes_between(either, reconnects):
    window, word = Mcp(either.agent[0], modern=False), f"on {reconnects}"
    with window.abandoned("http__press", {"hang": word}):
        eventually(lambda: arrivals(either, word))
        either.replace(0)
    either.servers["http"].released.add(word)
    for arguments in ({"set": "off"}, {"hang": word}):
        window = Mcp(either.agent[0], modern=False) if reconnects else window
        assert not is_joined(window.call("http__press", arguments))
    assert arrivals(either, word) == 2


def test_a_client_that_could_not_close_its_session_joins_after_an_orderly_restart(either):
    api = either.apis("key", "agent")[0]
    with ThreadPoolExecutor(1) as pool:
        told = pool.submit(Mcp(api, modern=False).call, "http__click", {"hang": "restart"})
        [approval] = eventually(lambda: either.ana.get("approvals").json()["results"])
        stopping = either.running.pop(0).popen
        stopping.terminate()
        stopping.wait()
    either.replace(0)
    again = Mcp(api, modern=False).call("http__click", {"hang": "restart"})
    assert (about(again)["id"], is_joined(again)) == (about(told.result())["id"], True)
    either.ana.decide({"approval": approval}, "deny")


def test_a_web_process_that_stalls_does_not_lose_its_clients_call(separate):
    here, there = (Mcp(api, modern=False) for api in separate.agent)
    there.headers, there.ids = here.headers, here.ids
    with ThreadPoolExecutor(1) as pool:
        told = pool.submit(here.call, "http__press", {"hang": "stall"})
        eventually(lambda: arrivals(separate, "stall"))
        separate.running[0].popen.send_signal(signal.SIGSTOP)
        try:
            there.call("http__press")
        finally:
            separate.running[0].popen.send_signal(signal.SIGCONT)
        assert about(told.result())["status"] == "running"
    separate.servers["http"].released.add("stall")
    assert is_joined(there.call("http__press", {"hang": "stall"}))


def test_web_processes_know_of_each_others_waiting_clients(separate):
    here, there = (Mcp(api, modern=False) for api in separate.agent)
    there.headers = here.headers
    there.ids = here.ids
    with ThreadPoolExecutor(3) as pool:
        told = [pool.submit(here.call, "http__press", {"hang": "both"})]
        eventually(lambda: arrivals(separate, "both"))
        assert text_of(there.call("http__press")) == "press on blank"
        told.append(pool.submit(there.call, "http__press", {"hang": "both"}))
        ids = [about(each.result())["id"] for each in told]
    separate.servers["http"].released.add("both")
    assert [
        about(client.call("http__press", {"hang": "both"}))["id"] for client in (there, here)
    ] == ids
    assert arrivals(separate, "both") == len(set(ids)) == 2
    assert not any(is_joined(client.call("http__press")) for client in [here, there] * 50)
