"""Every page, as every kind of visitor. A new page fails here until `RULES` covers it."""

import re
import uuid
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.test import Client
from django.urls import get_resolver
from django.utils import timezone

from studio.accounts.models import SignInAttempt
from tests.support.signin import browser_of
from tests.support.world import new_person

EVERYONE = {"anonymous", "agent", "person", "Approvers", "Auditors", "Connector editors"}
SIGNED_IN = EVERYONE - {"anonymous", "agent"}
READERS, EDITORS = {"Auditors", "Connector editors"}, {"Connector editors"}
# The first pattern that matches a route says who may get past its door. Each row is someone else's.
RULES = {
    r"|login/|logout/|invite/.*|admin/(login|logout)/": EVERYONE,
    r"healthz|readyz|connections/client.json": EVERYONE,
    r"inbox/(changes/|history/)?|runs/|connections/(callback/.*)?": SIGNED_IN,
    r"inbox/<.*": {"Approvers"},
    r"runs/<.*|files/<.*": READERS,
    r"playground/agent/.*|runs/calls/.*": EDITORS,
    r"playground/<.*|connections/.*<.*|admin/(auth|accounts)/.*": set(),
    r"admin/(password_change/.*|autocomplete/|jsi18n/)?": READERS,
    r"admin/.*/<path:object_id>/": READERS,  # Django's redirect to the change page.
    r"admin/(egress/\w+|connectors/policyrule)/(<.*/(change|history)/)?": {"Auditors"},
    r"admin/(egress|connectors/policyrule)/.*": set(),
    r"admin/.*/(add|delete|keys|rollback|install|switch|role|test|guide)/.*": EDITORS,
    r"admin/(agents|calls|connectors)/.*": READERS,
}


def routes(patterns, prefix=""):
    for entry in patterns:
        if hasattr(entry, "url_patterns"):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        elif "(?P" not in str(entry.pattern):  # Django's list of an app's models, and its 404.
            yield prefix + str(entry.pattern)


def who_may_open(route):
    return next(who for pattern, who in RULES.items() if re.fullmatch(pattern, route))


def visitor(kind, world):
    if kind in ("anonymous", "agent"):
        return Client(
            headers={"Authorization": f"Bearer {world.api.secret}"} if kind == "agent" else {}
        )
    person = new_person(is_staff=kind in READERS)
    person.groups.set(Group.objects.filter(name=kind))
    return browser_of(person)


@pytest.mark.parametrize("kind", sorted(EVERYONE))
def test_no_page_opens_for_someone_it_is_not_for(world, kind):
    call, browser, connector = world.waiting_call(), visitor(kind, world), world.connector
    ids = {
        "approval_id": call["approval"]["id"],
        "run_id": call["run"],
        "call_id": call["id"],
        "agent_id": world.agent.pk,
        "connector_id": connector.pk,
        "version_id": connector.current_id,
        "draft_id": uuid.uuid4(),
        "connection_id": uuid.uuid4(),
    }
    objects = {"connectors/connector": connector.pk, "agents/agent": world.agent.pk}
    opened = []
    for route in routes(get_resolver().url_patterns):
        if kind in who_may_open(route) or (route.endswith("object_id>/") and kind in READERS):
            continue
        ids["object_id"] = next((pk for part, pk in objects.items() if part in route), 1)
        path = "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda found: str(ids.get(found[1], 1)), route)
        for response in (browser.get(path), browser.post(path, {"decision": "allow"})):
            # The admin sends people home from a row that is not there.
            turned_away = re.match(r"/(admin/)?login/|/admin/$", response.get("Location", ""))
            if not turned_away and response.status_code not in (403, 404, 405):
                opened.append((route, response.status_code))
    assert (opened, world.server.calls) == ([], [])


def test_an_auditor_reads_and_changes_nothing(world):
    browser, call = visitor("Auditors", world), world.waiting_call()
    agent = world.agent.get_absolute_url()
    for path in ("/admin/", world.page, agent, f"/runs/{call['run']}/", "/admin/calls/call/"):
        assert browser.get(path).status_code == 200
    for path in (world.page, agent, world.page.replace("change", "versions")):
        assert browser.post(path).status_code == 403


def test_guessing_a_password_is_throttled():
    person = new_person(password="the right phrase")

    def sign_in(password):
        return Client().post("/login/", {"username": person.username, "password": password})

    assert all("Please enter a correct" in sign_in("a guess").text for _ in range(10))
    assert "Too many attempts" in sign_in("the right phrase").text
    SignInAttempt.objects.update(made_at=timezone.now() - timedelta(minutes=16))
    assert sign_in("the right phrase").status_code == 302
