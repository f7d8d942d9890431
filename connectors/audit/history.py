"""Admin pages whose History is the audit log. Django would keep a second log of its own."""

from typing import Any

from django.contrib import admin
from django.contrib.admin.utils import unquote
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import render

from connectors.audit import log


class AuditedAdmin(admin.ModelAdmin):
    def log_addition(self, *args: Any, **kwargs: Any) -> Any:
        """The audit log has recorded it."""

    log_change = log_deletions = log_addition

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        """Django would blame a missing permission even where no permission would help."""
        listed, counts, lacking, protected = super().get_deleted_objects(objs, request)
        return listed, counts, set() if protected else lacking, protected

    def history_view(
        self, request: HttpRequest, object_id: str, extra_context: Any = None
    ) -> HttpResponse:
        subject = self.get_object(request, unquote(object_id))
        if not self.has_view_or_change_permission(request, subject):
            raise PermissionDenied
        if subject is None:
            raise Http404
        page = Paginator(log.about(subject).order_by("-pk"), 50).get_page(request.GET.get("page"))
        context = {"title": f"History of {subject}", "opts": self.opts, "subject": subject}
        context |= self.admin_site.each_context(request) | {"page": page}
        may_change = self.has_change_permission(request, subject)
        context["in_full"] = may_change or request.user.has_perm("audit.view_entry")
        return render(request, "audit/history.html", context)
