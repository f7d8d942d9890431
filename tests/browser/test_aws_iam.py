"""AWS IAM from the set-up page, with moto checking every signature and policy.

Only the gateway's HTTP front and the MCP server behind it are ours. Studio runs as an IAM user,
because moto does not match an assumed role with the role that a trust policy names.
"""

import json

import boto3
import pytest
from aiohttp import web
from playwright.sync_api import expect

from tests.browser.own_studio import as_administrator, own_studio
from tests.browser.test_connections import fill_in_a_connector
from tests.browser.test_studio import accept_the_guide
from tests.connectors.test_transport import outcome
from tests.support.ports import free_port
from tests.support.upstream import Server

pytestmark = pytest.mark.once
ACCOUNT, REGION = "123456789012", "eu-north-1"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/crm"
GATEWAY = f"arn:aws:bedrock-agentcore:{REGION}:{ACCOUNT}:gateway/crm"


class Gateway:
    """Lets in whom moto lets invoke it, and keeps the credential scope of each tool call."""

    def __init__(self, url):
        self.url, self.inner, self.scopes = url, Server(url), []

    async def handle(self, request):
        from moto.iam.access_control import IAMRequest
        from werkzeug.exceptions import HTTPException

        body = await request.read()
        headers = {name.title(): value for name, value in request.headers.items()}  # As in WSGI.
        try:
            asked = IAMRequest(
                ACCOUNT, request.method, request.raw_path, {}, body, headers, "InvokeGateway"
            )
            asked.check_signature()
            asked.check_action_permitted(GATEWAY)
        except HTTPException:
            return web.Response(status=403)
        if b"tools/call" in body:
            self.scopes.append(headers["Authorization"].split("/")[2:4])
        return await self.inner.handle(request)


class Account:
    """What an AWS administrator does, in moto."""

    def __init__(self, url):
        self.url, self._iam = url, boto3.client("iam", endpoint_url=url)
        self.do("create_user", UserName="studio")
        self.key = self.do("create_access_key", UserName="studio")["AccessKey"]

    def do(self, action, **values):
        from moto.core.authorization import disable_iam_authentication

        with disable_iam_authentication():
            return getattr(self._iam, action)(**values)


@pytest.fixture
def account():
    from moto.core.authorization import enable_iam_authentication
    from moto.server import ThreadedMotoServer

    (moto := ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)).start()
    try:
        with enable_iam_authentication():
            yield Account(f"http://127.0.0.1:{port}")
    finally:
        moto.stop()


@pytest.fixture
def ours(account, tmp_path):
    with own_studio(
        tmp_path,
        AWS_ENDPOINT_URL=account.url,
        AWS_ACCESS_KEY_ID=account.key["AccessKeyId"],
        AWS_SECRET_ACCESS_KEY=account.key["SecretAccessKey"],
    ) as studio:
        yield studio


def shown(page, label):
    heading = page.locator("#role-setup").get_by_role("heading", name=label, exact=True)
    return heading.locator("+ * pre").inner_text()


def expect_test_to_say(page, said):
    page.locator("#test").evaluate("(last) => last.replaceChildren()")  # It may say the same.
    page.get_by_role("button", name="Test connection").click()
    expect(page.locator("#test")).to_contain_text(said)


def test_the_policies_from_role_setup_let_a_connector_in(visit, look, ours, account, host):
    gateway, page = host.add(Gateway), as_administrator(visit, ours)
    page.goto(f"{ours.url}/admin/connectors/connector/add/")
    slug = fill_in_a_connector(page, gateway.url, "aws_iam")
    page.get_by_label("Region").fill(REGION)
    expect_test_to_say(page, "HTTP 403")  # Studio's own identity may do nothing.

    page.get_by_label("Role to assume").fill(ROLE)
    page.get_by_role("button", name="Role setup").click()
    external_id, trust = shown(page, "External ID"), shown(page, "Trust policy")
    look(page, "role-setup")
    account.do("create_role", RoleName="crm", AssumeRolePolicyDocument=trust)
    expect_test_to_say(page, f"could not assume {ROLE} (AccessDenied)")
    own_policy = shown(page, "Policy for Studio's role")
    account.do("put_user_policy", UserName="studio", PolicyName="crm", PolicyDocument=own_policy)

    anothers = trust.replace(external_id, "that-of-another-connector")
    account.do("update_assume_role_policy", RoleName="crm", PolicyDocument=anothers)
    expect_test_to_say(page, f"could not assume {ROLE} (AccessDenied)")
    account.do("update_assume_role_policy", RoleName="crm", PolicyDocument=trust)
    expect_test_to_say(page, "HTTP 403")  # The role has no permission yet.
    look(page, "role-refused")

    permission = json.loads(shown(page, "Example permission policy"))
    permission["Statement"][0]["Resource"] = GATEWAY
    granted = {"RoleName": "crm", "PolicyName": "invoke"}
    account.do("put_role_policy", **granted, PolicyDocument=json.dumps(permission))
    expect_test_to_say(page, "Found 2 tools")
    accept_the_guide(page)
    page.get_by_role("button", name="Create connector (v1)").click()
    expect(page.get_by_text(f"Created {slug}")).to_be_visible()
    assert shown(page, "Trust policy") == trust

    ours.apply(agents=[{"slug": "desk", "connectors": [slug]}])
    [api] = ours.apis("key", "desk")
    assert outcome(api.call(f"{slug}__read", {"name": "Åke"})) == ("succeeded", None)
    assert gateway.scopes == [[REGION, "bedrock-agentcore"]]
    account.do("delete_role_policy", **granted)
    assert outcome(api.call(f"{slug}__read")) == ("failed", "access_refused")
