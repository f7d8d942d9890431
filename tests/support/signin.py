"""Each sign-in method, set up against a server that insists on it. Every secret has "canary"."""

import secrets

from aiohttp import web
from django.test import Client

from connectors.models import Connector
from tests.support.ports import eventually
from tests.support.provider import Provider
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.upstream import Server, SseServer
from tests.support.world import World, new_person, unique

CASES = [
    "none",
    "headers",
    "personal_headers",
    "query",
    "client_credentials",
    "own_role",
    "assumed_role",
    "oauth",
    "registered_app",
    "microsoft",
]
PERSONAL = {"personal_headers", "oauth", "registered_app", "microsoft"}


def browser_of(person):
    browser = Client()
    browser.force_login(person)
    return browser


class Gatekeeper:
    """In front of a server. `seen` lists whom it let in, and `fault` replaces every answer."""

    def __init__(self, url, kind_of_server, case):
        kind = kind_of_server
        self.url, self.case, self.seen, self.fault = url, case, [], None
        self.turns_away = {}  # A status for each person whom it knows but refuses.
        self.inner = {"mcp": Server, "sse": SseServer, "webhook": Receiver}[kind](url)
        if kind != "webhook":
            self.transport = self.inner.transport

    async def handle(self, request):
        if ".well-known" in request.path:
            return self.case.provider.describe(self.url)
        body = self.body = await request.read()
        if not (who := self.case.identify(request, body)):
            metadata = f"{request.url.origin()}/.well-known/oauth-protected-resource{request.path}"
            return web.Response(
                status=401, headers={"WWW-Authenticate": f'Bearer resource_metadata="{metadata}"'}
            )
        if who in self.turns_away:
            return web.Response(status=self.turns_away[who])
        if self.fault:
            return self.fault(request)
        if b"tools/call" in body or isinstance(self.inner, Receiver):
            self.seen.append(who)
        return await self.inner.handle(request)


class Case:
    def __init__(self, name, host, aws=None, /, kind="mcp", **options):
        self.name, self.aws, self.kind = name, aws, kind
        self.provider, self.key = host.add(Provider), f"canary/key+{secrets.token_hex(6)} ="
        self.role = f"arn:aws:iam::123456789012:role/{unique('crm')}"
        self.server = host.add(Gatekeeper, kind_of_server=kind, case=self)
        self.people, self.person = {}, new_person()
        self.world = (WebhookWorld if kind == "webhook" else World)(
            self.server, signin=self.signin(), **options
        )
        self.api = self.world.new_key(person=self.person)

    def signin(self):
        client = {
            "client_id": self.provider.client_id,
            "client_secret": self.provider.client_secret,
        }
        return {
            "none": {"method": "none"},
            "headers": {
                "method": "headers",
                "credentials": [{"key": "k", "header": "X-Key", "value": self.key}],
            },
            "personal_headers": {
                "method": "headers",
                "personal": True,
                "credentials": [{"key": "k", "header": "X-Key"}],
            },
            "query": {"method": "query", "credentials": [{"key": "api_key", "value": self.key}]},
            "client_credentials": {
                "method": "client_credentials",
                "token_url": self.provider.token_url,
                "scope": "a b",
                **client,
            },
            "own_role": {"method": "aws_iam", "region": "eu-north-1"},
            "assumed_role": {
                "method": "aws_iam",
                "region": "eu-north-1",
                "service": "execute-api",
                "role_arn": self.role,
            },
            "oauth": {"method": "oauth"},
            "registered_app": {"method": "oauth", "scopes": "crm", **client},
            "microsoft": {
                "method": "microsoft",
                "tenant_id": self.provider.tenant,
                "scope": "api://crm/use",
                **client,
            },
        }[self.name]

    def identify(self, request, body):
        if self.name in ("none", "headers", "query"):
            sent = request.headers.get("X-Key") or ",".join(request.query.getall("api_key", []))
            return (self.name == "none" or sent == self.key) and "studio"
        if self.name == "personal_headers":
            return self.people.get(request.headers.get("X-Key"))
        return (
            self.aws.signer_of(request, body)
            if "role" in self.name
            else self.provider.holder(request)
        )

    def begin(self, browser, **data):
        version = Connector.objects.get(slug=self.world.slug).current_id
        return browser.post(f"/connections/connect/{version}/", data)

    def connect(self, person=None):
        """As the person would, where the method is personal. Returns when the tools are known."""
        if self.name in PERSONAL:
            person = person or self.person
            browser = browser_of(person)
            if self.name == "personal_headers":
                self.people[key := f"canary-own-{secrets.token_hex(6)}"] = person.username
                assert "Disconnect" in self.begin(browser, value=key).text
            else:
                sent = self.begin(browser)
                assert "HX-Redirect" in sent, sent.content
                page = browser.get(
                    self.provider.approve(sent["HX-Redirect"], person.username), follow=True
                )
                assert b"Your account is connected" in page.content, list(page.context["messages"])
        eventually(self.api.tools)
        return self

    def call(self, api=None):
        arguments = {"email": "é /?&"} if self.kind == "webhook" else {}
        return (api or self.api).call(self.world.name("read"), arguments)
