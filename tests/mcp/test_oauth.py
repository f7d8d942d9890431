import base64
import hashlib
import time
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from aiohttp import web
from django.conf import settings
from django.test import Client
from django.utils import timezone

from studio.accounts import identities
from studio.agents import callers
from studio.agents.models import Key
from studio.oauth.models import Consent
from studio.refusal import Refusal
from tests.support.mcp import Mcp
from tests.support.receiver import Receiver
from tests.support.signin import browser_of
from tests.support.world import Api, World, as_person, error_of, new_group, new_person

VERIFIER = "v" * 50
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).decode()[:-1]
BACK = "http://127.0.0.1:7/back"


def post(name, **options):
    return httpx.post(f"{settings.STUDIO_URL}/oauth/{name}", verify=False, **options)


class Desktop:
    def __init__(self, world, client_id=None, **registration):
        self.world, self.person = world, new_person()
        world.deploy(user_groups=[(group := new_group(self.person)).name])
        self.group, self.browser, self.who = (
            group,
            browser_of(self.person),
            {"client_id": client_id},
        )
        if not client_id:
            made = post("register", json={"redirect_uris": [BACK], **registration}).json()
            self.who = {key: made[key] for key in ("client_id", "client_secret") if key in made}

    def authorize(self, **changes):
        query = {"client_id": self.who["client_id"], "redirect_uri": BACK, "state": "s"}
        query |= {"response_type": "code", "code_challenge": CHALLENGE, **changes}
        return httpx.get(f"{settings.STUDIO_URL}/oauth/authorize", params=query, verify=False)

    def consent(self, **choice):
        page = self.authorize().headers["Location"].removeprefix(settings.STUDIO_URL)
        answer = self.browser.post(page, choice or {"agent": self.world.agent.pk})
        return parse_qs(urlsplit(answer.get("Location", "")).query)

    def redeem(self, code, **changes):
        asked = {"grant_type": "authorization_code", "code": code, "redirect_uri": BACK}
        return post("token", data=asked | self.who | {"code_verifier": VERIFIER} | changes).json()

    def sign_in(self):
        return self.redeem(self.consent()["code"][0])

    def refresh(self, tokens):
        asked = {"grant_type": "refresh_token", "refresh_token": tokens["refresh_token"]}
        return post("token", data=asked | self.who).json()


def status(tokens):
    return Mcp(Api(tokens["access_token"])).post("tools/list").status_code


def test_a_token_acts_as_a_key_for_its_person_and_can_never_decide(world):
    desktop = Desktop(world)
    api = Api(desktop.sign_in()["access_token"])
    assert Mcp(api).call(world.name("read"))["content"][0]["text"] == "read ran"
    call = api.call(world.name("write")).json()
    assert (
        error_of(api.decide(call, "allow"))
        == error_of(api.get("approvals"))
        == (403, "wrong_credential")
    )
    assert call["approval"]["id"] in desktop.browser.get("/inbox/").text


def test_a_code_works_once_for_its_own_client_and_verifier(world):
    desktop = Desktop(world, token_endpoint_auth_method="none")
    [code] = desktop.consent()["code"]
    assert desktop.redeem(code, code_verifier="w" * 50)["error"] == "invalid_grant"
    assert Desktop(World(world.server)).redeem(code)["error"] == "invalid_grant"
    assert status(tokens := desktop.redeem(code)) == 200
    assert desktop.redeem(code)["error"] == "invalid_grant"
    assert status(tokens) == 401


def test_a_refresh_token_works_once_and_an_access_token_for_an_hour(world, monkeypatch):
    desktop = Desktop(world)
    second = desktop.refresh(first := desktop.sign_in())
    assert (status(second), desktop.refresh(first)["error"]) == (200, "invalid_grant")
    other = Key.objects.filter(by_sign_in=False).latest("pk").pk
    assert (
        status({"access_token": f"cso_{other}.{second['access_token'].partition('.')[2]}"}) == 401
    )
    later = time.time() + 3601
    monkeypatch.setattr(time, "time", lambda: later)
    with pytest.raises(Refusal, match="expired"):
        callers.identify(second["access_token"])


@pytest.mark.parametrize(
    "how", ["left the group", "disconnected", "new password", "stolen", "revoked by the client"]
)
def test_what_ends_a_sign_in_at_once(world, how):
    desktop = Desktop(world)
    tokens = desktop.sign_in()
    assert status(tokens) == 200
    if how == "left the group":
        desktop.group.user_set.clear()
    elif how == "disconnected":
        desktop.browser.post(
            f"/account/clients/{Key.objects.get(person=desktop.person).pk}/disconnect/"
        )
    elif how == "new password":
        desktop.person.set_password("another phrase")
        desktop.person.save()
    elif how == "stolen":
        spent, tokens = tokens, desktop.refresh(tokens)
        Consent.objects.filter(person=desktop.person).update(
            renewed_at=timezone.now() - timedelta(hours=1)
        )
        desktop.refresh(spent)
    else:
        post("revoke", data={"token": tokens["access_token"], **desktop.who})
    assert (status(tokens), desktop.refresh(tokens)["error"]) == (401, "invalid_grant")


def test_a_person_picks_only_an_agent_that_they_may_use(world):
    desktop = Desktop(world)
    assert desktop.consent(agent=World(world.server).agent.pk) == {}
    assert desktop.consent(refuse="") == {"error": ["access_denied"], "state": ["s"]}


def test_a_code_goes_only_where_the_client_registered(world):
    desktop = Desktop(world)
    assert desktop.authorize(redirect_uri="https://elsewhere.test/").status_code == 400
    assert desktop.authorize(redirect_uri="http://127.0.0.1:9/back").status_code == 302
    assert (
        "invalid_target" in desktop.authorize(resource="https://other.test/mcp").headers["Location"]
    )
    uris = ["javascript:alert(1)", "http://example.com/", "cursor://app/back", "https://a.test/"]
    statuses = [post("register", json={"redirect_uris": [uri]}).status_code for uri in uris]
    assert statuses == [400, 400, 201, 201]


def test_the_password_page_does_what_it_says(world):
    desktop = Desktop(world)
    desktop.person.set_password("the old phrase")
    desktop.person.save()
    desktop.browser.force_login(desktop.person)
    tokens, api = desktop.sign_in(), as_person(desktop.person)
    said = desktop.browser.get("/account/password/").text
    assert "disconnects your MCP clients. Your API tokens keep working" in said
    new = dict.fromkeys(("new_password1", "new_password2"), "a better phrase")
    desktop.browser.post("/account/password/", new | {"old_password": "the old phrase"})
    assert desktop.refresh(tokens)["error"] == "invalid_grant"
    assert api.get("approvals").status_code == 200


def test_an_error_is_not_sent_to_a_site_that_anyone_registered(world):
    desktop = Desktop(world, redirect_uris=["https://elsewhere.test/"])
    refused = desktop.authorize(redirect_uri="https://elsewhere.test/", response_type="token")
    assert (refused.status_code, refused.json()["error"]) == (400, "unsupported_response_type")


def test_someone_from_the_provider_must_go_through_it_again(world):
    desktop = Desktop(world)
    desktop.person.set_password("the right phrase")
    desktop.person.save()
    desktop.browser.force_login(desktop.person)
    identities.person_for({"sub": desktop.person.username}, link_to=desktop.person)
    typed = {"username": desktop.person.username, "password": "the right phrase"}
    assert "uses single sign-on" in Client().post("/login/", typed).text
    tokens = desktop.refresh(desktop.sign_in())
    desktop.person.identities.update(seen_at=timezone.now() - timedelta(days=8))
    assert desktop.refresh(tokens)["error"] == "invalid_grant"


def test_a_client_can_be_known_by_a_document_at_its_id(world, host):
    site = host.add(Receiver)
    about = {"client_id": site.url, "client_name": "Desk", "redirect_uris": [BACK]}
    site.answer = lambda _: web.json_response(about)
    desktop = Desktop(world, site.url)
    assert status(desktop.refresh(desktop.sign_in())) == 200
    about["client_id"] = "https://someone-else.test/client.json"
    assert desktop.authorize().status_code == 400
