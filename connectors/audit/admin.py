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
from connectors.lib.people import person_of
from connectors.templatetags.untrusted import visible


class ByPerson(admin.SimpleListFilter):
    title, parameter_name = "person", "who"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        """From the log itself, which also names people who have been deleted."""
        return Entry.objects.exclude(who="").order_by("who").values_list("who", "who").distinct()

    def has_output(self) -> bool:
        return True  # Or Django would not apply it.

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        return queryset.filter(who=text.typed(request.GET, "who")) if self.value() else queryset


def _link_to_calls(request: HttpRequest, entries: list[Entry]) -> None:
    answers: Any = log.find_calls.send(Entry, entries=entries, viewer=person_of(request))
    links = {pk: link for _, answer in answers for pk, link in answer.items()}
    for entry in entries:
        entry.call_url = links.get(entry.pk, "")


@admin.register(Entry)
class EntryAdmin(AuditedAdmin):
    list_display = ["at", "by", "what"]
    fields = ["at", "who", "via", "action", "kind", "about", "subject_id", "in_full"]
    list_filter = ["at", ByPerson, "via", "action", "kind"]
    search_fields = ["who", "action", "kind", "subject", "=subject_id", "details"]
    change_list_template = "audit/list.html"
    ordering = ["-pk"]
    show_full_result_count = False

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_change_permission = has_delete_permission = has_add_permission

    def get_changelist_instance(self, request: HttpRequest) -> Any:
        listed = super().get_changelist_instance(request)
        _link_to_calls(request, list(listed.result_list))
        return listed

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> Entry | None:
        if entry := super().get_object(request, *args, **kwargs):
            _link_to_calls(request, [entry])
        return entry

    @admin.display(description="who", ordering="who")
    def by(self, entry: Entry) -> str:
        via = entry.get_via_display() if entry.who else ""
        return format_html('{}<div class="hint">{}</div>', entry.who or "Studio", via)

    @admin.display
    def what(self, entry: Entry) -> str:
        details = visible(text.excerpt(entry.details.replace("\n", " · "), 200))
        parts = (entry.action.capitalize(), entry.kind, self.about(entry), details)
        return format_html('{} {} <strong>{}</strong><div class="hint">{}</div>', *parts)

    @admin.display(description="subject")
    def about(self, entry: Entry) -> str:
        subject = visible(entry.subject)
        return (
            format_html('<a href="{}">{}</a>', entry.call_url, subject)
            if entry.call_url
            else subject
        )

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
