"""What a released Studio stored opens whole in this one, and works."""

import json
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import httpx
import psycopg
import pyotp
import pytest

from tests.support import services
from tests.support.mcp import Mcp, about, text_of
from tests.support.ports import eventually, free_port
from tests.support.processes import Process, apart, command
from tests.support.receiver import Receiver
from tests.support.upstream import text
from tests.support.world import Api

pytestmark = [pytest.mark.outside, pytest.mark.once, pytest.mark.timeout(600)]
HERE = Path(__file__).parent
FORMAT_1 = "6ff0f8d"
# Columns whose contents a migration has put elsewhere. The test uses what they stood for.
MOVED = {"calls_call": {"held_for", "joinable"}, "calls_meter": {"automatic_run_id"}}
LONG = "long " * 10_000


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """The `bin` folder of that release, installed with the libraries that it pinned."""
    folder, uv = tmp_path_factory.mktemp("released"), [sys.executable, "-m", "uv"]
    source, venv = folder / "source", folder / "venv"
    for step in (
        ["git", "clone", "-q", "--no-checkout", HERE.parents[1], source],
        ["git", "-C", source, "checkout", "-q", FORMAT_1],
        [*uv, "venv", "-q", "-p", sys.executable, venv],
        [*uv, "pip", "install", "-q", "-p", venv, "-r", source / "requirements.txt", source],
    ):
        subprocess.run(step, check=True, cwd=folder)
    return venv / "bin"


def configuration(crm, notes, hook, document):
    token = {"key": "token", "value": "Bearer the-crm-token"}
    rule = {"tool": "crm__write", "when": "has(args.large)", "then": "ask", "group": "Finance"}
    return {
        "organisation": {"signing_secret": "the-signing-secret-of-the-organisation"},
        "people": [{"username": "ana", "staff": True}, {"username": "ben", "groups": ["Finance"]}],
        "plans": [{"slug": "small", "max_tools": 20}],
        "connectors": [
            {"slug": "crm", "url": crm, "signin": {"method": "headers", "credentials": [token]}},
            {
                "slug": "notes",
                "url": notes,
                "signin": {
                    "method": "headers",
                    "personal": True,
                    "credentials": [{"key": "token"}],
                },
            },
            {"slug": "hook", "kind": "webhook", "url": hook},
            {"slug": "api", "kind": "openapi", "url": hook, "document": str(document)},
        ],
        "agents": [
            {
                "slug": "desk",
                "plan": "small",
                "connectors": ["crm", "notes", "hook", "api"],
                "approvers": ["ana"],
                "users": ["ana"],
                "user_groups": ["Finance"],
                "grant_minutes": 60,
                "callback_url": hook,
                "rules": [rule],
            }
        ],
    }


def contents(home):
    """Every row of every table."""
    if url := home["DATABASE_URL"]:
        database = psycopg.connect(url)
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    else:
        database = sqlite3.connect(home["STUDIO_HOME"] / "studio.sqlite3")
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'sqlite*'"
    tables = {}
    with closing(database):
        for (table,) in database.execute(listing).fetchall():
            found = database.execute(f"SELECT * FROM {table}")
            names = [column[0] for column in found.description]
            tables[table] = [dict(zip(names, row, strict=True)) for row in found.fetchall()]
    return tables


@pytest.fixture(params=["sqlite", "postgres"])
def old(request, released, tmp_path, host, authority):
    """The data of a released Studio that has been used and then stopped."""
    it = SimpleNamespace(port=free_port(), home=apart(tmp_path / "home"))
    it.crm, it.notes, it.hook = host.add(legacy=True), host.add(), host.add(Receiver)
    it.url = f"http://127.0.0.1:{it.port}"
    operation = {"get": {"operationId": "look", "responses": {}}}
    document = {"openapi": "3.0.3", "info": {"title": "API", "version": "1"}}
    (tmp_path / "api.json").write_text(json.dumps(document | {"paths": {"/look": operation}}))
    file = configuration(it.crm.url, it.notes.url, it.hook.url, tmp_path / "api.json")

    def run(*arguments, program="studio", **more):
        done = command(*arguments, program=[released / program], **more, **it.home)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    with ExitStack() as stack:
        if request.param == "postgres":
            it.home["DATABASE_URL"], _ = stack.enter_context(services.postgres())
        run("apply", "-", stdin=json.dumps(file))
        it.api = Api(run("key", "desk"), it.url)
        it.ana, it.ben = (Api(run("token", name), it.url) for name in ("ana", "ben"))
        certificate = authority.cert_pem.bytes().decode()
        script = HERE / "rows_of_format_1.py"
        it.held = json.loads(run(script, certificate, it.hook.url, program="python"))

        studio = Process("start", "--port", it.port, program=[released / "studio"], **it.home)
        with studio.wait_for("is ready"):
            it.crm.on["tools/call"] = lambda *_: text(LONG)
            it.large = it.api.call("crm__read").json()
            it.crm.on.clear()
            granted = it.api.call("hook").json()
            assert it.ana.decide(granted, "allow", grant="run").status_code == 200
            assert it.api.ended(granted)["status"] == "succeeded"
            it.waiting = it.api.call("crm__write", {"large": 1}, {"Idempotency-Key": "1"}).json()
            it.client = Mcp(it.api, modern=False)
            it.uncollected = about(it.client.call("crm__write", {"n": 1}))
            anas = Api(it.held["access"], it.url)
            eventually(lambda: "notes__read" in anas.tools())
        it.exported = run("export")
        yield it


def test_format_1_opens_whole_and_works(old):
    before = contents(old.home)
    assert [table for table, rows in before.items() if not rows] == []

    exported = command("export", **old.home)  # Like every command, it migrates first.
    assert (exported.returncode, exported.stdout.strip()) == (0, old.exported), exported.stderr
    after = contents(old.home)
    for table, rows in before.items():
        kept = rows[0].keys() - MOVED.get(table, set())
        now = [{name: row[name] for name in kept} for row in after[table]]
        assert [row for row in rows if {name: row[name] for name in kept} not in now] == [], table

    with Process("start", "--port", old.port, **old.home).wait_for("is ready") as studio:
        assert LONG in old.api.get(f"calls/{old.large['id']}/file").text

        # What was waiting can be repeated, allowed and collected.
        again = old.api.call("crm__write", {"large": 1}, {"Idempotency-Key": "1"}).json()
        assert (again["id"], again["status"]) == (old.waiting["id"], "waiting")
        assert old.ben.decide(old.waiting, "allow").status_code == 200
        assert old.api.ended(old.waiting)["status"] == "succeeded"
        old.ana.decide(old.api.get(f"calls/{old.uncollected['id']}").json(), "allow")
        assert text_of(old.client.call("crm__write", {"n": 1})) == "write ran"
        assert [call["name"] for call in old.crm.calls] == ["read", "write", "write"]

        # The automatic run goes on, with its grant, and every kind of secret opens.
        granted = old.api.call("hook").json()
        assert (granted["status"], granted["run"]) == ("succeeded", old.large["run"])
        assert old.api.call("api__look").json()["status"] == "succeeded"
        assert text_of(Mcp(Api(old.held["access"], old.url)).call("notes__read")) == "read ran"
        for server, token in ((old.crm, "the-crm-token"), (old.notes, "anas-own-key")):
            assert server.received("tools/call")[-1][0]["Authorization"] == f"Bearer {token}"

        with httpx.Client(base_url=old.url, cookies={"sessionid": old.held["cookie"]}) as browser:
            assert "Hello from before" in browser.get(f"/runs/{old.held['chat']}/").text
            for page in ("/inbox/", "/admin/", f"/runs/{old.large['run']}/"):
                assert browser.get(page).status_code == 200
    assert "Traceback" not in studio.output

    check = (
        "from studio.accounts import models, second_factor as factor;"
        "ben = models.Person.objects.get(username='ben');"
        f"assert factor.use_code(ben, '{pyotp.TOTP(old.held['factor']).now()}')"
    )
    assert manage("shell", "-c", check, **old.home).returncode == 0


def manage(*arguments, **home):
    program = [sys.executable, HERE.parents[1] / "manage.py"]
    return command(*arguments, program=program, DJANGO_SETTINGS_MODULE="studio.settings", **home)


def test_released_migrations_are_unchanged_and_none_is_missing(tmp_path):
    compare = ["git", "diff", "--name-only", "--diff-filter=a", FORMAT_1, "--", "*/migrations/*"]
    assert subprocess.check_output(compare, cwd=HERE.parents[1], text=True) == ""
    planned = manage("makemigrations", "--check", "--dry-run", **apart(tmp_path))
    assert planned.returncode == 0, planned.stdout + planned.stderr
