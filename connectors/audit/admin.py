from collections.abc import AsyncIterator
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, StreamingHttpResponse
from django.urls import URLPattern, path
from django.utils.html import format_html

from connectors.audit import export, log
from connectors.audit.history import AuditedAdmin
from connectors.audit.models import Entry
from connectors.lib import loop, text
from connectors.templatetags.untrusted import visible


@admin.register(Entry)
class EntryAdmin(AuditedAdmin):
    list_display = ["at", "by", "what"]
    fields = ["at", "who", "via", "action", "kind", "subject", "subject_id", "in_full"]
    list_filter = ["at", "via", "action", "kind"]
    search_fields = ["who", "action", "kind", "subject", "=subject_id", "details"]
    change_list_template = "audit/list.html"
    ordering = ["-pk"]
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    @admin.display(description="who", ordering="who")
    def by(self, entry: Entry) -> str:
        via = entry.get_via_display() if entry.who else ""
        return format_html('{}<div class="hint">{}</div>', entry.who or "Studio", via)

    @admin.display
    def what(self, entry: Entry) -> str:
        details = visible(text.excerpt(entry.details.replace("\n", " · "), 200))
        parts = (entry.action.capitalize(), entry.kind, visible(entry.subject), details)
        return format_html('{} {} <strong>{}</strong><div class="hint">{}</div>', *parts)

    @admin.display(description="details")
    def in_full(self, entry: Entry) -> str:
        return format_html('<div class="text">{}</div>', visible(entry.details))

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.download)
        return [path("export/<slug:form>/", view, name="audit_export"), *super().get_urls()]

    def download(self, request: HttpRequest, form: str) -> StreamingHttpResponse:
        """What the list's search and filters show, oldest first."""
        if not self.has_view_permission(request):
            raise PermissionDenied
        if form not in export.FORMATS:
            raise Http404
        try:
            entries = self.get_changelist_instance(request).queryset
        except IncorrectLookupParameters:
            raise Http404 from None
        log.record("exported", "the audit log", [request.GET.urlencode()])

        async def parts() -> AsyncIterator[str]:
            yield export.FORMATS[form][0]
            part, after = "-", 0
            while part:
                part, after = await loop.in_thread(
                    export.next_part, entries, form, after, slow=True
                )
                yield part

        kind = "text/csv" if form == "csv" else "application/jsonl"
        headers = {"Content-Disposition": f'attachment; filename="audit.{form}"'}
        return StreamingHttpResponse(parts(), f"{kind}; charset=utf-8", headers=headers)
