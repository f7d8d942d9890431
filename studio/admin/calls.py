"""Finding runs and calls. Opening one leads to its run's page."""

from typing import Any
from uuid import UUID

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.dispatch import receiver
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path

from approvals.models import Approval, Grant
from connectors.audit import log
from connectors.audit.history import AuditedAdmin
from connectors.audit.models import Entry
from connectors.models import Connector, Version
from studio.accounts.models import Person
from studio.admin.call_filters import ByApprover, ByConnector, ByDate, ByOutcome
from studio.calls.models import Call, Run
from studio.runs import activity, finding


class RecordAdmin(AuditedAdmin):
    ordering = ["-pk"]  # Ids are ordered by time.
    list_filter = [ByDate, ByOutcome, ByApprover, "agent", ByConnector, "person"]
    search_fields = ["id"]  # Only so that there is a search box.
    list_select_related = ["agent", "person"]
    list_per_page = 50
    show_full_result_count = False
    show_facets = admin.ShowFacets.NEVER

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        return finding.search(queryset, search_term), False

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
    search_help_text = "A label or an id, or the tool or id of one of its calls"


@admin.register(Call)
class CallAdmin(RecordAdmin):
    list_display = ["__str__", "status", "error_code", "agent", "person", "created_at", "ms"]
    search_help_text = "A tool, or the id of a call, a run or an approval"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Call]:
        return super().get_queryset(request).defer("arguments_json", "result_json")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.recent)
        return [path("recent/<uuid:connector_id>/", view, name="calls_recent"), *super().get_urls()]

    def recent(self, request: HttpRequest, connector_id: UUID) -> HttpResponse:
        """For a connector's page."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        slug = get_object_or_404(Connector, pk=connector_id).slug
        calls = Call.objects.filter(version__in=Version.objects.filter(connector=connector_id))
        newest = self.get_queryset(request).filter(
            pk__in=list(calls.order_by("-pk").values_list("pk", flat=True)[:10])
        )
        context = {
            "calls": newest.select_related("agent", "person"),
            "charts": activity.charts(calls, connector=slug),
        }
        return render(request, "calls/recent.html", context)


@receiver(log.find_calls)
def _calls_of(entries: list[Entry], viewer: Person, **_: Any) -> dict[int, str]:
    """An entry about an approval, or about the grant that was made with it, leads to its call."""
    kinds = {model._meta.verbose_name for model in (Call, Approval, Grant)}
    subjects = {entry.pk: UUID(entry.subject_id) for entry in entries if entry.kind in kinds}
    if not subjects:
        return {}
    ids = list(subjects.values())
    granted = dict(Grant.objects.filter(pk__in=ids).values_list("pk", "approval"))
    theirs = Call.objects.open_to(viewer).only("run", "approval")
    links = {
        known_by: call.get_absolute_url()
        for call in theirs.filter(Q(pk__in=ids) | Q(approval__in=[*ids, *granted.values()]))
        for known_by in (call.pk, call.approval_id)
    }
    return {
        pk: link
        for pk, subject in subjects.items()
        if (link := links.get(granted.get(subject, subject)))
    }
