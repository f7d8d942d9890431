import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from aiohttp import web
from django.utils import timezone

from connectors.connections import actions
from connectors.egress.transport import AnyOrigin
from connectors.lib import loop
from connectors.models import Connection, PolicyRule
from connectors.signin import renewal, tokens
from tests.connectors.test_transport import outcome
from tests.support.ports import eventually, free_port
from tests.support.processes import Process
from tests.support.signin import Case, browser_of
from tests.support.world import Api

SUCCEEDED = ("succeeded", None)


@pytest.fixture(params=["oauth", "microsoft"])
def it(studio, host, request):
    return Case(request.param, host)


@pytest.mark.parametrize("how", ["expires", "is rejected"])
def test_a_hundred_calls_in_two_processes_cause_one_refresh(studio, host, how):
    port, it = free_port(), Case("oauth", host, kind="webhook")
    with Process("start", "--port", port).wait_for("is ready"):
        apis = [it.api, Api(it.api.secret, f"http://127.0.0.1:{port}")]
        it.provider.lifetime = 3 if how == "expires" else 3600
        it.connect()
        it.provider.lifetime = 3600
        assert [outcome(it.call(api)) for api in apis * 2] == [SUCCEEDED] * 4
        [(token, (_, expires_at)), *_] = it.provider.access.items()
        if how == "expires":
            eventually(lambda: time.time() > expires_at - 0.4)
        else:
            del it.provider.access[token]
        with ThreadPoolExecutor(100) as pool:
            assert list(pool.map(lambda api: outcome(it.call(api)), apis * 50)) == [SUCCEEDED] * 100
    assert (it.provider.count("refresh_token"), len(it.server.seen)) == (1, 104)


def test_a_job_renews_ahead_of_expiry(it):
    it.connect()
    row = Connection.objects.filter(person=it.person)
    assert 3200 < (row.get().renew_at - timezone.now()).total_seconds() < 3400
    row.update(renew_at=timezone.now())
    eventually(lambda: row.get().generation == 2)
    assert (outcome(it.call()), it.provider.count("refresh_token")) == (SUCCEEDED, 1)


def test_the_old_refresh_token_is_kept_and_a_token_without_expiry_is_used_until_rejected(it):
    it.provider.rotates, it.provider.lifetime = False, None
    it.connect()
    assert Connection.objects.get(person=it.person).renew_at is None
    for refreshes in (0, 1, 2):
        assert (outcome(it.call()), it.provider.count("refresh_token")) == (SUCCEEDED, refreshes)
        it.provider.access.clear()


def test_a_providers_outage_signs_nobody_out_but_its_refusal_does(it):
    it.connect().provider.access.clear()
    it.provider.fault = lambda _: web.Response(status=503)
    assert outcome(it.call()) == ("failed", "no_token")
    it.provider.fault = None
    assert outcome(it.call()) == SUCCEEDED

    it.provider.access.clear(), it.provider.refresh.clear()
    assert [outcome(it.call()) for _ in range(2)] == [
        ("failed", "not_connected"),
        ("refused", "not_connected"),
    ]
    assert "Connect again" in browser_of(it.person).get("/connections/").text
    assert outcome(it.connect().call()) == SUCCEEDED


def test_rotating_the_apps_secret_signs_nobody_out(studio, host):
    it = Case("microsoft", host).connect()
    it.provider.clients[it.provider.client_id] = "rotated-secret"
    it.provider.access.clear()
    assert outcome(it.call()) == ("failed", "client_rejected")
    it.world.change(signin={"client_secret": "rotated-secret"})
    assert outcome(it.call()) == SUCCEEDED


def test_disconnecting_tells_the_provider(studio, host):
    it = Case("oauth", host).connect()
    browser_of(it.person).post(
        f"/connections/{Connection.objects.get(person=it.person).pk}/disconnect/"
    )
    assert eventually(lambda: it.provider.revoked) == list(it.provider.refresh)


def test_a_token_that_is_due_but_not_expired_outlasts_an_outage(it):
    it.connect()
    row = Connection.objects.get(person=it.person)
    login = actions.login_for(it.world.connector.latest)
    now = time.time()
    due = replace(
        renewal.read(login, row.pk).credential, obtained_at=now - 3600, expires_at=now + 29
    )
    it.provider.fault = lambda form: web.Response(status=503)
    renewal.save(row, due)
    assert it.call().json()["status"] == "succeeded"
    assert it.provider.count("refresh_token") >= 1


def test_a_deactivated_persons_token_is_not_renewed(it):
    it.connect()
    it.person.is_active = False
    it.person.save()
    theirs = Connection.objects.filter(person=it.person)
    theirs.update(renew_at=timezone.now())
    eventually(theirs.filter(renew_at=None).exists)
    assert it.provider.count("refresh_token") == 0


def test_a_server_that_rejects_every_token_does_not_wear_out_the_provider(it):
    it.connect()
    it.server.fault = lambda request: web.Response(status=401)
    for _ in range(10):
        assert it.call().json()["error"]["code"] == "credentials_rejected"
    assert it.provider.count("refresh_token") < 5


def test_only_a_new_client_id_signs_people_out(studio, host):
    it = Case("registered_app", host).connect()
    it.world.change(signin={"method": "oauth", "client_id": it.provider.client_id})
    assert it.call().json()["status"] == "succeeded"
    it.world.change(signin={"method": "oauth", "client_id": "another"})
    assert "Connect again" in browser_of(it.person).get("/connections/").text


def test_revoking_never_takes_the_apps_secret_to_another_origin(
    studio, host, tls_host, monkeypatch
):
    it = Case("registered_app", host)
    it.provider.metadata = {"revocation_endpoint": f"{tls_host.base}/revoke"}
    it.connect()
    login, sent = actions.login_for(it.world.connector.latest), []
    monkeypatch.setattr(AnyOrigin, "handle_async_request", lambda _, request: sent.append(request))
    loop.run(
        tokens.revoke(
            login, renewal.read(login, Connection.objects.get(person=it.person).pk).credential
        )
    )
    assert sent == []


def test_a_provider_that_the_server_names_is_held_to_policy_and_https(studio, host, staff):
    it = Case("oauth", host)
    it.provider.metadata = {"authorization_endpoint": "http://127.0.0.1:1/authorize"}
    assert "needs https" in it.begin(browser_of(staff)).text
    it.provider.metadata = {"token_endpoint": "https://localhost:1/token"}
    PolicyRule.objects.create(
        effect="block", host="localhost", connector=it.world.connector, reason="Not there."
    )
    assert "Not there." in it.begin(browser_of(staff)).text
