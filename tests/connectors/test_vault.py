import json
import sqlite3
from contextlib import closing

import pytest
from cryptography.fernet import Fernet

from connectors.egress import aws as own_aws
from tests.connectors.test_transport import outcome
from tests.support.ports import free_port
from tests.support.processes import Process, apart, command
from tests.support.world import Api, unique

pytestmark = pytest.mark.once


class Installation:
    def __init__(self, home, server, **settings):
        self.home, self.server, self.port = home, server, free_port()
        self.settings = apart(home, STUDIO_SECRETS_PREFIX=f"{unique('test')}/", **settings)
        assert self.apply("first-secret").returncode == 0
        self.api = Api(self.run("key", "desk").stdout.strip(), f"http://127.0.0.1:{self.port}")

    def run(self, *arguments, **more):
        return command(*arguments, **self.settings | more)

    def apply(self, secret, *flags, **more):
        signin = {"method": "headers", "credentials": [{"key": "token", "value": secret}]}
        file = {
            "connectors": [{"slug": "crm", "url": self.server.url, "signin": signin}],
            "agents": [{"slug": "desk", "connectors": ["crm"]}],
        }
        return self.run("apply", "-", *flags, stdin=json.dumps(file), **more)

    def start(self, **more):
        return Process("start", "--port", self.port, **self.settings | more).wait_for("is ready")

    def sent(self):
        assert outcome(self.api.call("crm__read")) == ("succeeded", None)
        return self.server.received("tools/call")[-1][0]["Authorization"]

    def ciphertexts(self):
        with closing(sqlite3.connect(self.home / "studio.sqlite3")) as database:
            return [
                row[0] for row in database.execute("SELECT ciphertext FROM vault_secret") if row[0]
            ]

    def in_aws(self):
        client, prefix = own_aws.client("secretsmanager"), self.settings["STUDIO_SECRETS_PREFIX"]
        listed = client.list_secrets(Filters=[{"Key": "name", "Values": [prefix]}])["SecretList"]
        return [
            json.loads(client.get_secret_value(SecretId=s["ARN"])["SecretString"])[1]["token"]
            for s in listed
        ]


@pytest.mark.outside
def test_secrets_move_to_secrets_manager_and_back(tmp_path, server, aws):
    it = Installation(tmp_path, server)
    it.settings["STUDIO_SECRET_STORE"] = "aws"
    assert "Moved 1" in it.run("move-secrets").stdout
    it.apply("never-saved", "--dry-run")
    assert (it.in_aws(), it.ciphertexts()) == (["first-secret"], [])
    with it.start():
        aws.is_down = True
        assert outcome(it.api.call("crm__read")) == ("failed", "secret_store_unavailable")
        aws.is_down = False
        assert it.sent() == "first-secret"
        it.run("key", "desk")  # Any change makes the process load the connector again.
        reads = len(aws.requests)
        assert [it.sent() for _ in range(3)] == ["first-secret"] * 3
        assert len(aws.requests) == reads

        it.apply("second-secret")
        assert (it.sent(), it.in_aws(), it.ciphertexts()) == (
            "second-secret",
            ["second-secret"],
            [],
        )
        assert "Moved 1" in it.run("move-secrets", STUDIO_SECRET_STORE="database").stdout
        assert (it.sent(), it.in_aws(), len(it.ciphertexts())) == ("second-secret", [], 1)


def test_the_key_in_the_data_folder_rotates_under_a_running_server(tmp_path, server):
    it = Installation(tmp_path, server)
    with it.start():
        assert it.run("rotate-key").returncode == 0
        assert it.sent() == "first-secret"
    new, _old = (tmp_path / "encryption.key").read_text().split()
    assert b"first-secret" in Fernet(new).decrypt(it.ciphertexts()[0])
    assert (tmp_path / "encryption.key").stat().st_mode & 0o777 == 0o600


def test_a_key_from_the_environment_rotates_and_a_wrong_one_loses_nothing(tmp_path, server):
    old, new, wrong = (Fernet.generate_key().decode() for _ in range(3))
    it = Installation(tmp_path, server, STUDIO_ENCRYPTION_KEY=old)
    assert "openssl rand" in it.run("rotate-key", STUDIO_ENCRYPTION_KEY=f"mine,{old}").stderr
    assert "No key opens" in it.run("rotate-key", STUDIO_ENCRYPTION_KEY=f"{new},{wrong}").stderr
    assert it.run("rotate-key", STUDIO_ENCRYPTION_KEY=f"{new},{old}").returncode == 0
    with it.start():
        assert outcome(it.api.call("crm__read")) == ("failed", "needs_credential")
    with it.start(STUDIO_ENCRYPTION_KEY=new):
        assert it.sent() == "first-secret"
