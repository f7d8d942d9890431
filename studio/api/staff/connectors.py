"""Connectors and their versions. Workers ask the servers, so no request waits for one."""

from typing import Any

from django.shortcuts import get_object_or_404
from django.utils import timezone
from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from connectors import actions, compare, discovery, health, kinds, restoring, tools
from connectors.importing import entries
from connectors.importing.entries import ConfigEntry, ConnectorEntry
from connectors.lib.people import person_of
from connectors.lib.validation import StrictSerializer
from connectors.models import Connector, Discovery, Version
from studio.api.staff.base import Collection, Entries, Member, StaffView, documented
from studio.config import connector_entries
from studio.config.entries import Report
from studio.refusal import Refusal


def _described(version: Version, request: Request) -> ConfigEntry:
    if not request.user.has_perm("connectors.change_connector"):
        version = compare.without_secrets(version)
    return entries.describe(version, lambda key: "")  # Sent back, a blank keeps the secret.


class ConnectorEntries(Entries):
    queryset = Connector.objects.select_related("current", "discovery").defer(
        "discovery__listing_json"
    )
    entry = ConnectorEntry

    states: dict[Connector, health.State] = {}  # Of a page of them, found in one go.

    def describe(self, row: Connector) -> ConfigEntry:
        found, state = row.discovery, self.states.get(row) or health.of(row)
        status = {
            "version": row.latest.number,
            "state": state.label,
            "checked_at": found.checked_at and found.checked_at.isoformat(),
            "error": {"code": state.code, "message": state.detail} if state.code else None,
            "skipped": found.skipped,
            "changed_tools": sorted(found.changed),
        }
        return _described(row.latest, self.request) | {"status": status}

    def apply(self, entry: ConfigEntry, report: Report) -> None:
        known = Connector.objects.filter(slug=entry["slug"]).first()
        proposed, _ = connector_entries.propose(entry, known)
        # What the server last listed, as on the connector's page.
        is_same = known and known.latest.endpoint() == proposed.endpoint()
        found = discovery.Found(known.discovery.listing if known and is_same else None)
        connector_entries.apply(entry, proposed, found, report, by=person_of(self.request))


@documented("connectors", ConnectorEntry, get="list", post="create")
class Connectors(ConnectorEntries, Collection):
    def paginate_queryset(self, queryset: Any) -> Any:
        page = super().paginate_queryset(queryset)
        self.states = dict(health.of_all(page or []))
        return page


@documented("connector", ConnectorEntry, get="get", patch="change", delete="delete")
class OneConnector(ConnectorEntries, Member):
    pass


class ConnectorView(StaffView):
    queryset = Connector.objects.all()

    def version(self, action: str, slug: str, number: int) -> Version:
        return get_object_or_404(self.find(action, slug).versions, number=number)


@documented("connector", post="refresh")
class Refresh(ConnectorView):
    def post(self, request: Request, slug: str) -> Response:
        """Have a worker read the server's tools. The connector's `checked_at` says when it has."""
        version = self.find("change", slug).latest
        if not kinds.of(version).lists_tools or discovery.needs_account(version):
            raise Refusal(
                "invalid_request",
                "It is a webhook, or listing its tools needs a person's own account.",
            )
        Discovery.objects.filter(connector=version.connector).update(retry_at=timezone.now())
        return Response({"slug": slug})


class Acceptance(StrictSerializer):
    digests = serializers.ListField(child=serializers.CharField(), allow_empty=False)


@documented("changed_tools", Acceptance, get="list", post="accept")
class Changes(ConnectorView):
    def get(self, request: Request, slug: str) -> Response:
        """The tools that the server has changed, each as reviewed and as it is now."""
        connector = self.find("view", slug)
        reviewed = {tool.name: tool.definition for tool in connector.latest.tools}
        changed = tools.changed(connector.latest.tools, connector.discovery.listing)
        results = [
            {"name": name, "digest": new.digest, "reviewed": reviewed[name], "now": new.definition}
            for name, new in changed.items()
        ]
        return Response({"results": results, "next": None})

    def post(self, request: Request, slug: str) -> Response:
        """Accept the definitions with these digests. Answers with those that are left."""
        connector = self.find("change", slug)
        digests = set(Acceptance().run_validation(request.data)["digests"])
        actions.accept_changes(connector, digests, by=person_of(request))
        return self.get(request, slug)


def _summary(version: Version) -> dict[str, Any]:
    return {
        "number": version.number,
        "note": version.note,
        "saved_by": version.saved_by and version.saved_by.username,
        "saved_at": version.saved_at.isoformat(),
    }


@documented("versions", get="list")
class Versions(ConnectorView):
    def get(self, request: Request, slug: str) -> Response:
        """Newest first, each with the agents that use it."""
        connector = self.find("view", slug)
        users = actions.users_of(Connector.objects.filter(pk=connector.pk))
        results = [
            _summary(version) | {"agents": [agent.slug for agent in users.get(version.pk, [])]}
            for version in connector.versions.select_related("saved_by").defer("tools_json")
        ]
        return Response({"results": results, "next": None})


@documented("version", get="get")
class OneVersion(ConnectorView):
    def get(self, request: Request, slug: str, number: int) -> Response:
        """With its set-up and its tools' definitions."""
        version = self.version("view", slug, number)
        definitions = [tool.definition for tool in version.tools if not tool.gone]
        return Response(
            _summary(version)
            | {"connector": _described(version, request), "definitions": definitions}
        )


@documented("version", post="restore")
class Restore(ConnectorView):
    def post(self, request: Request, slug: str, number: int) -> Response:
        """Save it as a new version. Answers with the newest."""
        restoring.restore(self.version("change", slug, number), by=person_of(request))
        return Response(_summary(self.find("change", slug).latest))
