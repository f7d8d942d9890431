"""Runs and calls, for reading only."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.template.loader import render_to_string
from django.urls import URLPattern, path

from connectors import text
from studio.calls import trace
from studio.calls.models import Call, Run

PREVIEW_LENGTH = 2000


def cards(calls: Any, *, whole: bool) -> str:
    shown = []
    for call in calls:
        result = trace.result_text(call)
        fits = whole or len(call.arguments_json) <= 10 * PREVIEW_LENGTH
        preview = text.excerpt(result, len(result) if whole else PREVIEW_LENGTH)
        shown.append({"call": call, "result": preview, "arguments": fits and call.arguments_json})
    return render_to_string("calls/cards.html", {"cards": shown})


class RecordAdmin(admin.ModelAdmin):
    ordering = ["-pk"]  # Ids are ordered by time.
    show_full_result_count = False
    list_select_related = ["agent", "person"]
    change_form_template = "calls/record.html"

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        context["cards"] = self.cards_of(context["original"])
        return super().render_change_form(request, context, *args, **kwargs)

    def cards_of(self, record: Any) -> str:
        raise NotImplementedError


@admin.register(Run)
class RunAdmin(RecordAdmin):
    list_display = ["__str__", "agent", "person", "call_count", "created_at", "last_call_at"]
    list_filter = ["agent"]
    fields = ["id", "agent", "person", "created_at"]

    def cards_of(self, record: Run) -> str:
        calls = record.calls.select_related("approval__decided_by").order_by("pk")
        listed = render_to_string(
            "calls/files.html", {"files": Call.objects.filter(run=record).files()}
        )
        return listed + cards(calls.iterator(chunk_size=10), whole=False)


@admin.register(Call)
class CallAdmin(RecordAdmin):
    list_display = ["__str__", "status", "error_code", "agent", "person", "created_at", "ms"]
    list_filter = ["status", "agent"]
    fields = ["id", "run", "agent", "person", "key", "version", "created_at"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Call]:
        return super().get_queryset(request).defer("arguments_json", "result_json")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.recent)
        return [path("recent/<uuid:connector_id>/", view, name="calls_recent"), *super().get_urls()]

    def recent(self, request: HttpRequest, connector_id: UUID) -> HttpResponse:
        """For a connector's page."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        calls = self.get_queryset(request).filter(version__connector=connector_id)
        newest = calls.select_related("agent", "person").order_by("-pk")[:10]
        return render(request, "calls/recent.html", {"calls": newest})

    def cards_of(self, record: Call) -> str:
        return cards([record], whole=True)
