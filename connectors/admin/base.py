from typing import Any

from django.contrib import admin
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import render
from django.views import View

from connectors import kinds
from connectors.models import Connector


class ConnectorView(View):
    """An admin view of one connector, or of a new one. Any POST needs the right to change it."""

    connector: Connector | None = None

    def dispatch(
        self, request: HttpRequest, *args: Any, connector_id: Any = None, **kwargs: Any
    ) -> HttpResponseBase:
        self.admin = admin.site.get_model_admin(Connector)
        if connector_id is None:
            may_view = self.may_change = self.admin.has_add_permission(request)
        else:
            may_view = self.admin.has_view_or_change_permission(request)
            self.may_change = self.admin.has_change_permission(request)
        if not (self.may_change if request.method == "POST" else may_view):
            raise PermissionDenied
        if connector_id is not None:
            self.connector = self.admin.get_object(request, str(connector_id))
            if self.connector is None:
                raise Http404
        asked = self.connector.kind if self.connector else request.GET.get("kind", "")
        self.kind = kinds.KINDS.get(asked) or kinds.of(Connector())
        return super().dispatch(request, *args, **kwargs)

    def render(self, template: str, **context: Any) -> HttpResponse:
        shared = {
            "connector": self.connector,
            "may_change": self.may_change,
            "kind": self.kind,
            "opts": self.admin.opts,
        }
        context = admin.site.each_context(self.request) | shared | context
        return render(self.request, f"connectors/{template}.html", context)
