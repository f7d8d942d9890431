"""The keys of the configuration file."""

from typing import Any

from django.contrib.auth.validators import UnicodeUsernameValidator
from rest_framework import serializers

from approvals.models.approval import MAX_GRANT_MINUTES
from connectors.egress.urls import validate_url
from connectors.importing.entries import ConnectorEntry
from connectors.lib.validation import StrictSerializer
from connectors.models import (
    validate_slug,
)
from studio.config.rule_entries import RuleEntry


class PersonEntry(StrictSerializer):
    username = serializers.CharField(max_length=150, validators=[UnicodeUsernameValidator()])
    email = serializers.EmailField(required=False, allow_blank=True, max_length=254)
    staff = serializers.BooleanField(required=False)
    groups = serializers.ListField(required=False, child=serializers.CharField(max_length=150))


class AttachmentEntry(StrictSerializer):
    slug = serializers.CharField()
    tools = serializers.ListField(
        required=False, child=serializers.CharField(trim_whitespace=False)
    )

    def to_internal_value(self, data: Any) -> Any:
        return super().to_internal_value({"slug": data} if isinstance(data, str) else data)


class AgentEntry(StrictSerializer):
    slug = serializers.CharField(max_length=40, validators=[validate_slug])
    name = serializers.CharField(required=False, max_length=100)
    enabled = serializers.BooleanField(required=False)
    owner = serializers.CharField(required=False, allow_blank=True)
    plan = serializers.CharField(required=False, allow_blank=True)
    approvers = serializers.ListField(required=False, child=serializers.CharField())
    rate_limit = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)
    grant_minutes = serializers.IntegerField(
        required=False, min_value=0, max_value=MAX_GRANT_MINUTES
    )
    search_tools = serializers.BooleanField(required=False)
    callback_url = serializers.CharField(
        required=False, allow_blank=True, max_length=2000, validators=[validate_url]
    )
    users = serializers.ListField(required=False, child=serializers.CharField())
    user_groups = serializers.ListField(required=False, child=serializers.CharField())
    rules = RuleEntry(required=False, many=True)
    connectors = AttachmentEntry(required=False, many=True)

    def validate_connectors(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return _distinct(entries, "slug")


class PlanEntry(StrictSerializer):
    slug = serializers.CharField(max_length=40, validators=[validate_slug])
    name = serializers.CharField(required=False, max_length=100)
    max_tools = serializers.IntegerField(required=False, min_value=0, max_value=2**31 - 1)


class OrganisationEntry(StrictSerializer):
    signing_secret = serializers.CharField(required=False, max_length=1000)
    rules = RuleEntry(required=False, many=True)


class File(StrictSerializer):
    organisation = OrganisationEntry(required=False)
    plans = PlanEntry(required=False, many=True)
    people = PersonEntry(required=False, many=True)
    connectors = ConnectorEntry(required=False, many=True)
    agents = AgentEntry(required=False, many=True)

    def validate_plans(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return _distinct(entries, "slug")

    def validate_people(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return _distinct(entries, "username")

    def validate_connectors(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return _distinct(entries, "slug")

    def validate_agents(self, entries: list[dict[str, Any]]) -> list[dict[str, Any]]:
        return _distinct(entries, "slug")


def _distinct(entries: list[dict[str, Any]], key: str) -> list[dict[str, Any]]:
    seen = set()
    for index, entry in enumerate(entries):
        if entry[key] in seen:
            raise serializers.ValidationError({index: {key: f"{entry[key]} appears twice."}})
        seen.add(entry[key])
    return entries
