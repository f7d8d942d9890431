import json
import re

import httpx
import jwt
import pytest
from aiohttp import web
from django.conf import settings
from playwright.sync_api import expect

from connectors.connections import actions
from connectors.models import Connector
from connectors.signin import aws_iam
from tests.browser.test_studio import accept_the_guide
from tests.conftest import OUTSIDE
from tests.connectors.test_transport import outcome
from tests.support.ports import EXEMPT, eventually
from tests.support.processes import Process
from tests.support.signin import Case, Gatekeeper
from tests.support.world import World, new_person, unique

pytestmark = pytest.mark.once
ISSUER = f"http://127.0.0.1:{EXEMPT['oidc']}"


class ThirdParty:
    """What a `Gatekeeper` needs in order to trust the provider from npm."""

    def __init__(self):
        self.provider, self.keys = self, jwt.PyJWKSet.from_dict(httpx.get(f"{ISSUER}/jwks").json())

    def describe(self, resource):
        return web.json_response(
            {"resource": resource, "authorization_servers": [ISSUER], "scopes_supported": ["crm"]}
        )

    def identify(self, request, _):
        if token := request.headers.get("Authorization", "")[7:]:
            key = self.keys[jwt.get_unverified_header(token)["kid"]]
            return jwt.decode(token, key, audience=[str(request.url), "urn:crm"])["sub"]
        return None


@pytest.fixture
def guarded(node, host, studio):
    with Process(
        OUTSIDE / "provider.js", program=node, PORT=EXEMPT["oidc"], STUDIO_URL=settings.STUDIO_URL
    ).wait_for("listening"):
        yield host.add(Gatekeeper, kind_of_server="mcp", case=ThirdParty())


def sign_in_at_provider(page, name):
    page.get_by_placeholder("Enter any login").fill(name)
    page.get_by_placeholder("and password").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("Your account is connected")).to_be_visible()


def fill_in_a_connector(page, url, method):
    page.get_by_label("Name", exact=True).fill(slug := unique("crm"))
    page.get_by_label("Description").fill("Our customers.")
    page.get_by_label("Guide").fill("Read first.")
    page.get_by_label("URL", exact=True).fill(url)
    page.get_by_label("Sign-in").select_option(method)
    return slug


@pytest.mark.parametrize("registered", [False, True])
def test_two_people_connect_by_oauth_and_the_server_sees_each_ones_token(
    visit, look, staff, guarded, registered
):
    page = visit("/admin/connectors/connector/add/", staff)
    slug = fill_in_a_connector(page, guarded.url, "oauth")
    if registered:
        fields = page.locator("[data-method=oauth]")
        fields.get_by_role("checkbox").check()
        fields.get_by_label("Client ID").fill("registered")
        fields.get_by_label("Client secret").fill("the-apps-secret")
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text(f"People sign in at {ISSUER}")).to_be_visible()
    look(page, "setup-oauth")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Connect your account").click()
    look(opened.value, "connect-for-test")
    opened.value.get_by_role("button", name="Connect").click()
    sign_in_at_provider(opened.value, "first")
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text("Found 2 tools")).to_be_visible()
    accept_the_guide(page)
    page.get_by_role("button", name="Create connector (v1)").click()
    expect(page.get_by_text(f"Created {slug}")).to_be_visible()

    world, second = World(guarded, signin={"method": "none"}), new_person()
    world.deploy(connectors=[slug])
    keys = [world.new_key(person=person) for person in (staff, second)]
    link = re.search(
        r"http\S+/connections/", keys[1].call(f"{slug}__read").json()["error"]["message"]
    )[0]
    theirs = visit(link, second)
    card = theirs.locator(".panel", has_text=slug)
    card.get_by_role("button", name="Connect").click()
    sign_in_at_provider(theirs, "second")
    expect(card).to_contain_text("Connected")
    assert [outcome(key.call(f"{slug}__read")) for key in keys * 2] == [("succeeded", None)] * 4
    assert guarded.seen == ["first", "second"] * 2

    refuse_once = iter([web.Response(status=401)])
    guarded.fault = lambda _: setattr(guarded, "fault", None) or next(refuse_once)
    assert outcome(keys[1].call(f"{slug}__read")) == ("succeeded", None)  # After a real refresh.
    card.get_by_role("button", name="Disconnect").click()
    expect(card).to_contain_text("Not connected")
    assert outcome(keys[1].call(f"{slug}__read")) == ("refused", "not_connected")


def test_client_credentials_from_the_page_with_the_same_provider(visit, look, staff, guarded):
    page = visit("/admin/connectors/connector/add/", staff)
    fill_in_a_connector(page, guarded.url, "client_credentials")
    expect(page.get_by_text("Still needed: Token URL, Client ID, Client secret.")).to_be_visible()
    page.get_by_label("Token URL").fill(f"{ISSUER}/token")
    page.get_by_label("Client authentication").select_option("basic")
    page.locator("#client_credentials_client_id").fill("studio")
    for secret, says in (("wrong", "(invalid_client)"), ("the-client-secret", "Found 2 tools")):
        page.locator("#client_credentials_client_secret").fill(secret)
        page.get_by_role("button", name="Test connection").click()
        expect(page.get_by_text(says)).to_be_visible()
    look(page, "setup-client")


def test_a_person_adds_their_own_key(visit, look, host):
    it = Case("personal_headers", host, name=unique("Notes"), description="Our customers.")
    it.people["my-own-key"] = "me"
    page = visit("/connections/", it.person)
    card = page.locator(".panel", has_text=it.world.connector.name)
    for key, says in (("a typo", "The server rejected your key."), ("my-own-key", "Connected")):
        card.locator("[name=value]").fill(key)
        look(page, f"connections-{key.replace(' ', '-')}")
        card.get_by_role("button", name="Save my key").click()
        expect(card).to_contain_text(says)
    eventually(it.api.tools)
    assert (outcome(it.call()), it.server.seen) == (("succeeded", None), ["me"])
    assert "my-own-key" not in page.content()

    card.get_by_text("Replace my key").click()
    card.locator("[name=value]").fill("a typo")
    card.get_by_role("button", name="Save my key").click()
    expect(card).to_contain_text("rejected your new key")
    look(page, "connections-replaced")
    card.get_by_role("button", name="Disconnect").dblclick()
    expect(card).to_contain_text("Not connected")


def test_saving_one_key_leaves_another_that_is_being_typed(visit, host):
    it, other = (Case("personal_headers", host, name=unique("Notes")) for _ in range(2))
    it.people["my-own-key"] = "me"
    actions.save_keys(it.world.connector.latest, {"k": "my-own-key"}, by=it.person)
    page = visit("/connections/", it.person)
    card, next_card = (page.locator(".panel", has_text=c.world.connector.name) for c in (it, other))
    card.get_by_role("button", name="Disconnect").click()
    expect(page.get_by_text("Agents can no longer use it")).to_be_visible()
    next_card.locator("[name=value]").fill("not saved yet")
    card.locator("[name=value]").fill("my-own-key")
    card.get_by_role("button", name="Save my key").click()
    expect(card).to_contain_text("Connected")
    expect(next_card.locator("[name=value]")).to_have_value("not saved yet")
    expect(page.get_by_text("Agents can no longer use it")).to_have_count(0)


def test_role_setup_shows_the_external_id_that_the_connector_keeps(visit, look, staff, server, aws):
    page = visit("/admin/connectors/connector/add/", staff)
    slug = fill_in_a_connector(page, server.url, "aws_iam")
    page.get_by_label("Region").fill("eu-west-1")
    page.get_by_role("button", name="Role setup").click()
    expect(page.get_by_text("Example resource policy")).to_be_visible()
    page.get_by_label("Role to assume").fill("arn:aws:iam::123456789012:role/crm")
    page.get_by_role("button", name="Role setup").click()
    expect(page.get_by_text("Trust policy")).to_be_visible()
    external_id = page.locator("#role-setup pre").first.inner_text()
    look(page, "setup-aws")
    page.get_by_role("button", name="Create connector (v1)").click()
    expect(page.get_by_text(f"Created {slug}")).to_be_visible()
    expect(page.locator("#role-setup pre").first).to_have_text(external_id)
    assert external_id == aws_iam.external_id(Connector.objects.get(slug=slug).pk)


def test_publish_download_install_and_add_a_credential(visit, look, staff, host):
    it = Case("query", host, name=(name := unique("Billing")))
    it.call()
    page = visit(it.world.page, staff)
    expect(page.locator(".activity")).to_contain_text("Succeeded")
    page.get_by_role("link", name="Versions").click()
    page.get_by_role("button", name="Publish v1").click()
    page.get_by_role("searchbox", name="Search").fill(name)
    page.get_by_role("button", name="Search").click()
    look(page, "library")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert json.loads(download.value.path().read_text())["connector"]["name"] == name
    page.get_by_role("link", name="Import it").click()
    page.get_by_label("File").set_input_files(download.value.path())
    page.get_by_role("button", name="Import").click()
    page.locator("#imported a").click()
    expect(page.get_by_text("Needs a credential.", exact=True)).to_be_visible()
    look(page, "needs-credential")
    page.get_by_role("link", name="Add credential").click()
    page.locator("[name=query_value]").fill(it.key)
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text("Found 2 tools")).to_be_visible()
    page.get_by_role("button", name="Save tool settings").click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    expect(page.get_by_text("Needs a credential.", exact=True)).to_have_count(0)


def test_administrators_approve_ranges_and_trust_authorities(visit, look):
    page = visit("/admin/egress/internalrange/add/", new_person(is_staff=True, is_superuser=True))
    page.get_by_role("textbox", name="Network").fill("10.20.0.1/16")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Enter a range by its first address")).to_be_visible()
    look(page, "range")
    page.goto("/admin/egress/certificateauthority/add/")
    page.get_by_role("textbox", name="Name").fill("Ours")
    page.get_by_role("textbox", name="Certificate").fill("not one")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.get_by_text("Paste a certificate in PEM form")).to_be_visible()
    page.goto("/admin/connectors/policyrule/add/")
    look(page, "policy")


def test_testing_with_a_wrong_key_leaves_the_working_one(visit, host, staff):
    it = Case("personal_headers", host, description="Ours.", guide="Read.")
    it.people["my-own-key"] = "me"
    actions.save_keys(it.world.connector.latest, {"k": "my-own-key"}, by=staff)
    eventually(it.api.tools)
    page = visit(it.world.page, staff)
    page.locator("[name=headers_value]").fill("a typo")
    page.get_by_role("button", name="Test connection").click()
    expect(page.get_by_text("The server rejected the credentials")).to_be_visible()
    assert outcome(it.call(it.world.new_key(person=staff))) == ("succeeded", None)
