"""The admin site, whose home page says what needs attention."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.template.response import TemplateResponse

MOST_LISTED = 10


class Site(admin.AdminSite):
    site_header = site_title = "Connector Studio"
    index_title = "Set-up"
    index_template = "admin/home.html"
    site_url = None

    def get_app_list(self, request: HttpRequest, app_label: str | None = None) -> list[Any]:
        """Groups are listed with people, not in a section of their own."""
        apps = {app["app_label"]: app for app in super().get_app_list(request, app_label)}
        if {"auth", "accounts"} <= apps.keys():
            apps["accounts"]["models"] += apps.pop("auth")["models"]
        return list(apps.values())

    def index(self, request: HttpRequest, extra_context: Any = None) -> TemplateResponse:
        # The site is made before any model can be imported.
        from approvals.models import Approval, Channel, Rule
        from connectors import health
        from connectors.lib.people import person_of
        from connectors.models import Connector
        from studio.agents.models import Agent
        from studio.calls.models import UNEXPLAINED, Call, Status
        from studio.runs import activity

        user = person_of(request)
        asked = Approval.objects.filter(status=Status.WAITING)
        context: dict[str, Any] = {
            "waiting": Call.objects.filter(status=Status.WAITING, approval__in=asked).count(),
            "waiting_for_you": Approval.objects.addressed_to(user).awaiting(user).count(),
        }
        if self.get_model_admin(Connector).has_view_or_change_permission(request):
            failing = health.needing_attention()
            context |= {
                "failing": failing[:MOST_LISTED],
                "failing_count": len(failing),
            }
        if self.get_model_admin(Agent).has_view_or_change_permission(request):
            context["paused"] = Agent.objects.paused().filter(enabled=True)
        if user.has_perm("approvals.view_rule"):
            context["suspended"] = Rule.objects.exclude(suspended_for=[])
        if user.has_perm("approvals.view_channel"):
            context["silent"] = Channel.objects.filter(enabled=True).exclude(last_error="")
        if user.has_perm("calls.view_call"):
            unexplained = Call.objects.filter(UNEXPLAINED).defer("arguments_json", "result_json")
            context["unexplained"] = unexplained.order_by("-created_at")[:MOST_LISTED]
            context["unexplained_count"] = unexplained.count()
            context["charts"] = Call.objects.exists() and activity.charts(Call.objects.all())
            context["is_new"] = not context["charts"]
        return super().index(request, context)
