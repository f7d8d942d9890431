"""What Connections says of a person's key or account, and which one their calls use."""

import re

import pytest
from aiohttp import web

from connectors import health, tasks
from connectors.models import Connection
from tests.connectors.test_transport import outcome
from tests.support.ports import eventually
from tests.support.signin import Case, browser_of
from tests.support.world import new_person, unique

SUCCEEDED, REJECTED = ("succeeded", None), ("failed", "credentials_rejected")


def case(host, method="personal_headers", **options):
    it = Case(method, host, name=unique("Notes"), **options)
    it.people |= {"right": "me", "newer": "me again"}
    return it


@pytest.fixture
def it(studio, host):
    return case(host)


def card(it, person=None):
    page = browser_of(person or it.person).get("/connections/").text
    [found] = [each for each in page.split("<section") if it.world.connector.name in each]
    return " ".join(re.sub("<[^>]*>", " ", found).split())


def check(it):
    """As the sweep would have a worker do."""
    due = Connection.objects.filter(connector_id=it.world.connector.pk, check_at__isnull=False)
    for pk in due.values_list("pk", flat=True):
        tasks.check_connection(str(pk))
    eventually(lambda: not due.filter(checked_at=None).exists())


def save(it, key, person=None):
    it.begin(browser_of(person or it.person), value=key)
    check(it)


@pytest.mark.parametrize("status", [401, 403])
def test_a_mistyped_key_is_shown_as_rejected_and_blocks_nobody(it, status):
    other = new_person()
    it.people["typo"] = "nobody"
    it.server.turns_away["nobody"] = status
    save(it, "typo", other)
    assert "Rejected" in card(it, other) and "Save my key" in card(it, other)
    assert health.of(it.world.connector).label == "Needs an account"
    assert "a working account or key" in it.call().text

    save(it, "right")
    eventually(it.api.tools)
    assert (outcome(it.call()), it.server.seen) == (SUCCEEDED, ["me"])
    assert "Connected" in card(it) and "Rejected" in card(it, other)
    save(it, "newer", other)
    assert "Connected" in card(it, other)


def test_keys_that_were_never_checked_get_a_turn_each(it):
    """As after an upgrade."""
    it.server.fault = lambda _: web.Response(status=503)
    save(it, "typo", other := new_person()), save(it, "right")
    rows = Connection.objects.filter(connector_id=it.world.connector.pk)
    rows.update(check_at=None, checked_at=None, check_code="")
    it.server.fault = None
    eventually(lambda: tasks.discover(str(it.world.connector.pk)) or it.api.tools())
    assert "Rejected" in card(it, other) and "Connected" in card(it)


def test_a_new_key_replaces_a_working_one_only_when_it_is_accepted(it):
    save(it, "right"), eventually(it.api.tools)
    it.begin(browser_of(it.person), value="typo")
    assert outcome(it.call()) == SUCCEEDED
    check(it)
    assert "Connected" in card(it)
    assert "rejected your new key. Your earlier one is still in use" in card(it)
    assert outcome(it.call()) == SUCCEEDED

    save(it, "newer")
    it.call()
    assert it.server.seen == ["me", "me", "me again"] and "earlier" not in card(it)
    assert Connection.objects.filter(person=it.person).count() == 1


def test_an_outage_rejects_no_key(it):
    it.server.fault = lambda _: web.Response(status=503)
    save(it, "right")
    assert "could not be checked (Server error). Studio keeps trying" in card(it)
    it.server.fault = None
    check(it), eventually(it.api.tools)
    assert "Connected" in card(it)


def test_a_call_shows_that_a_key_was_withdrawn(it):
    save(it, "right"), eventually(it.api.tools)
    del it.people["right"]
    assert outcome(it.call()) == REJECTED
    assert "Rejected" in card(it) and not health.of(it.world.connector).code
    it.people["right"] = "me"
    assert outcome(it.call()) == SUCCEEDED
    assert "Connected" in card(it)


def test_a_403_rejects_a_working_key_only_if_listing_the_tools_meets_it_too(it):
    save(it, "right"), eventually(it.api.tools)
    row = Connection.objects.filter(person=it.person, check_at=None)
    for method, expected in (("tools/call", "Connected"), ("*", "Rejected")):
        it.server.inner.on[method] = lambda *_: web.Response(status=403)
        assert outcome(it.call()) == ("failed", "access_refused")
        check(it), eventually(row.exists)
        assert expected in card(it)


def test_a_webhooks_key_is_checked_by_the_next_call_and_a_typo_is_taken_back(studio, host):
    it = case(host, kind="webhook")
    save(it, "right")
    assert "Not checked yet" in card(it) and it.server.seen == []
    assert outcome(it.call()) == SUCCEEDED and "Connected" in card(it)
    save(it, "typo")
    assert [outcome(it.call()) for _ in range(2)] == [REJECTED, SUCCEEDED]
    assert "rejected your new key" in card(it)


def test_an_account_that_the_server_rejects_is_shown_and_blocks_nobody(studio, host):
    it, other = case(host, "oauth"), new_person()
    browser = browser_of(other)
    it.server.turns_away["guest"] = 403
    browser.get(it.provider.approve(it.begin(browser)["HX-Redirect"], "guest"))
    check(it)
    assert "Rejected" in card(it, other) and "Connect Disconnect" in card(it, other)
    assert outcome(it.connect().call()) == SUCCEEDED


def test_an_old_tab_disconnects_and_saves_truthfully(it):
    save(it, "right"), eventually(it.api.tools)
    browser, old = browser_of(it.person), it.world.connector.current_id
    address = f"/connections/{Connection.objects.get(person=it.person).pk}/disconnect/"
    save(it, "typo")
    assert "Disconnected." in browser.post(address, follow=True).text
    assert not Connection.objects.filter(person=it.person).exists()

    it.world.change(guide="Newer."), it.world.deploy()
    browser.post(f"/connections/connect/{old}/", {"value": "newer"})
    check(it)
    assert "already gone" in browser.post(address, follow=True).text
    assert "Connected" in card(it)

    it.world.change(enabled=False)
    browser.post(f"/connections/connect/{old}/", {"value": "right"})
    assert "Nothing was connected" in browser.get("/connections/").text
