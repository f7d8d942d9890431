import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from aiohttp import web
from django.utils import timezone

from connectors.models import Connection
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
