"""A real browser behind @playwright/mcp, and a real client that opens a session for each call."""

import json
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from aiohttp import web

from tests.conftest import OUTSIDE
from tests.support.deployment import Deployment
from tests.support.pages import SWITCHES, browser_on, new_run, said, session_notes
from tests.support.ports import EXEMPT, eventually
from tests.support.processes import Process
from tests.support.receiver import Receiver

pytestmark = [pytest.mark.outside, pytest.mark.once]
IDLE_SECONDS = 15
LANGCHAIN = "langchain-mcp-adapters==0.3.2"
PAGE = "<title>Page {0}</title><button onclick=\"fetch('clicked-{0}')\">Button {0}</button>"


@pytest.fixture(scope="module")
def it(tmp_path_factory, host, node):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Needs Chromium.")
    port, program = EXEMPT["outside"], OUTSIDE / "node_modules/@playwright/mcp/cli.js"
    options = ["--headless", "--isolated", "--no-sandbox", "--executable-path", chromium]
    with ExitStack() as stack:
        playwright = Process(
            program, *options, "--host", "127.0.0.1", "--port", port, program=["node"]
        )
        stack.enter_context(playwright).wait_for("Listening on")
        settings = {"STUDIO_SESSION_IDLE_SECONDS": IDLE_SECONDS, "STUDIO_LOG_LEVEL": "info"}
        it = Deployment(stack, tmp_path_factory.mktemp("home"), embedded=False, **settings)
        it.mock, switches = browser_on(host), {"browser_navigate": {"ask": False}}
        address = f"http://127.0.0.1:{port}"
        it.apply(
            people=[{"username": "ana"}],
            connectors=[
                {"slug": "http", "url": f"{address}/mcp", "tools": switches},
                {"slug": "sse", "url": f"{address}/sse", "transport": "sse", "tools": switches},
                {"slug": "mock", "url": it.mock.url, "tools": SWITCHES},
            ],
            agents=[{"slug": "agent", "connectors": ["http", "sse", "mock"]}],
        )
        it.api, it.ana = it.apis("key", "agent", "--person", "ana")[0], it.apis("token", "ana")[0]
        it.start()
        yield it


@pytest.fixture
def site(host):
    site = host.add(Receiver)
    site.answer = lambda request: web.Response(
        text=PAGE.format(request.path[-1]), content_type="text/html"
    )
    return site


def clicks(site):
    return [request.path[-1] for request, _ in site.requests if "clicked" in request.path]


def open_page(it, kind, site, letter):
    run = new_run(it.api)
    said(it.api.call(f"{kind}__browser_navigate", {"url": f"{site.url}/{letter}"}, run=run))
    return run


def ask_to_click(it, kind, run):
    call = it.api.call(f"{kind}__browser_click", {"target": "button"}, run=run).json()
    assert call["status"] == "waiting", call
    return call


@pytest.mark.parametrize("kind", ["http", "sse"])
def test_each_run_keeps_its_own_page_on_two_workers(it, site, kind):
    click = ask_to_click(it, kind, first := open_page(it, kind, site, "a"))
    second = open_page(it, kind, site, "b")
    snapshots = [it.api.call(f"{kind}__browser_snapshot", run=second).json() for _ in range(8)]
    assert ["Button b" in said(snapshot) for snapshot in snapshots] == [True] * 8
    assert len(it.workers_that_ended(snapshots)) == (2 if kind == "http" else 1)
    it.ana.decide(click, "allow")
    said(it.api.ended(click))
    assert (eventually(lambda: clicks(site)), session_notes(it.api, first)) == (["a"], [None] * 2)


def test_a_click_waits_longer_than_an_idle_session_lasts_and_through_a_restart(it, site):
    click = ask_to_click(it, "http", open_page(it, "http", site, "a"))
    idle = open_page(it, "http", site, "b")
    it.start()
    time.sleep(IDLE_SECONDS + 8)
    it.ana.decide(click, "allow")
    said(it.api.ended(click))
    assert eventually(lambda: clicks(site)) == ["a"]
    assert "about:blank" in said(it.api.call("http__browser_snapshot", run=idle))
    assert "because it was idle" in session_notes(it.api, idle)[-1]


def test_langchains_repeats_join(it):
    uv = [
        sys.executable,
        "-m",
        "uv",
        "run",
        "-q",
        "--no-project",
        "--isolated",
        "--with",
        LANGCHAIN,
    ]
    program = [*uv, "python", OUTSIDE / "langchain_client.py", f"{it.api.url}/mcp", it.api.secret]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(program, **pipes) as client, ThreadPoolExecutor(1) as pool:

        def call(name, **arguments):
            print(json.dumps([f"mock__{name}", arguments]), file=client.stdin, flush=True)
            return json.loads(client.stdout.readline())

        assert "still waiting" in call("click")
        assert "still waiting" in call("click")
        [approval] = it.ana.get("approvals").json()["results"]
        it.ana.decide({"approval": approval}, "allow")
        assert "click on blank" in call("click")

        cut_off = pool.submit(call, "press", hang="x")
        eventually(lambda: len(it.mock.calls) == 2)
        it.kill(0)
        assert "Error" in cut_off.result()
        it.replace(0)
        it.mock.released.add("x")
        assert "press on blank" in call("press", hang="x")
    assert [call["name"] for call in it.mock.calls] == ["click", "press"]
