"""What the staff's views share. A body is an entry of the configuration file, as JSON."""

from collections.abc import Callable
from typing import Any

from django.db.models import QuerySet
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import Serializer

from connectors.importing.entries import ConfigEntry
from connectors.lib.database import write_transaction
from connectors.models import validate_slug
from studio.api.approvals import PersonView
from studio.api.base import Pages
from studio.config.entries import Report
from studio.refusal import Refusal

OBJECT = OpenApiTypes.OBJECT


class BySlug(Pages):
    ordering = "slug"

    def check_position(self, position: str) -> None:
        validate_slug(position)


class StaffView(PersonView):
    queryset: QuerySet[Any]

    def require(self, action: str, what: str = "") -> None:
        """The admin's own permissions, in which changing includes viewing."""
        about = self.queryset.model._meta
        app, _, model = (what or about.label_lower).partition(".")
        enough = (
            f"{app}.{each}_{model}" for each in {action, "change" if action == "view" else action}
        )
        if not (self.request.user.is_staff and any(map(self.request.user.has_perm, enough))):
            raise Refusal(
                "not_allowed", f"This needs staff with the permission {app}.{action}_{model}."
            )

    def find(self, action: str, slug: str) -> Any:
        self.require(action)
        return get_object_or_404(self.queryset, slug=slug)


class Entries(StaffView):
    """One kind of entry. Its subclasses are mixed with `Collection` and `Member`."""

    entry: type[Serializer]

    def describe(self, row: Any) -> ConfigEntry:
        raise NotImplementedError

    def apply(self, entry: ConfigEntry, report: Report) -> None:
        raise NotImplementedError

    def save(self, given: Any, *, slug: str = "", status: int = 200) -> Response:
        if isinstance(given, dict):  # What was read can be sent back.
            given = {k: v for k, v in given.items() if k not in ("status", "warnings")}
            if slug and given.setdefault("slug", slug) != slug:
                raise Refusal("invalid_request", "A slug cannot change.")
        entry, report = self.entry().run_validation(given), Report()
        with write_transaction():
            if not slug and self.queryset.filter(slug=entry["slug"]).exists():
                raise Refusal("slug_taken", f"The slug {entry['slug']} is taken.")
            self.apply(entry, report)
        saved = self.describe(self.queryset.get(slug=entry["slug"]))
        return Response(saved | {"warnings": report.warnings}, status)


class Collection(Entries):
    pagination_class = BySlug

    def get(self, request: Request) -> Response:
        """List them, by slug."""
        self.require("view")
        page = self.paginate_queryset(self.queryset.all()) or []
        return self.get_paginated_response([self.describe(row) for row in page])

    def post(self, request: Request) -> Response:
        """Create one."""
        self.require("add")
        return self.save(request.data, status=201)


class Member(Entries):
    def get(self, request: Request, slug: str) -> Response:
        """Read it."""
        return Response(self.describe(self.find("view", slug)))

    def patch(self, request: Request, slug: str) -> Response:
        """Change it. What the body leaves out stays as it is."""
        return self.save(request.data, slug=self.find("change", slug).slug)

    def delete(self, request: Request, slug: str) -> Response:
        """Delete it. A plan with agents, or an agent with calls, cannot be deleted."""
        with write_transaction():
            self.find("delete", slug).delete()
        return Response(status=204)


def documented(name: str, body: Any = None, **actions: str) -> Callable[[Any], Any]:
    """Names each method's operation in the OpenAPI document."""
    answers = {"create": {201: OBJECT}, "delete": {204: None}}
    return extend_schema_view(
        **{
            method: extend_schema(
                operation_id=f"{action}_{name}",
                request=body if method in ("post", "patch") else None,
                responses=answers.get(action, {200: OBJECT}),
            )
            for method, action in actions.items()
        }
    )
