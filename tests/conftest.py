import os
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
import trustme
from django.conf import settings
from django.db import connection
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis

from connectors import kinds
from connectors.lib import loop
from studio.accounts.actions import make_staff
from studio.runtime.migrating import migrate_if_needed
from tests.support.aws import Aws
from tests.support.model import Model
from tests.support.ports import EXEMPT
from tests.support.processes import Process
from tests.support.upstream import Host, SseServer
from tests.support.world import World, new_person

hypothesis.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis.load_profile("seeded")
LONGEST = ("test_faults.py", "test_processes.py", "test_joining.py", "test_signin.py")
OUTSIDE = Path(__file__).with_name("outside")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"In CI a skip is a failure: {report.longrepr}"
    return report


@pytest.hookimpl(tryfirst=True)  # Before `-m` chooses by these marks.
def pytest_collection_modifyitems(items):
    for item in items:
        if "browser" in item.fixturenames:
            item.add_marker(pytest.mark.outside)
    # The longest first, so that no process is left with them at the end.
    items.sort(key=lambda item: item.path.name not in LONGEST)
    if settings.PRODUCTION:
        items[:] = [item for item in items if not item.get_closest_marker("once")]


@pytest.fixture(scope="session", autouse=True)
def database(django_db_blocker):
    """Tests commit for real, because the processes under test must see their rows."""
    with django_db_blocker.unblock(), ExitStack() as stack:
        if settings.PRODUCTION:
            import psycopg

            server = stack.enter_context(
                psycopg.connect(os.environ["TEST_DATABASE_URL"], autocommit=True)
            )
            name = connection.settings_dict["NAME"]
            server.execute(f"CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")
            stack.callback(server.execute, f"DROP DATABASE {name} WITH (FORCE)")
        migrate_if_needed()
        yield
        loop.run(kinds.close_all())  # Some tests make calls in this process.


@pytest.fixture(scope="session")
def studio(database):
    """The running product, as a list of its processes."""
    roles = {("start", "--port", settings.PORT): "is ready"}
    if settings.PRODUCTION:
        roles = {
            ("web", "--port", settings.PORT): "is ready",
            ("worker",): "running",
            ("scheduler",): "running",
        }
    with ExitStack() as stack:
        processes = [stack.enter_context(Process(*role)) for role in roles]
        yield [
            process.wait_for(text) for process, text in zip(processes, roles.values(), strict=True)
        ]
    for process in processes:
        assert "Traceback" not in process.output, process.output
        assert process.popen.returncode == 0, process.output


@pytest.fixture(scope="session")
def host():
    return Host(EXEMPT["mock"])


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def tls_host(authority):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    return Host(EXEMPT["tls"], context)


@pytest.fixture
def server(host):
    return host.add()


@pytest.fixture(params=["modern", "modern-streams", "legacy", "legacy-streams", "sse"])
def any_server(request, host):
    if request.param == "sse":
        return host.add(SseServer)
    return host.add(legacy="legacy" in request.param, streams="streams" in request.param)


@pytest.fixture(scope="session")
def aws(host):
    moto = [sys.executable, "-m", "moto.server"]
    with Process(
        "-H", "127.0.0.1", "-p", EXEMPT["moto"], program=moto, AWS_ENDPOINT_URL=""
    ).wait_for("Running on"):
        host.servers["aws"] = Aws(f"http://127.0.0.1:{EXEMPT['moto']}")
        yield host.servers["aws"]


@pytest.fixture
def model(host):
    host.servers["model"] = Model()
    yield host.servers["model"]
    del host.servers["model"]


@pytest.fixture
def staff():
    make_staff(person := new_person())
    return person


@pytest.fixture
def world(studio, server):
    return World(server)


@pytest.fixture(scope="session")
def node():
    """The command for a program from npm that may listen only on loopback."""
    if not shutil.which("node") or not (OUTSIDE / "node_modules").exists():
        pytest.skip("Needs Node.js, and npm ci in tests/outside.")
    if int(subprocess.check_output(["node", "-p", "parseInt(process.versions.node)"])) < 22:
        pytest.skip("Needs Node.js 22 or later.")
    return ["node", "--import", str(OUTSIDE / "loopback-only.js")]
