"""Finding runs and calls. Opening one leads to its run's page."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path

from connectors.audit.history import AuditedAdmin
from connectors.models import Connector, Version
from studio.calls.models import Call, Run, Status
from studio.runs import activity


class CallFilter(admin.SimpleListFilter):
    """Keeps the calls that match, or the runs that have such a call."""

    def matching(self, calls: Any, value: str) -> Any:
        raise NotImplementedError

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        if (value := self.value()) is None:
            return queryset
        if queryset.model is Call:
            return self.matching(queryset, value)
        return queryset.filter(pk__in=self.matching(Call.objects, value).values("run"))


class ByConnector(CallFilter):
    title = parameter_name = "connector"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Connector.objects.values_list("slug", "name")

    def matching(self, calls: Any, value: str) -> Any:
        return calls.filter(version__in=Version.objects.filter(connector__slug=value))


class ByOutcome(CallFilter):
    title = parameter_name = "outcome"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return Status.choices

    def matching(self, calls: Any, value: str) -> Any:
        return calls.filter(status=value)


class RecordAdmin(AuditedAdmin):
    ordering = ["-pk"]  # Ids are ordered by time.
    list_filter = [ByOutcome, "agent", ByConnector, "person"]
    list_select_related = ["agent", "person"]
    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def change_view(
        self, request: HttpRequest, object_id: str, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        if record := self.get_object(request, object_id):
            return redirect(record)
        raise Http404


@admin.register(Run)
class RunAdmin(RecordAdmin):
    list_display = ["__str__", "agent", "person", "call_count", "created_at", "last_call_at"]


@admin.register(Call)
class CallAdmin(RecordAdmin):
    list_display = ["__str__", "status", "error_code", "agent", "person", "created_at", "ms"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Call]:
        return super().get_queryset(request).defer("arguments_json", "result_json")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.recent)
        return [path("recent/<uuid:connector_id>/", view, name="calls_recent"), *super().get_urls()]

    def recent(self, request: HttpRequest, connector_id: UUID) -> HttpResponse:
        """For a connector's page."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        calls = Call.objects.filter(version__in=Version.objects.filter(connector=connector_id))
        newest = self.get_queryset(request).filter(
            pk__in=list(calls.order_by("-pk").values_list("pk", flat=True)[:10])
        )
        context = {
            "calls": newest.select_related("agent", "person"),
            "charts": activity.charts(calls),
        }
        return render(request, "calls/recent.html", context)
