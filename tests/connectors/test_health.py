"""A connector's state, wherever it is shown."""

import re

import pytest
from aiohttp import web
from django.db import connection
from django.test.utils import CaptureQueriesContext

from connectors import actions, discovery, health, tasks
from connectors.egress.models import CertificateAuthority
from connectors.models import Connector, PolicyRule
from connectors.vault import store
from tests.support.ports import eventually, free_port
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.setup_page import SetupPage
from tests.support.signin import Case, browser_of
from tests.support.upstream import Host
from tests.support.world import World, as_person

LIST = "/admin/connectors/connector/"


@pytest.fixture
def state(staff, studio, monkeypatch):
    """The label, once the list, the page, the home page and the API are seen to agree on it."""
    monkeypatch.setattr("studio.site.MOST_LISTED", 10_000)
    browser, api = browser_of(staff), as_person(staff)

    def state(world):
        status = api.get(f"staff/connectors/{world.slug}").json()["status"]
        badge = rf'<span class="badge \w+"[^>]*>{status["state"]}</span>'
        assert re.search(badge, browser.get(LIST, {"q": world.slug}).text)
        assert re.search(badge, browser.get(world.page).text)
        at_home = re.search(rf'{badge} <a href="{world.page}"', browser.get("/admin/").text)
        listed = browser.get(LIST, {"q": world.slug, "state": "attention"}).text
        assert bool(at_home) == bool(status["error"]) == (world.page in listed)
        return status["state"]

    return state


@pytest.fixture(scope="module")
def refused_host():
    """Ours, on a port of loopback that Studio is not allowed to reach."""
    return Host(free_port())


def reviewed(world):
    Connector.objects.filter(slug=world.slug).update(tools_reviewed=True)
    return world


def test_adding_the_missing_key_ends_needs_a_credential(host, staff, state):
    it = Case("headers", host)
    store.put(it.world.connector.latest.secret_name, {})
    it.world.change()
    assert state(it.world) == "Needs a credential"
    assert "Saved v2" in SetupPage(staff, it.world.page).save(headers_value=it.key)
    assert state(it.world) == "Not checked yet"
    it.call()
    assert state(it.world) == "Ready"


def test_a_saved_key_is_checked_without_a_test(host, staff, state, settings):
    it = Case("headers", host)
    settings.STUDIO_CHECK_SECONDS = 900
    SetupPage(staff, it.world.page).save(headers_value="a typo")
    assert it.world.connector.discovery.retry_at or it.world.connector.discovery.checked_at
    tasks.discover(str(it.world.connector.pk))
    eventually(lambda: it.world.connector.discovery.checked_at)
    assert state(it.world) == "Credentials rejected"


@pytest.mark.parametrize(
    ("tested", "saved", "expected"),
    [
        (["wrong"], "wrong", "Credentials rejected"),
        (["right", "wrong"], "wrong", "Credentials rejected"),
        (["right"], "wrong", "Not checked yet"),
        (["wrong"], "right", "Not checked yet"),
        (["right", "wrong"], "right", "Ready"),
    ],
)
def test_a_test_counts_only_for_the_key_that_it_used(host, staff, state, tested, saved, expected):
    it = Case("headers", host)
    page, it.key = SetupPage(staff, it.world.page), "right"
    for key in tested:
        page.test(headers_value=key)
    assert "Saved v2" in page.save(headers_value=saved)
    assert state(it.world) == expected


def test_a_check_that_ends_after_the_key_was_replaced_is_dropped(host, staff, state):
    it = Case("headers", host)
    old, it.key = it.world.connector.latest, "rotated"
    [found] = discovery.look_now([(old, actions.stored_secrets(old))])
    page = SetupPage(staff, it.world.page)
    page.test(headers_value="rotated"), page.save()
    discovery.record(old, found)
    assert (found.failure.code, state(it.world)) == ("credentials_rejected", "Ready")


def test_calls_count_for_the_newest_key_but_not_for_other_headers(host, staff, state):
    it = Case("headers", host)
    it.key = "rotated"
    for typo in ("first typo", "second typo"):  # The agent stays on v1, with the newest key.
        SetupPage(staff, it.world.page).save(headers_value=typo)
        it.call()
        assert state(it.world) == "Credentials rejected"
    SetupPage(staff, it.world.page).save(headers="X-Version: 2")
    it.call()
    assert state(it.world) == "Not checked yet"


def test_the_policy_shows_as_soon_as_it_changes(world, state):
    rule = PolicyRule.objects.create(connector=reviewed(world).connector, reason="Under review.")
    assert state(world) == "Blocked by policy"
    world.refresh()
    rule.delete()
    assert state(world) in ("Not checked yet", "Ready")
    world.call("read")
    assert state(world) == "Ready"


def test_trusting_an_authority_has_the_server_checked_again(studio, tls_host, authority, state):
    CertificateAuthority.objects.all().delete()
    world = World(tls_host.add())
    assert state(world) == "Certificate not trusted"
    pem = authority.cert_pem.bytes().decode()
    trusted = CertificateAuthority.objects.create(name="Ours", certificate=pem)
    try:
        assert not health.of(world.connector).code
        eventually(world.api.tools)
    finally:
        trusted.delete()


@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_a_webhook_at_a_refused_address_is_not_ready(refused_host, state, name):
    receiver = refused_host.add(Receiver)
    receiver.url = receiver.url.replace("127.0.0.1", name)
    world = reviewed(WebhookWorld(receiver))
    assert "(address_refused)" in world.report.warnings[0]
    if name == "localhost":  # A worker has to look a name up.
        tasks.discover(str(world.connector.pk))
        eventually(lambda: world.connector.discovery.checked_at)
    assert (state(world), receiver.requests) == ("Address refused", [])


def test_a_webhook_test_marks_the_connector_only_as_a_call_would(host, staff, state):
    world = reviewed(WebhookWorld(receiver := host.add(Receiver), parameters=[]))
    page = SetupPage(staff, world.page)
    assert "Ticket 7" in page.test()
    receiver.answer = lambda _: web.Response(status=422, text="No such queue")
    assert "No such queue" in page.test()
    assert state(world) == "Ready"

    receiver.answer = lambda _: web.Response(status=401, text="Bad signature")
    shown = page.test()
    assert "Bad signature" in shown and "signing secret" in shown
    assert "It needs a sign-in" not in shown
    world.refresh()  # Looking up its address proves nothing.
    assert state(world) == "Credentials rejected"
    assert "A call or test failed" in SetupPage(staff, world.page).text


def test_a_403_does_not_claim_that_signing_in_worked(host, staff, state):
    it = Case("headers", host)
    it.server.fault = lambda _: web.Response(status=403)
    shown = SetupPage(staff, it.world.page).test()
    assert "credentials are wrong" in shown and "worked" not in shown
    assert state(it.world) == "Access refused"


def test_a_failure_is_named_in_words(world, staff, state):
    world.server.on["*"] = lambda *_: web.Response(text="<html>", content_type="text/html")
    assert "not_mcp" not in SetupPage(staff, world.page).test()
    assert state(world) == "Not an MCP server"


def test_the_list_makes_no_query_for_each_connector(studio, host, staff):
    browser, counts = browser_of(staff), []
    for _ in range(2):
        Case("headers", host)
        with CaptureQueriesContext(connection) as queries:
            browser.get(LIST)
        counts.append(len(queries))
    assert counts[0] == counts[1]
