import base64
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import boto3
import httpx
import pytest
import redis
from cryptography.fernet import Fernet
from django.core.files.storage import default_storage
from django.utils import timezone

from approvals.models import Approval
from studio.calls import tasks
from studio.calls.models import Call, Run
from studio.calls.upkeep import retention
from tests.support import services, story
from tests.support.deployment import Deployment
from tests.support.ports import EXEMPT, eventually, free_port
from tests.support.processes import Process, apart, command
from tests.support.upstream import text
from tests.support.world import Api, as_person, error_of, unique

MANAGE = [sys.executable, str(Path(__file__).parents[2] / "manage.py")]


@pytest.mark.once
def test_behind_https(tmp_path):
    settings, port = apart(tmp_path, STUDIO_URL="https://studio.test"), free_port()
    checked = command(
        "check",
        "--deploy",
        "--fail-level",
        "WARNING",
        program=MANAGE,
        DJANGO_SETTINGS_MODULE="studio.settings",
        **settings,
    )
    assert checked.returncode == 0, checked.stderr
    with (
        Process("start", "--port", port, **settings).wait_for("is ready"),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as proxy,
    ):
        assert proxy.get("/login/").headers["Location"] == "https://studio.test/login/"
        page = proxy.get("/login/", headers={"X-Forwarded-Proto": "https"})
        assert "max-age" in page.headers["Strict-Transport-Security"]
        assert "Secure" in page.headers["Set-Cookie"]
        eventually(lambda: proxy.get("/readyz").status_code == 200)
        assert proxy.get("/api/v1/tools").status_code == 401


@pytest.mark.once
@pytest.mark.outside
@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_backup_of_a_running_studio_works_elsewhere(tmp_path, server, database):
    first, second, port = tmp_path / "first", tmp_path / "second", free_port()
    url, old, new = f"http://127.0.0.1:{port}", apart(first), apart(second)
    with ExitStack() as stack:
        if database == "postgres":
            old["DATABASE_URL"], _ = stack.enter_context(services.postgres())
            new["DATABASE_URL"] = old["DATABASE_URL"] + "_restored"
        with Process("start", "--port", port, **old).wait_for("is ready"):
            api = story.play(server, url, **old)
            read = next(name for name in api.tools() if name.endswith("read"))
            server.on["tools/call"] = lambda *_: text("long " * 10_000)
            large = api.call(read).json()
            second.mkdir()
            if database == "postgres":
                services.dump_and_restore(old["DATABASE_URL"], new["DATABASE_URL"])
            else:
                with closing(sqlite3.connect(first / "studio.sqlite3")) as live:
                    live.execute("VACUUM INTO ?", [str(second / "studio.sqlite3")])
            shutil.copytree(first / "files", second / "files")
            for key in first.glob("*.key"):
                shutil.copy(key, second)
        shutil.rmtree(first)
        with Process("start", "--port", port, **new).wait_for("is ready"):
            assert "long " * 10_000 in api.get(f"calls/{large['id']}/file").text
            assert api.call(read).json()["status"] == "succeeded"
    assert server.received("tools/call")[-1][0]["Authorization"] == "Bearer the-crm-token"


@pytest.mark.once
@pytest.mark.outside
@pytest.mark.parametrize("database", ["sqlite", "sqlite in place", "postgres"])
def test_a_write_that_was_open_in_a_backup_is_not_sent_unseen(tmp_path, server, database):
    (first := tmp_path / "first").mkdir()
    with ExitStack() as stack:
        old = Deployment(stack, first, embedded=True)
        if database == "postgres":
            old.settings["DATABASE_URL"], _ = stack.enter_context(services.postgres())
        old.apply(
            people=[{"username": "ana"}],
            connectors=[{"slug": "crm", "url": server.url}],
            agents=[{"slug": "agent", "connectors": ["crm"], "approvers": ["ana"]}],
        )
        [api], [ana] = old.apis("key", "agent"), old.apis("token", "ana")
        old.start()
        queued, _ = (api.call("crm__write", {"n": n}).json() for n in range(2))
        old.kill(0)
        allow = (
            "from approvals import actions; from studio.accounts.models import Person;"
            "ana = Person.objects.get(username='ana');"
            f"actions.decide({queued['approval']['id']!r}, allow=True, by=ana)"
        )
        old.run("shell", "-c", allow, program=MANAGE, DJANGO_SETTINGS_MODULE="studio.settings")

        new = old.settings | {"STUDIO_HOME": tmp_path / "second"}
        shutil.copytree(first, new["STUDIO_HOME"])
        if database == "sqlite in place":
            new["STUDIO_HOME"] = first
            with closing(sqlite3.connect(first / "studio.sqlite3")) as live:
                live.execute("VACUUM INTO ?", [str(tmp_path / "backup")])
        if database == "postgres":
            new["DATABASE_URL"] += "_restored"
            services.dump_and_restore(old.settings["DATABASE_URL"], new["DATABASE_URL"])
        for settings, status in [(old.settings, "succeeded"), (new, "unknown")]:
            if settings is new and database == "sqlite in place":
                old.running[0].popen.terminate()
                old.running.pop(0).popen.wait()
                shutil.copy(tmp_path / "backup", first / "studio.sqlite3")
            old.settings = settings
            old.start()
            assert api.ended(queued)["status"] == status
            [waiting] = ana.get("approvals").json()["results"]
            assert ("restored backup" in waiting["why"]) == (settings is new)
    assert len(server.calls) == 1


def test_old_runs_are_deleted_only_if_that_is_set_and_nothing_in_them_is_open(
    world, settings, monkeypatch
):
    def new_run():
        return world.api.post("runs", {}).json()["id"]

    world.server.on["tools/call"] = lambda *_: text("long " * 10_000)
    old, waiting, unknown, recent = runs = [new_run() for _ in range(4)]
    allowed = world.allow(world.waiting_call(run=old))
    world.waiting_call(run=waiting)
    world.call("read", run=unknown)
    Call.objects.filter(run=unknown).update(status="unknown")
    long_ago = timezone.now() - timedelta(days=31)
    Run.objects.filter(pk__in=runs[:3]).update(last_call_at=long_ago)
    Call.objects.filter(run__in=runs).exclude(ended_at=None).update(ended_at=long_ago)
    file = Call.objects.get(pk=allowed["id"]).file.name

    def kept():
        tasks.delete_old_runs()
        return [run for run in runs if world.api.get(f"runs/{run}").status_code == 200]

    assert kept() == runs and default_storage.exists(file)
    settings.STUDIO_KEEP_DAYS = 30
    backlog = [Run(agent=world.agent, last_call_at=long_ago) for _ in range(3)]
    Run.objects.bulk_create(backlog)
    monkeypatch.setattr(retention, "RUNS_AT_ONCE", 2)
    assert kept() == [waiting, unknown, recent]
    assert not Run.objects.filter(pk__in=[run.pk for run in backlog]).exists()
    assert default_storage.listdir(str(Path(file).parent))[1] == []
    assert not Approval.objects.filter(pk=allowed["approval"]["id"]).exists()


@pytest.mark.once
def test_processes_with_no_folder_in_common_share_files_through_s3(tmp_path, server, aws):
    endpoint, bucket, port = f"http://127.0.0.1:{EXEMPT['moto']}", unique("files"), free_port()
    s3 = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1")
    url, whole = f"http://127.0.0.1:{port}", "long " * 10_000
    with services.redis_server() as (redis_url, _), ExitStack() as stack:
        shared = {
            "DATABASE_URL": f"sqlite:///{tmp_path}/shared.sqlite3",
            "REDIS_URL": redis_url,
            "STUDIO_ENCRYPTION_KEY": Fernet.generate_key().decode(),
            "STUDIO_FILES_BUCKET": f"{bucket}/studio",
            "AWS_ENDPOINT_URL": endpoint,
        }
        web, worker = (apart(tmp_path / name, **shared) for name in ("web", "worker"))
        stack.enter_context(Process("web", "--port", port, **web)).wait_for("is ready")
        assert httpx.get(f"{url}/readyz").json() == {
            "database": True,
            "broker": True,
            "worker": False,
        }
        for role in ("worker", "scheduler"):
            stack.enter_context(Process(role, **worker)).wait_for("is running")
        eventually(lambda: httpx.get(f"{url}/readyz").status_code == 200)

        file = {
            "connectors": [{"slug": "crm", "url": server.url}],
            "agents": [{"slug": "a", "connectors": ["crm"]}],
        }
        command("apply", "-", stdin=json.dumps(file), **web)
        api = Api(command("key", "a", **web).stdout.strip(), url)
        server.on["tools/call"] = lambda *_: text(whole)
        assert whole in api.call("crm__read").text  # There is no bucket yet, and nothing is lost.
        s3.create_bucket(Bucket=bucket)
        call = api.call("crm__read").json()
        download = api.get(f"calls/{call['id']}/file")
        assert whole in download.text
        assert (
            api.get(f"calls/{call['id']}/file", headers={"Range": "bytes=5-9"}).content
            == download.content[5:10]
        )
        assert s3.list_objects_v2(Bucket=bucket, Prefix="studio/runs/")["KeyCount"] == 1


@pytest.mark.outside
@pytest.mark.parametrize("who", ["api", "decider", "staff"])
def test_generated_requests_cause_no_server_error(world, tmp_path, staff, who):
    world.waiting_call()
    api = as_person(staff) if who == "staff" else getattr(world, who)
    options = ["-c", "not_a_server_error", "-n", "20", "--seed", "1", "--url", api.url]
    options += ["-H", f"Authorization: Bearer {api.secret}"]
    options += ["--include-tag" if who == "staff" else "--exclude-tag", "staff"]
    if who == "staff":  # Studio would dial the addresses that it makes up for new connectors.
        options += ["--exclude-operation-id", "create_connectors", "--phases", "fuzzing"]
        options += ["--exclude-method", "PATCH", "--exclude-method", "DELETE"]
    program = Path(sys.executable).with_name("schemathesis")
    done = subprocess.run(
        [program, "run", f"{api.url}/api/v1/schema", *options],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("STUDIO_MAX_CALLS_IN_FLIGHT", "0"),
        ("STUDIO_KEEP_DAYS", "30d"),
        ("DATABASE_URL", "nonsense"),
        ("STUDIO_URL", "studio.example.com"),
        ("STUDIO_LOG_FORMAT", "xml"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, name, value):
    done = command("export", **apart(tmp_path) | {name: value})
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"{name} must" in done.stderr


@pytest.mark.once
def test_outages_get_an_answer_and_lose_no_call(tmp_path, server):
    port = free_port()
    with services.postgres() as (database, control), services.redis_server() as (redis, _):
        # The key is as openssl prints them.
        key = base64.b64encode(b"\xfb\xff" * 16).decode()
        home = apart(tmp_path, DATABASE_URL=database, REDIS_URL=redis, STUDIO_ENCRYPTION_KEY=key)
        with Process("start", "--port", port, **home).wait_for("is ready"):
            api = story.play(server, f"http://127.0.0.1:{port}", **home)
            read = next(name for name in api.tools() if name.endswith("read"))
            with services.hanging(redis):
                call = api.call(read, wait=0).json()
                assert api.get(f"{api.url}/readyz").json()["broker"] is False
            assert api.ended(call)["status"] == "succeeded"
            control("stop")
            refused = api.call(read)
            control("start")
            assert (error_of(refused), refused.headers["Retry-After"]) == (
                (503, "unavailable"),
                "5",
            )
            eventually(lambda: api.call(read).status_code == 200)


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "is_trusted", "works"),
    [("localhost", True, True), ("localhost", False, False), ("other.test", True, False)],
)
def test_every_redis_client_checks_the_certificate(tmp_path, authority, name, is_trusted, works):
    if not shutil.which("redis-server"):
        pytest.skip("Needs redis-server.")
    own, trusted, port = tmp_path / "own.pem", tmp_path / "trusted.pem", free_port()
    authority.issue_cert(name).private_key_and_cert_chain_pem.write_to_path(own)
    authority.cert_pem.write_to_path(trusted)
    options = ["--bind", "127.0.0.1", "--port", "0", "--tls-port", port, "--save", ""]
    options += ["--tls-cert-file", own, "--tls-key-file", own, "--tls-auth-clients", "no"]
    url = f"rediss://localhost:{port}/0" + f"?ssl_ca_certs={trusted}" * is_trusted
    web_port = free_port()
    with (
        Process(*options, program=["redis-server"]).wait_for("Ready to accept"),
        Process("start", "--port", web_port, **apart(tmp_path, REDIS_URL=url)).wait_for("is ready"),
        redis.Redis("127.0.0.1", port, ssl=True, ssl_cert_reqs="none") as look,
    ):

        def ready():
            return httpx.get(f"http://127.0.0.1:{web_port}/readyz", trust_env=False).json()

        if works:
            eventually(lambda: ready()["worker"])
        assert (ready()["broker"], bool(look.pubsub_channels())) == (works, works)


def test_a_redis_url_cannot_switch_the_check_off(tmp_path):
    done = command("export", **apart(tmp_path, REDIS_URL="rediss://localhost?ssl_cert_reqs=none"))
    assert "must not switch off" in done.stderr
