"""One contract for every sign-in method, and then what is particular to each."""

import json

import pytest
from aiohttp import web
from django.apps import apps
from django.conf import settings
from standardwebhooks import Webhook

from connectors import tasks
from connectors.connections import tasks as connection_tasks
from connectors.importing import entries, library
from connectors.models import Connection
from connectors.signin import METHODS, aws_iam, aws_setup
from connectors.webhooks import signing
from studio.calls.models import Call
from studio.config import exporting
from studio.config.document import Invalid
from tests.connectors.test_transport import hang_up, outcome
from tests.support.mcp import Mcp
from tests.support.ports import EXEMPT
from tests.support.signin import CASES, PERSONAL, Case, browser_of
from tests.support.upstream import text
from tests.support.world import apply, error_of, new_person

GATEWAY = "https://gw-1.gateway.bedrock-agentcore.eu-west-2.amazonaws.com/mcp"


@pytest.fixture
def case(studio, host, aws):
    return lambda name, **options: Case(name, host, aws, **options)


def staff_detail(response):
    call = Call.objects.get(pk=response.json()["id"])
    return call.error_detail or call.error_message


def test_every_method_is_under_the_contract(case):
    assert {case(name).signin()["method"] for name in CASES} == set(METHODS)


@pytest.mark.parametrize("kind", ["mcp", "sse", "webhook"])
@pytest.mark.parametrize("name", CASES)
def test_the_method_signs_in(case, name, kind):
    it = case(name, kind=kind).connect()
    assert [outcome(it.call()) for _ in range(2)] == [("succeeded", None)] * 2
    assert len(it.server.seen) == 2 and len(it.provider.requests) <= 1
    if name in PERSONAL:
        assert it.server.seen == [it.person.username] * 2
    # What it exports, with blanks for its secrets, means what is stored.
    described = entries.describe(it.world.connector.latest, lambda key: "")
    assert "canary" not in json.dumps(described)
    assert apply(connectors=[described]).changes == []


@pytest.mark.parametrize("name", ["query", "own_role"])
def test_a_get_webhook_is_signed_as_it_is_finally_sent(case, name):
    it = case(name, kind="webhook", method="GET")
    assert outcome(it.call()) == ("succeeded", None)
    request = it.server.inner.requests[0][0]
    Webhook(signing.secret().encode()).verify(
        request.rel_url.raw_query_string, dict(request.headers), json_parse=False
    )


@pytest.mark.parametrize("name", sorted(PERSONAL))
def test_each_person_has_their_own_account(case, name):
    it, other = case(name).connect(), new_person()
    theirs = it.world.new_key(person=other)
    for api in (theirs, it.world.api):
        refused = it.call(api)
        assert error_of(refused) == (403, "not_connected")
        assert f"{settings.STUDIO_URL}/connections/" in refused.text
    it.connect(other).connect(it.world.approver)
    it.call(theirs), it.call()
    assert it.world.decider.decide(write := theirs.call(it.world.name("write")).json(), "allow")
    assert theirs.ended(write)["status"] == "succeeded"
    assert it.server.seen == [other.username, it.person.username, other.username]

    row = Connection.objects.get(person=other)
    assert browser_of(it.person).post(f"/connections/{row.pk}/disconnect/").status_code == 404
    write = theirs.call(it.world.name("write")).json()
    browser_of(other).post(f"/connections/{row.pk}/disconnect/")
    it.world.decider.decide(write, "allow")
    assert theirs.ended(write)["error"]["code"] == error_of(it.call(theirs))[1] == "not_connected"
    assert outcome(it.call()) == ("succeeded", None)


@pytest.mark.parametrize("name", sorted(PERSONAL))
def test_no_personal_token_goes_to_a_new_address(case, name, server):
    it = case(name).connect()
    it.world.change(url=server.url)
    assert outcome(it.call()) == ("succeeded", None)  # Still on the old version.
    it.world.deploy()
    assert (error_of(it.call()), server.requests) == ((403, "not_connected"), [])
    it.world.connector.delete()
    assert not Connection.objects.filter(person=it.person).exists()


def test_a_waiting_call_does_not_change_accounts(case):
    it = case("personal_headers").connect()
    write = it.api.call(it.world.name("write")).json()
    it.world.change(signin={"method": "none"})
    it.world.decider.decide(write, "allow")
    assert it.api.ended(write)["error"]["code"] == "signin_changed"


@pytest.mark.parametrize("name", [name for name in CASES if name != "none"])
def test_no_secret_shows_anywhere_whatever_fails(case, studio, aws, name, monkeypatch, caplog):
    sent = []
    for task in (tasks.test_draft, connection_tasks.renew):
        monkeypatch.setattr(task, "delay", lambda *arguments: sent.append(arguments))
    it, hook = case(name, timeout=2).connect(), case(name, kind="webhook").connect()
    admin, seen = browser_of(new_person(is_staff=True, is_superuser=True)), []

    def echo(request):
        return f"{request.url} {request.query} {dict(request.headers)}"

    def id_of(_):
        return json.loads(each.server.body).get("id")

    faults = [
        lambda r, s=status: web.Response(status=s, text=echo(r))
        for status in (200, 302, 400, 401, 403, 404, 500)
    ]
    faults += [
        lambda r: hang_up(r, None),
        lambda r: web.json_response(
            {"jsonrpc": "2.0", "id": id_of(r), "error": {"code": 1, "message": echo(r)}}
        ),
        lambda r: web.json_response(
            {"jsonrpc": "2.0", "id": id_of(r), "result": text(echo(r) * 100)}
        ),
    ]
    for each in (it, hook):
        for each.server.fault in faults:
            seen += [each.call().text, str(each.world.change().warnings)]
            seen.append(Mcp(each.api).post("tools/call", {"name": each.world.name("read")}).text)
        each.server.fault = None
        each.provider.access.clear()
        for each.provider.fault in (
            lambda form: web.json_response(
                {"error": "invalid_client", "error_description": str(form)}, status=401
            ),
            lambda form: web.Response(status=500, text=str(form)),
        ):
            seen += [each.call().text, str(each.world.change().warnings)]
        calls = Call.objects.filter(agent=each.world.agent)
        version = each.world.connector.latest
        seen += [each.api.get(path).text for path in ("tools", f"runs/{calls[0].run_id}/trace")]
        seen += [each.api.get(f"calls/{call.pk}/file").text for call in calls.files()]
        seen.append(library.publish(version, by=None).document)
        pages = [
            each.world.page,
            each.world.page.replace("change", "versions"),
            f"/runs/{calls[0].run_id}/",
        ]
        for page in [admin.get(path) for path in pages] + [
            browser_of(each.person).get("/connections/")
        ]:
            assert page.status_code == 200
            seen.append(page.text)

    form = {"url": it.server.url, "transport": "http", "timeout": 5, "signin": "query"}
    seen.append(
        admin.post(
            "/admin/connectors/connector/test/",
            form | {"query_key": "k", "query_value": "canary-typed"},
        ).text
    )
    assert sent
    seen += [str(sent), exporting.export(), caplog.text, *(process.output for process in studio)]
    seen += [
        str(list(model.objects.values_list())) for model in apps.get_models() if model._meta.managed
    ]
    hidden = ["canary", *(value for pair in aws.keys.values() for value in pair if value)]
    assert [shown[:300] for shown in seen if any(secret in shown for secret in hidden)] == []


@pytest.mark.parametrize("client_auth", ["body", "basic"])
def test_client_credentials(case, client_auth):
    it = case("client_credentials")
    it.world.change(signin={"client_auth": client_auth, "audience": "crm-api"})
    assert outcome(it.call()) == ("succeeded", None)
    asked = it.provider.requests[-1]
    assert (asked["scope"], asked["audience"], "basic" in asked) == (
        "a b",
        "crm-api",
        client_auth == "basic",
    )
    assert "resource" not in asked

    it.provider.clients[it.provider.client_id] = "rotated-secret"
    it.provider.access.clear()
    rejected = it.call()
    assert (
        outcome(rejected) == ("failed", "client_rejected") and "(invalid_client)" in rejected.text
    )
    it.world.change(signin={"client_secret": "rotated-secret"})
    assert outcome(it.call()) == ("succeeded", None)


@pytest.mark.parametrize(
    ("status", "body"), [(200, "{}"), (200, '{"hello": 1}'), (404, "<html>"), (302, ""), (503, "")]
)
def test_a_token_endpoint_without_a_token(case, status, body):
    it = case("client_credentials", tools={"write": {"ask": False}})
    it.provider.access.clear()
    it.provider.fault = lambda _: web.Response(
        status=status, text=body, headers={"Location": "/elsewhere"}
    )
    failed = it.api.call(it.world.name("write"))
    assert outcome(failed) == ("failed", "no_token") and f"HTTP {status}" in failed.text


def test_a_token_url_is_held_to_the_same_rules_as_the_server(case):
    it = case("client_credentials")
    with pytest.raises(Invalid, match="must start with https"):
        it.world.change(signin={"token_url": "http://login.test/token"})
    with pytest.raises(Invalid, match="needs a URL that starts with https"):
        it.world.change(url="http://crm.test/mcp")
    elsewhere = {"token_url": f"https://localhost:{EXEMPT['mock']}/token"}
    with pytest.raises(Invalid, match="never sent to another host"):
        it.world.change(signin=elsewhere)
    it.world.change(signin=it.signin() | elsewhere)
    refused = it.call()
    assert outcome(refused) == ("failed", "address_refused") and "localhost" not in refused.text
    assert "localhost at " in staff_detail(refused) and "loopback" in staff_detail(refused)


def test_a_role_is_assumed_once_with_the_connectors_external_id(case, aws):
    it = case("assumed_role")
    it.call(), it.call(it.world.api)
    [asked] = [request for request in aws.requests if request.get("RoleArn") == it.role]
    assert asked["ExternalId"] == aws_iam.external_id(it.world.connector.pk)
    key, region, service = it.server.seen[0]
    assert (key.startswith("ASIA"), region, service) == (True, "eu-north-1", "execute-api")

    aws.untrusting.add(other := f"{it.role}-other")
    it.world.change(signin={"role_arn": other})
    refused = it.call()
    assert outcome(refused) == ("failed", "role_not_assumed") and "arn:" not in refused.text
    assert all(
        part in staff_detail(refused) for part in (other, "trust policy", asked["ExternalId"])
    )


def test_studios_own_role_signs_only_for_listed_services(case):
    it = case("own_role")
    it.call()
    assert it.server.seen == [("AKIASTUDIOITSELF", "eu-north-1", "bedrock-agentcore")]
    for change, says in (
        ({"service": "iam"}, "STUDIO_AWS_SERVICES"),
        ({"region": ""}, "Give the region"),
        ({"external_id": "mine"}, "Unknown key"),
    ):
        with pytest.raises(Invalid, match=says):
            it.world.change(signin=change)


def test_a_gateways_host_gives_the_region_and_the_policies(aws, world):
    options, _ = METHODS["aws_iam"].read(
        {"role_arn": "arn:aws:iam::123456789012:role/r"}, None, GATEWAY
    )
    shown = aws_setup.values(options, GATEWAY, world.connector.pk)
    assert (shown["Region"], shown["Signing service"]) == ("eu-west-2", "bedrock-agentcore")
    [trust], [permission] = (
        json.loads(shown[key])["Statement"] for key in ("Trust policy", "Example permission policy")
    )
    assert trust["Condition"] == {"StringEquals": {"sts:ExternalId": shown["External ID"]}}
    assert trust["Principal"]["AWS"].startswith("arn:aws:")
    assert permission["Resource"] == "arn:aws:bedrock-agentcore:eu-west-2:123456789012:gateway/gw-1"


def test_a_gateway_that_refuses_an_entra_token_gets_the_audience_advice():
    entra = {"token_url": f"{settings.STUDIO_MICROSOFT_AUTHORITY}/tenant/oauth2/v2.0/token"}
    for name in ("client_credentials", "microsoft"):
        assert "allowedAudience" in METHODS[name].refused_hint(entra, GATEWAY)
        assert METHODS[name].refused_hint(entra, "https://crm.test/") == ""


@pytest.mark.parametrize(
    ("name", "check"),
    [
        ("headers", "header's name"),
        ("query", "parameter's name"),
        ("client_credentials", "scope and audience"),
        ("own_role", "signing service"),
        ("oauth", "connect again"),
    ],
)
def test_a_401_says_what_to_check_for_the_method(case, name, check):
    it = case(name).connect()
    it.server.fault = lambda _: web.Response(status=401)
    rejected = it.call()
    assert outcome(rejected) == ("failed", "credentials_rejected") and check in staff_detail(
        rejected
    )
    assert ("/connections/" in rejected.text) == (name == "oauth")


def test_the_state_works_once_and_only_for_who_began(case):
    it = case("oauth")
    mine, theirs = browser_of(it.person), browser_of(new_person())
    back = it.provider.approve(it.begin(mine)["HX-Redirect"], "me")
    assert b"begun by someone else" in theirs.get(back, follow=True).content
    assert b"Your account is connected" in mine.get(back, follow=True).content
    assert b"already used" in mine.get(back, follow=True).content
    forged = it.provider.approve(it.begin(mine)["HX-Redirect"], "me").replace(
        "iss=http", "iss=xttp"
    )
    assert b"iss_mismatch" in mine.get(forged, follow=True).content
    [exchange] = it.provider.requests
    assert exchange["resource"] == it.server.url


def test_a_provider_that_reads_metadata_documents_needs_no_registration(case, settings):
    it = case("oauth")
    settings.STUDIO_URL = "https://studio.test"
    it.provider.metadata = {
        "client_id_metadata_document_supported": True,
        "authorization_response_iss_parameter_supported": True,
    }
    document = browser_of(it.person).get("/connections/client.json").json()
    it.provider.clients[document["client_id"]] = None
    assert outcome(it.connect().call()) == ("succeeded", None)
    assert it.provider.requests[0]["client_id"] == "https://studio.test/connections/client.json"
    assert it.provider.requests[0]["redirect_uri"] in document["redirect_uris"]


def test_a_provider_without_registration_needs_an_app(case, staff):
    it = case("oauth")
    it.provider.metadata = {"registration_endpoint": None}
    assert (
        f"redirect URI {settings.STUDIO_URL}/connections/callback/"
        in it.begin(browser_of(staff)).text
    )


def test_a_server_cannot_send_the_apps_secret_to_another_provider(case, staff):
    it = case("registered_app").connect()
    it.provider.metadata = {"token_endpoint": "https://127.0.0.1:1/token"}
    assert "is not sent to it" in it.begin(browser_of(staff)).text
