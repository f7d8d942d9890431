import re
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from django.conf import settings

from tests.conftest import OUTSIDE
from tests.support import story
from tests.support.mcp import Mcp
from tests.support.ports import EXEMPT, eventually, free_port, is_listening
from tests.support.processes import Process, apart, command
from tests.support.upstream import Server, text, tool
from tests.support.world import Api, World

CHECKOUT = Path(__file__).parents[2]


def test_the_main_job(studio, server):
    story.play(server, settings.STUDIO_URL)


@pytest.mark.outside
@pytest.mark.parametrize(
    ("mode", "path", "transport"), [("streamableHttp", "mcp", "http"), ("sse", "sse", "sse")]
)
def test_a_server_that_we_did_not_write(studio, node, mode, path, transport):
    program = OUTSIDE / "node_modules/@modelcontextprotocol/server-everything/dist/index.js"
    port = EXEMPT["outside"]

    def everything():
        return Process(program, mode, program=node, PORT=port).wait_for(f"on port {port}")

    with everything():
        server = Server(f"http://127.0.0.1:{port}/{path}")
        world = World(server, transport=transport, tools={"get-sum": {"ask": True}})
        assert len(world.api.tools()) > 10
        echoed = world.call("echo", {"message": "héllo"}).json()
        assert echoed["result"]["content"] == [{"type": "text", "text": "Echo: héllo"}]
        assert "image" in [
            b["type"] for b in world.call("get-tiny-image").json()["result"]["content"]
        ]
        slow = {
            "name": world.name("trigger-long-running-operation"),
            "arguments": {"duration": 0.3, "steps": 3},
        }
        events = Mcp(world.api).post("tools/call", slow | {"_meta": {"progressToken": 1}})
        assert events.text.count("notifications/progress") == 3
        total = world.allow(world.call("get-sum", {"a": 2, "b": 3}).json())
        assert "is 5" in total["result"]["content"][0]["text"]
    with everything():  # It has forgotten our session.
        assert world.allow(world.call("get-sum", {"a": 1, "b": 1}).json())["status"] == "succeeded"


@pytest.mark.once
def test_the_demo_prints_a_link_and_a_curl_line_that_work(tmp_path):
    port = free_port()
    for _ in ("first start", "second start"):
        with Process("start", "--demo", "--port", port, **apart(tmp_path)) as demo:
            demo.wait_for("add_note")
            curl = re.search(r"curl .*search_customers.*", demo.output)[0]
            assert "Example Bakery" in subprocess.check_output(f"{curl} -s", shell=True, text=True)
            link = re.search(r"http\S+/invite/\S+", demo.output)[0]
            with httpx.Client(follow_redirects=True) as browser:
                assert "Save and sign in" in browser.get(link).text
            admin = Api(
                command("token", "admin", **apart(tmp_path)).stdout.strip(),
                f"http://127.0.0.1:{port}",
            )
            assert [a["tool"] for a in admin.get("approvals").json()["results"]] == ["refund"]
            assert [path.name for path in Path(demo.folder).iterdir()] == ["log"]
        assert "Traceback" not in demo.output
        eventually(lambda: not is_listening(port))
    for name in ("secret.key", "encryption.key", "studio.sqlite3"):
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.once
@pytest.mark.outside
@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_clean_installation_plays_the_story(source, tmp_path, server):
    if source == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--installer", "uv", "-o", tmp_path, CHECKOUT],
            check=True,
        )
        package = next(tmp_path.glob("*.whl"))
    else:
        package = f"git+file://{CHECKOUT}"
    uv, venv = [sys.executable, "-m", "uv"], tmp_path / "venv"
    subprocess.run([*uv, "venv", "-q", "-p", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "-q", "-p", venv, package], check=True, cwd=tmp_path)

    port = free_port()
    url = f"http://127.0.0.1:{port}"
    installed = apart(tmp_path / "home", program=[venv / "bin/studio"], PYTHONPATH="")
    with Process("start", "--port", port, **installed) as process:
        process.wait_for("is ready")
        story.play(server, url, **installed)
        with httpx.Client(base_url=url, follow_redirects=True) as browser:
            form = browser.get(re.search(r"http\S+/invite/\S+", process.output)[0])
            password = dict.fromkeys(["new_password1", "new_password2"], "a long enough phrase")
            token = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            browser.post(form.url, data=password | token)
            for path in ("/inbox/", "/admin/connectors/connector/add/"):
                page = browser.get(path)
                assert (page.status_code, page.url.path) == (200, path)
                files = re.findall(r'"(/static/[^"]+)"', page.text)
                assert len(files) > 5
                assert {browser.get(file).status_code for file in files} == {200}
            message = {
                "jsonrpc": "2.0",
                "id": 1,
                "method": "tools/call",
                "params": {"name": "list_sections"},
            }
            assert "getting-started" in browser.post("/docs/mcp", json=message).text


@pytest.mark.once
def test_the_benchmark_runs_and_its_calls_succeed():
    table = command(
        "bench", "--only", "webhook|Allow", "--seconds", "0.2", "--no-pin", "--stored", "3"
    ).stdout
    assert re.search(r"\| MCP webhook \| 32 \| [1-9].* \| 0 \|", table), table
    assert re.search(r"\| From Allow to the server \| 1 \| [1-9].* \| 0 \|", table), table


def test_the_benchmark_times_any_endpoint(world):
    world.server.tools.append(tool("echo"))
    world.server.on["tools/call"] = lambda _, message: text(message["params"]["arguments"]["text"])
    world.change(tools={"echo": {}})
    world.deploy(rate_limit=0)
    options = ["--url", f"{world.api.url}/mcp", "--key", world.api.secret, "--callers", 2]
    table = command("bench", *options, "--only", "read, older", "--seconds", "0.2").stdout
    assert re.search(r"older revision \| 2 \| [1-9].* \| 0 \|", table), table
