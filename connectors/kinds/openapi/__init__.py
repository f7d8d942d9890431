"""APIs that an OpenAPI document describes. Each operation is a tool."""

from typing import Any
from uuid import UUID

from django.conf import settings
from rest_framework import serializers

from connectors.egress.urls import validate_url
from connectors.kinds import plain_http
from connectors.kinds.base import Kind, Lister
from connectors.kinds.invocation import Invocation, Outcome
from connectors.kinds.openapi import requests
from connectors.lib.config_cache import Snapshot
from connectors.lib.validation import pick
from connectors.models import STORED, Document, Endpoint, Version
from connectors.signin.base import Secrets
from connectors.targets.target import Target


class OpenApi(Kind):
    id = "openapi"
    label = "OpenAPI"

    def fields(self) -> dict[str, serializers.Field]:
        source = serializers.CharField(required=False, max_length=2000, validators=[_validate])
        return {"document": source}

    def propose(self, base: Version, entry: dict[str, Any]) -> Version:
        if not entry.get("document", base.document):
            message = "An OpenAPI connector needs its document."
            raise serializers.ValidationError({"document": message})
        return base.propose(**pick(entry, "document"))

    def describe(self, version: Version) -> dict[str, Any]:
        return {"document": version.document}

    def prepare_listing(
        self, snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets, connection_id: UUID | None
    ) -> Lister:
        from connectors.kinds.openapi import listing  # Its library is slow to load.

        return listing.prepare(snapshot, endpoint, secrets)

    async def send(self, target: Target, invocation: Invocation) -> Outcome:
        most = settings.STUDIO_MAX_INLINE_CHARACTERS
        return await plain_http.send(target, invocation, requests.build, "API", most)


def _validate(source: str) -> None:
    if not source.startswith(STORED):
        validate_url(source)
    elif not Document.objects.filter(pk=source).exists():
        raise serializers.ValidationError(
            "This deployment does not have that document. Give its file or URL."
        )
