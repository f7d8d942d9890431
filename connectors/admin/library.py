"""The Library: browse, download and install."""

import json
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_POST

from connectors.audit.history import AuditedAdmin
from connectors.importing import creation, library
from connectors.kinds import KINDS
from connectors.lib import text
from connectors.lib.people import person_of
from connectors.models import LibraryEntry
from connectors.signin import METHODS


@admin.register(LibraryEntry)
class LibraryAdmin(AuditedAdmin):
    def has_add_permission(self, request: HttpRequest) -> bool:
        return False  # A version is published from its connector's page.

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        found = LibraryEntry.objects.select_related("published_by")
        for word in text.typed(request.GET, "q").split():
            found = found.filter(document__icontains=json.dumps(word)[1:-1])
        entries = [
            (
                entry,
                connector,
                KINDS[connector["kind"]],
                METHODS[connector["signin"]["method"]].label,
            )
            for entry in found
            for connector in [json.loads(entry.document)["connector"]]
        ]
        context = self.admin_site.each_context(request) | {"title": "Library", "entries": entries}
        return render(request, "connectors/library.html", context)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("install/", view(require_POST(self.install)), name="library_install"),
            path("<int:entry_id>/download/", view(self.download), name="library_download"),
            *super().get_urls(),
        ]

    def download(self, request: HttpRequest, entry_id: int) -> HttpResponse:
        if not self.has_view_permission(request):
            raise PermissionDenied
        entry = get_object_or_404(LibraryEntry, pk=entry_id)
        name = f"{json.loads(entry.document)['connector']['slug']}-v{entry.version}.json"
        headers = {"Content-Disposition": content_disposition_header(True, name)}
        return HttpResponse(entry.document, "application/json", headers=headers)

    def install(self, request: HttpRequest) -> HttpResponse:
        if not (
            self.has_view_permission(request) and request.user.has_perm("connectors.add_connector")
        ):
            raise PermissionDenied
        entry_id = request.POST.get("entry", "")
        entry = LibraryEntry.objects.filter(pk=entry_id if entry_id.isdecimal() else 0).first()
        try:
            if entry is None:
                raise ValidationError("It has been removed from the Library.")
            connector = library.install(json.loads(entry.document), by=person_of(request))
        except ValidationError as error:
            messages.error(request, f"Nothing was installed. {' '.join(error.messages)}")
            return redirect("admin:connectors_libraryentry_changelist")
        messages.success(
            request, f"Installed {connector} as {connector.slug}. {creation.next_step(connector)}"
        )
        return redirect("admin:connectors_connector_change", connector.pk)
