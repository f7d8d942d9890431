"""Webhook tools: one tool that staff write, sent as one signed request."""

from typing import Any
from uuid import UUID

from rest_framework import serializers

from connectors.kinds import plain_http
from connectors.kinds.base import Kind, Lister, Listing
from connectors.kinds.invocation import Invocation, Outcome
from connectors.kinds.webhook import definition, requests
from connectors.lib.config_cache import Snapshot
from connectors.lib.validation import pick
from connectors.models import Endpoint, Version
from connectors.signin.base import Secrets
from connectors.targets.target import Target
from connectors.tools import Tool, results
from connectors.webhooks import signing


class Webhook(Kind):
    id = "webhook"
    label = "Webhook tool"
    lists_tools = False

    def fields(self) -> dict[str, serializers.Field]:
        return definition.Options().get_fields() | {"ask": serializers.BooleanField(required=False)}

    def propose(self, base: Version, entry: dict[str, Any]) -> Version:
        connector, options = base.connector, pick(entry, *definition.DEFAULTS)
        about = entry.get("description", connector.description) or entry.get("name", connector.name)
        return definition.propose(base, options, about, ask=entry.get("ask"))

    def describe(self, version: Version) -> dict[str, Any]:
        assert version.webhook
        return pick(version.webhook, *definition.DEFAULTS) | {"ask": version.tools[0].ask}

    def prepare_listing(
        self, snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets, connection_id: UUID | None
    ) -> Lister:
        target = self.target(snapshot, endpoint, secrets)

        async def look_up_address() -> Listing:  # All that can be checked without calling it.
            await target.check_address()
            return None, []

        return look_up_address

    def public_name(self, slug: str, tool: Tool) -> str:
        return slug

    def target(self, snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets) -> Target:
        assert endpoint.webhook
        own = {"method": endpoint.webhook["method"], "signing_secret": signing.secret()}
        return requests.WebhookTarget.build(snapshot, endpoint, secrets, is_plain_http=True, **own)

    async def send(self, target: Target, invocation: Invocation) -> Outcome:
        most = results.PREVIEW_LENGTH
        return await plain_http.send(target, invocation, requests.build, "webhook", most)

    def is_detached(self, version: Version) -> bool:
        assert version.webhook
        return not version.webhook["wait"]
