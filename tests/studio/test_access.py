"""Every URL, as every kind of visitor. A new one fails here until `RULES` covers it."""

import re
from datetime import timedelta

import pytest
from django.contrib.auth.models import Group
from django.test import Client
from django.urls import get_resolver
from django.utils import timezone

from connectors.models import Connection, Draft
from studio.accounts.actions import invitation_link
from studio.accounts.models import PersonalToken, SignInAttempt
from studio.agents.models import Key
from studio.calls.models import Run
from tests.support.signin import browser_of
from tests.support.upstream import text
from tests.support.world import Api, as_person, error_of, new_person, unique

EVERYONE = {"anonymous", "agent", "token", "person", "Approvers", "Auditors", "Connector editors"}
SIGNED_IN = EVERYONE - {"anonymous", "agent", "token"}
READERS, EDITORS = {"Auditors", "Connector editors"}, {"Connector editors"}
SET_UP = r"admin/(agents/(agent|plan)|connectors/(connector|libraryentry)|approvals/rule)"
RECORDS = r"admin/(calls/(call|run)|approvals/grant)"
NETWORK = (
    r"admin/(egress/(internalrange|certificateauthority)|connectors/policyrule"
    r"|approvals/channel|audit/entry)"
)
PEOPLE = r"admin/(auth/group|accounts/(person|personaltoken|organisation))"
READING, WRITING = r"/(ID/(change/|history/)?)?", r"/(add|ID/delete)/"
# Who may get past each door. ID stands for any part that varies, and each row is someone else's.
RULES = {
    r"|login/|logout/|invite/ID/ID/|admin/(login|logout|password_change)/": EVERYONE,
    r"login/sso/(callback/)?": EVERYONE,
    r".well-known/oauth-(authorization-server|protected-resource(/mcp)?)": EVERYONE,
    r"account/((second-factor(/remove|/codes)?|password)/)?": SIGNED_IN,
    r"login/code/|oauth/consent/|inbox/(decide|grants)/": SIGNED_IN,
    r"account/clients/ID/disconnect/|api/v1/grants/ID/revoke": set(),
    r"healthz|readyz|connections/client.json|docs/mcp|api/v1/schema": EVERYONE,
    r"mcp|api/v1/(tools|calls|runs)": {"agent"},
    r"api/v1/(calls/ID(/cancel|/file)?|runs/ID(/trace|/files)?)": set(),
    r"api/v1/(approvals(/allowed)?|grants)": {"token"},
    r"api/v1/staff/.*": set(),  # For staff's own tokens; see test_staff_api.
    r"api/v1/approvals/ID(/allow|/deny|/take-back)?": set(),
    r"inbox/(changes/|history/)?|runs/|connections/(callback/(ID/)?)?": SIGNED_IN,
    r"inbox/ID/((decide|take-back)/)?|inbox/grants/ID/revoke/": {"Approvers"},
    r"runs/ID/|files/ID/|runs/calls/ID/images/ID/": READERS,
    r"playground/agent/ID/|runs/calls/ID/explain/": EDITORS,
    r"playground/ID/((changes|say|stop|tool|call)/)?": set(),
    r"connections/(connect/ID|test/ID|ID/disconnect)/": set(),
    r"admin/(password_change/done/|autocomplete/|jsi18n/|r/ID/ID/)?": READERS,
    rf"({PEOPLE}|{NETWORK})/ID/": READERS,  # Django's redirect to the change page.
    rf"{PEOPLE}({READING}|{WRITING}|/ID/password/)|({NETWORK}|{RECORDS}){WRITING}": set(),
    rf"{NETWORK}({READING}|/export/ID/)": {"Auditors"},
    rf"({SET_UP}|{RECORDS}){READING}|{RECORDS}/recent/ID/": READERS,
    rf"{SET_UP}/(ID/(versions|download|state)|tools/ID)/": READERS,
    rf"{SET_UP}({WRITING}|/install/|/import/|/try/|/ID/(keys|rollback|switch)/)": EDITORS,
    rf"{SET_UP}/(ID/)?(role|test)/": EDITORS,
    rf"{SET_UP}/(ID/)?(test|guide)/ID/": set(),
}


def routes(patterns, prefix=""):
    for entry in patterns:
        if hasattr(entry, "url_patterns"):
            yield from routes(entry.url_patterns, prefix + str(entry.pattern))
        elif "(?P" not in str(entry.pattern):  # Django's list of an app's models, and its 404.
            yield prefix + str(entry.pattern)


def who_may_open(route):
    plain = re.sub(r"<.*?>", "ID", route)
    known = [who for pattern, who in RULES.items() if re.fullmatch(pattern, plain)]
    assert known, f"Say in RULES who may open {route}"
    return known[0]


def visitor(kind, world):
    """Never one who has anything to do with the world's rows."""
    person = new_person(is_staff=kind in READERS)
    person.groups.set(Group.objects.filter(name=kind))
    if kind in SIGNED_IN:
        return browser_of(person)
    secrets = {"agent": world.new_key(person=person).secret, "token": as_person(person).secret}
    return Client(headers={"Authorization": f"Bearer {secrets[kind]}"} if kind in secrets else {})


def granted_call(world):
    """A call that left a file, and the id of the grant that it was allowed with."""
    world.deploy(grant_minutes=5)
    world.server.on["tools/call"] = lambda *_: text("long " * 10_000)
    call = world.waiting_call({"granted": True})
    world.decider.decide(call, "allow", grant=5)
    assert world.api.ended(call)["file"]
    world.server.requests.clear()
    [grant] = world.decider.get("grants").json()["results"]
    return call["id"], grant["id"]


def belongings(person, world):
    """The ids of a draft, an account, a signed-in client and a chat that are this person's."""
    about = {"connector_id": world.connector.pk}
    draft = Draft.objects.create(author=person, url=world.server.url, signin="oauth", **about)
    connection = Connection.objects.create(person=person, binding=unique("binding"), **about)
    (key := Key(agent=world.agent, person=person, by_sign_in=True)).issue()
    return {
        "draft_id": draft.pk,
        "connection_id": connection.pk,
        "key_id": key.pk,
        "chat_id": Run.objects.create(agent=world.agent, person=person, is_chat=True).pk,
    }


@pytest.mark.parametrize("kind", sorted(EVERYONE))
def test_the_api_opens_only_for_those_it_is_for(world, kind):
    call, browser = world.waiting_call(), visitor(kind, world)
    ids = {"calls": call["id"], "runs": call["run"], "approvals": call["approval"]["id"]}
    ids |= {"connectors": world.slug, "agents": world.agent_slug, "versions": 1, "keys": 1}
    call_with_file, ids["grants"] = granted_call(world)
    credentials = {
        "Authorization": browser.defaults.get("HTTP_AUTHORIZATION", ""),
        "Cookie": "; ".join(f"{c.key}={c.value}" for c in browser.cookies.values()),
    }
    for route in routes(get_resolver("studio.api_urls").url_patterns):
        ids["calls"] = call_with_file if route.endswith("/file") else call["id"]
        path = re.sub(
            r"(\w+)/<.*?>", lambda found: f"{found[1]}/{ids.get(found[1], call['id'])}", route
        )
        statuses = {
            world.api.http.request(
                method, f"{world.api.url}/{path}", headers=credentials, json={}
            ).status_code
            for method in ("GET", "POST")
        }
        assert bool(statuses - {401, 403, 404, 405}) == (kind in who_may_open(route)), route
    assert world.api.get(f"calls/{call['id']}").json()["status"] == "waiting"


@pytest.mark.parametrize("kind", sorted(EVERYONE))
def test_no_page_opens_for_someone_it_is_not_for(world, staff, kind):
    call, browser, connector = world.waiting_call(), visitor(kind, world), world.connector
    call_with_file, grant_id = granted_call(world)
    ids = {
        "approval_id": call["approval"]["id"],
        "run_id": call["run"],
        "call_id": call_with_file,
        "agent_id": world.agent.pk,
        "connector_id": connector.pk,
        "version_id": connector.current_id,
        "grant_id": grant_id,
        **belongings(staff, world),
    }
    objects = {"connectors/connector": connector.pk, "agents/agent": world.agent.pk}
    objects |= {"approvals/grant": grant_id, "calls/call": call["id"], "calls/run": call["run"]}
    opened = []
    for route in routes(get_resolver().url_patterns):
        if kind in who_may_open(route):
            continue
        ids["object_id"] = next((pk for part, pk in objects.items() if part in route), 1)
        ids["run_id"] = ids["chat_id"] if route.startswith("playground/") else call["run"]
        path = "/" + re.sub(r"<(?:\w+:)?(\w+)>", lambda found: str(ids.get(found[1], 1)), route)
        for response in (browser.get(path), browser.post(path, {"decision": "allow"})):
            # The admin sends people home from a row that is not there.
            turned_away = re.match(r"/(admin/)?login/|/admin/$", response.get("Location", ""))
            if not turned_away and response.status_code not in (403, 404, 405):
                opened.append((route, response.status_code))
    assert (opened, world.server.calls) == ([], [])


def test_what_is_closed_to_others_opens_for_the_person_it_belongs_to(world, staff):
    ids, browser = belongings(staff, world), browser_of(staff)
    for page in ("/connections/test/{draft_id}/", "/playground/{chat_id}/"):
        assert browser.get(page.format(**ids)).status_code == 200
    for page, answer in {
        "/admin/connectors/connector/test/{draft_id}/": (204, None),
        "/admin/connectors/connector/guide/{draft_id}/": (200, None),
        "/connections/{connection_id}/disconnect/": (302, "/connections/"),
        "/account/clients/{key_id}/disconnect/": (302, "/account/"),
    }.items():
        response = browser.post(page.format(**ids))
        assert (response.status_code, response.get("Location")) == answer


def test_a_token_stops_working_once_it_is_revoked_or_its_person_is_deactivated(world):
    revoked, deactivated = as_person(new_person()), world.decider
    PersonalToken.objects.get(digest=PersonalToken.digest_of(revoked.secret)).revoke()
    world.approver.is_active = False
    world.approver.save()
    for api in (revoked, deactivated, Api(f"{PersonalToken.PREFIX}unknown")):
        assert error_of(api.get("approvals")) == (401, "invalid_token")


def test_a_key_counts_only_as_a_bearer_token(world):
    for header in (f"Basic {world.api.secret}", f"Token {world.api.secret}", "Bearer"):
        answer = world.api.get("tools", headers={"Authorization": header})
        assert error_of(answer) == (401, "not_authenticated")


def test_an_auditor_reads_and_changes_nothing(world):
    browser, call = visitor("Auditors", world), world.waiting_call()
    agent = world.agent.get_absolute_url()
    for path in ("/admin/", world.page, agent, f"/runs/{call['run']}/", "/admin/calls/call/"):
        assert browser.get(path).status_code == 200
    for path in (world.page, agent, world.page.replace("change", "versions")):
        assert browser.post(path).status_code == 403


def test_guessing_a_password_is_throttled():
    person = new_person(password="the right phrase")

    def sign_in(password, browser=None, who=person):
        return (browser or Client()).post(
            "/login/", {"username": who.username, "password": password}
        )

    own, guessers = Client(), Client()
    sign_in("the right phrase", own)
    own.post("/logout/")
    sign_in("their own phrase", guessers, new_person(password="their own phrase"))
    assert all("Please enter a correct" in sign_in("a guess").text for _ in range(10))
    assert "Too many attempts" in sign_in("the right phrase").text
    assert "Too many attempts" in sign_in("the right phrase", guessers).text
    assert sign_in("the right phrase", own).status_code == 302
    SignInAttempt.objects.update(made_at=timezone.now() - timedelta(minutes=16))
    assert sign_in("the right phrase").status_code == 302


def test_anyone_can_change_their_own_password():
    person, here, elsewhere = new_person(password="the old phrase"), Client(), Client()
    here.force_login(person)
    elsewhere.force_login(person)
    new = dict.fromkeys(("new_password1", "new_password2"), "a better phrase")
    here.post("/account/password/", new | {"old_password": "the old phrase"})
    assert [each.get("/inbox/").status_code for each in (here, elsewhere)] == [200, 302]
    assert Client().login(username=person.username, password="a better phrase")


def test_a_browser_is_known_for_each_person_until_their_password_changes():
    invited, other, shared = new_person(), new_person(password="the other phrase"), Client()
    phrase = {"username": invited.username, "password": "a better phrase"}
    form = shared.get(invitation_link(invited)).url
    shared.post(form, dict.fromkeys(("new_password1", "new_password2"), phrase["password"]))
    shared.post("/login/", {"username": other.username, "password": "the other phrase"})
    for _ in range(10):
        Client().post("/login/", phrase | {"password": "a guess"})
    assert shared.post("/login/", phrase).status_code == 302

    invited.set_password(phrase["password"])
    invited.save()
    assert "Too many attempts" in shared.post("/login/", phrase).text


def test_guessing_the_old_password_is_throttled():
    (browser := Client()).force_login(new_person(password="the old phrase", is_staff=True))
    page = browser.get("/admin/password_change/").url
    answers = [browser.post(page, {"old_password": "a guess"}).text for _ in range(11)]
    assert ["Too many attempts" in answer for answer in answers] == [False] * 10 + [True]
