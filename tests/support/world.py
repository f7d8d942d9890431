"""Making people, connectors and agents, and using them through the API as their programs would."""

import json
import secrets

import httpx
from django.conf import settings
from django.contrib.auth.models import Group

from connectors import actions, discovery, tools
from connectors.models import Connector
from studio.accounts.models import Person, PersonalToken
from studio.agents.actions import issue_key
from studio.agents.models import Agent
from studio.config import applying, document


def unique(prefix):
    return f"{prefix}-{secrets.token_hex(4)}"


def apply(**file):
    return applying.apply(document.read(json.dumps(file).encode()))


def error_of(response):
    return response.status_code, response.json()["error"]["code"]


class Api:
    def __init__(self, secret, url=None):
        self.secret, self.url = secret, url or settings.STUDIO_URL
        self.http = httpx.Client(
            base_url=f"{self.url}/api/v1/",
            headers={"Authorization": f"Bearer {secret}"},
            timeout=90,
            trust_env=False,
            verify=False,  # Plain http; this only skips loading the trust store.
        )
        self.get = self.http.get

    def post(self, path, body=None, **options):
        return self.http.post(path, content=None if body is None else json.dumps(body), **options)

    def call(self, tool, arguments=None, headers=None, **more):
        return self.post(
            "calls", {"tool": tool, "arguments": arguments or {}, **more}, headers=headers
        )

    def ended(self, call):
        return self.get(f"calls/{call['id']}", params={"wait": 60}).json()

    def decide(self, call, decision, **body):
        return self.post(f"approvals/{call['approval']['id']}/{decision}", body)

    def tools(self):
        """Without the built-in ones."""
        listed = self.get("tools").json()["tools"]
        return {tool["name"]: tool for tool in listed if not tool["name"].startswith("studio__")}


def new_person(**fields):
    return Person.objects.create_user(unique("person"), **fields)


def new_group(*members):
    group = Group.objects.create(name=unique("Finance"))
    group.user_set.set(members)
    return group


def as_person(person):
    return Api(PersonalToken(person=person).issue())


class World:
    """One connector on one agent, with an approver."""

    def __init__(self, server, agent=None, **connector):
        self.server, self.slug, self.agent_slug = server, unique("crm"), unique("agent")
        self.approver = new_person()
        entry = {"approvers": [self.approver.username], "connectors": [self.slug], **(agent or {})}
        if hasattr(server, "transport"):
            connector.setdefault("transport", server.transport)
        self.report = apply(
            connectors=[{"slug": self.slug, "name": "CRM", "url": server.url, **connector}],
            agents=[{"slug": self.agent_slug, "name": "Help desk", **entry}],
        )
        self.api, self.decider = self.new_key(), as_person(self.approver)

    @property
    def agent(self):
        return Agent.objects.get(slug=self.agent_slug)

    @property
    def connector(self):
        return Connector.objects.get(slug=self.slug)

    @property
    def page(self):
        return f"/admin/connectors/connector/{self.connector.pk}/change/"

    def new_key(self, **options):
        return Api(issue_key(self.agent, **options))

    def name(self, tool):
        return f"{self.slug}__{tool}"

    def call(self, tool, arguments=None, **more):
        return self.api.call(self.name(tool), arguments, **more)

    def waiting_call(self, arguments=None, **more):
        call = self.call("write", arguments, **more).json()
        assert call["status"] == "waiting", call
        return call

    def allow(self, call):
        assert self.decider.decide(call, "allow").status_code == 200
        return self.api.ended(call)

    def change(self, **connector):
        """Save a new version. The agent stays on its own."""
        return apply(connectors=[{"slug": self.slug, **connector}])

    def rules(self, *rules):
        """Each names the tool as its server does, and is about `write` if it names none."""
        return self.deploy(rules=[r | {"tool": self.name(r.get("tool", "write"))} for r in rules])

    def refresh(self):
        version = self.connector.latest
        discovery.record(version, *discovery.look_now([(version, {})]))

    def accept_changes(self):
        connector = self.connector
        changed = tools.changed(connector.latest.tools, connector.discovery.listing)
        actions.accept_changes(connector, {each.digest for each in changed.values()}, by=None)

    def status(self, tool, arguments=None, **more):
        return self.call(tool, arguments, **more).json()["status"]

    def deploy(self, **agent):
        return apply(agents=[{"slug": self.agent_slug, **agent}])
