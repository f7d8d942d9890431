"""The tests and the Studio processes that they start share one fresh database.

It is SQLite, unless TEST_BACKEND=production. Then it is a new database on the PostgreSQL server at
TEST_DATABASE_URL, with Redis at TEST_REDIS_URL, and web, worker and scheduler are processes apart.
"""

import os
import secrets
import tempfile
from urllib.parse import urlsplit

from tests.support import ports

PRODUCTION = os.environ.get("TEST_BACKEND") == "production"
PORT = ports.free_port()
_folder = tempfile.TemporaryDirectory(prefix="studio-tests-")

for name in list(os.environ):
    if name.startswith(("STUDIO_", "AWS_")) or name in ("DATABASE_URL", "REDIS_URL"):
        del os.environ[name]
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    # Nothing here is a real account, and every AWS request goes to loopback.
    "AWS_ACCESS_KEY_ID": "AKIASTUDIOITSELF",
    "AWS_SECRET_ACCESS_KEY": "canary-own-role-secret",
    "AWS_DEFAULT_REGION": "eu-west-1",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports.EXEMPT['mock']}/aws/",
    "STUDIO_MICROSOFT_AUTHORITY": f"http://127.0.0.1:{ports.EXEMPT['mock']}",
    "DJANGO_ALLOW_ASYNC_UNSAFE": "1",  # Playwright runs an event loop in the tests' thread.
    "STUDIO_CHECK_SECONDS": "0",  # Tests count the requests that their servers get.
    "STUDIO_EMAIL_URL": f"smtp://127.0.0.1:{ports.SMTP}",
    "STUDIO_NOTIFY_SECONDS": "4",
    "STUDIO_OIDC_ISSUER": f"http://127.0.0.1:{ports.EXEMPT['oidc']}",
    "STUDIO_OIDC_CLIENT_ID": "sign-in",
    "STUDIO_OIDC_CLIENT_SECRET": "canary-oidc-secret",
    "STUDIO_OIDC_GROUPS": "it=Connector editors,money=Finance",
    "STUDIO_HOLD_SECONDS": "3",
    "STUDIO_MODEL": "scripted",
    "STUDIO_MODEL_KEY": "canary-model-key",
    "STUDIO_MODEL_URL": f"http://127.0.0.1:{ports.EXEMPT['mock']}/model/v1",
    "STUDIO_HOME": _folder.name,
    "STUDIO_URL": f"http://127.0.0.1:{PORT}",
    "STUDIO_DEV_UPSTREAMS": ",".join(f"127.0.0.1:{port}" for port in ports.EXEMPT.values()),
}
if PRODUCTION:
    _server = urlsplit(os.environ["TEST_DATABASE_URL"])
    os.environ["DATABASE_URL"] = _server._replace(path=f"/test_{secrets.token_hex(6)}").geturl()
    # Each pytest process has its own Studio, and so needs its own queue.
    _number = os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw")
    os.environ["REDIS_URL"] = (
        urlsplit(os.environ["TEST_REDIS_URL"])._replace(path=f"/{_number}").geturl()
    )

from studio.settings import *  # noqa: E402, F403
