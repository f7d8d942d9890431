"""Microsoft sign-in at oidc-provider dressed as Entra ID by tests/outside/entra.js."""

import httpx
import jwt
import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.browser.own_studio import accept_invitation, as_administrator, own_studio
from tests.browser.test_aws_iam import expect_test_to_say
from tests.browser.test_connections import fill_in_a_connector
from tests.browser.test_studio import accept_the_guide
from tests.conftest import OUTSIDE
from tests.connectors.test_transport import outcome
from tests.support.ports import EXEMPT
from tests.support.processes import Process
from tests.support.upstream import Server

pytestmark = pytest.mark.once
AUTHORITY = f"http://127.0.0.1:{EXEMPT['oidc']}"
TENANT, CLIENT_ID, API_ID = (f"0000000{n}-aaaa-bbbb-cccc-000000000000" for n in range(3))
SECRET = "canary~Q8+x/y=z&.secret"


class Api:
    """An MCP server that takes only v2.0 tokens with its own audience and scope."""

    def __init__(self, url):
        self.url, self.inner, self.seen, self.revoked = url, Server(url), [], set()
        keys = httpx.get(f"{AUTHORITY}/{TENANT}/discovery/v2.0/keys").json()
        self.keys = jwt.PyJWKSet.from_dict(keys)

    async def handle(self, request):
        token = request.headers["Authorization"].removeprefix("Bearer ")
        key = self.keys[jwt.get_unverified_header(token)["kid"]]
        claims = jwt.decode(token, key, audience=API_ID, issuer=f"{AUTHORITY}/{TENANT}/v2.0")
        if token in self.revoked or (claims["azp"], claims["scp"]) != (CLIENT_ID, "access_as_user"):
            return web.Response(status=401)
        if b"tools/call" in await request.read():
            self.seen.append((claims["sub"], token))
        return await self.inner.handle(request)

    def refuse_the_last_token(self):
        self.revoked.add(self.seen[-1][1])


@pytest.fixture
def ours(tmp_path):
    with own_studio(tmp_path, STUDIO_MICROSOFT_AUTHORITY=AUTHORITY) as studio:
        yield studio


@pytest.fixture
def api(node, ours, host):
    app = {"TENANT": TENANT, "CLIENT_ID": CLIENT_ID, "CLIENT_SECRET": SECRET, "API_ID": API_ID}
    app["REDIRECT_URI"] = f"{ours.url}/connections/callback/"
    with Process(OUTSIDE / "entra.js", program=node, PORT=EXEMPT["oidc"], **app) as entra:
        entra.wait_for("listening")
        yield host.add(Api)


def sign_in(page, name):
    page.get_by_placeholder("Enter any login").fill(name)
    page.get_by_placeholder("and password").fill("any")
    page.get_by_role("button", name="Sign-in").click()
    page.get_by_role("button", name="Continue").click()


def connect_for_the_test(page):
    expect_test_to_say(page, f"People sign in at {AUTHORITY}/{TENANT}/v2.0")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Connect your account").click()
    opened.value.get_by_role("button", name="Connect").click()
    return opened.value


def test_staff_set_it_up_and_each_person_calls_with_their_own_token(visit, look, ours, api):
    page = as_administrator(visit, ours)
    page.goto(f"{ours.url}/admin/connectors/connector/add/")
    slug = fill_in_a_connector(page, api.url, "microsoft")
    fields = page.locator("[data-method=microsoft]")
    expect(fields.locator("pre")).to_have_text(f"{ours.url}/connections/callback/")
    fields.get_by_label("Directory (tenant) ID").fill(TENANT)
    fields.get_by_label("Application (client) ID").fill(CLIENT_ID)
    fields.get_by_label("Client secret").fill("the secret's ID, and not its value")
    fields.get_by_label("Scope").fill(f"api://{API_ID}/access_as_user")
    sign_in(tab := connect_for_the_test(page), "first")
    expect(tab.get_by_text("refused Studio's client (invalid_client)")).to_be_visible()
    look(page, "setup-microsoft")

    fields.get_by_label("Client secret").fill(SECRET)
    tab = connect_for_the_test(page)  # The provider remembers the person and their consent.
    expect(tab.get_by_text("Your account is connected")).to_be_visible()
    expect_test_to_say(page, "Found 2 tools")
    accept_the_guide(page)
    page.get_by_role("button", name="Create connector (v1)").click()
    expect(page.get_by_text(f"Created {slug}")).to_be_visible()

    ours.apply(people=[{"username": "member"}], agents=[{"slug": "desk", "connectors": [slug]}])
    keys = {name: ours.apis("key", "desk", "--person", name)[0] for name in ("admin", "member")}

    def call(name):
        return outcome(keys[name].call(f"{slug}__read"))

    theirs = accept_invitation(visit, ours.run("invite", "member"))
    theirs.goto(f"{ours.url}/connections/")
    theirs.get_by_role("button", name="Connect").click()
    theirs.get_by_role("link", name="Cancel").click()
    expect(theirs.get_by_text("Signing in did not finish (access_denied)")).to_be_visible()
    assert call("member") == ("refused", "not_connected")
    theirs.get_by_role("button", name="Connect").click()
    sign_in(theirs, "second")
    expect(theirs.locator(".badge", has_text="Connected")).to_have_text("Connected")
    assert [call("admin"), call("member")] == [("succeeded", None)] * 2

    for _ in range(2):  # The second renewal needs the refresh token that the first one brought.
        api.refuse_the_last_token()
        assert call("member") == ("succeeded", None)
    assert [who for who, _ in api.seen] == ["first", "second", "second", "second"]

    httpx.post(f"{AUTHORITY}/require-sign-in?account=second")
    api.refuse_the_last_token()
    assert call("member") == ("failed", "not_connected")
    theirs.reload()
    expect(theirs.get_by_text("Connect again")).to_be_visible()
    look(theirs, "connect-again")
    theirs.get_by_role("button", name="Connect", exact=True).click()
    expect(theirs.get_by_text("Your account is connected")).to_be_visible()
    assert [call("admin"), call("member")] == [("succeeded", None)] * 2
