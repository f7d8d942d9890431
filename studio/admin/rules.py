from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from approvals import rules
from approvals.models import Effect, Rule
from connectors import catalog
from connectors.audit.history import AuditedAdmin
from studio.admin import trials
from studio.agents import doubts

FOR_EVERY_AGENT = "approvals.change_organisation_rules"


class EffectFilter(admin.ChoicesFieldListFilter):
    def __init__(self, *arguments: Any, **named: Any) -> None:
        super().__init__(*arguments, **named)
        self.title = "effect"


@admin.register(Rule)
class RuleAdmin(AuditedAdmin):
    change_form_template = "agents/rule.html"
    fieldsets = [
        (None, {"fields": ["requester", "tool", "when", "then", "reason"]}),
        ("If it asks", {"fields": ["group", "approvers", "exclude_person"]}),
    ]
    list_display = ["__str__", "scope", "tool", "when", "then", "reason", "state"]
    list_select_related = ["requester"]
    list_filter = [("then", EffectFilter), ("requester", admin.RelatedOnlyFieldListFilter)]
    search_fields = ["tool", "when", "reason"]
    actions = ["confirm"]

    @admin.display(description="for")
    def scope(self, rule: Rule) -> str:
        return str(rule.requester or "Every agent")

    @admin.display
    def state(self, rule: Rule) -> str:
        if not rule.suspended_for:
            return format_html('<span class="badge good">{}</span>', "In force")
        tools = ", ".join(rule.suspended_for)
        return format_html('<span class="badge warn">Suspended</span> for {}', tools)

    def has_change_permission(self, request: HttpRequest, obj: Rule | None = None) -> bool:
        return super().has_change_permission(request) and _is_in_reach(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Rule | None = None) -> bool:
        return super().has_delete_permission(request) and _is_in_reach(request, obj)

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name == "requester":
            may = request.user.has_perm(FOR_EVERY_AGENT)
            labels = {"empty_label": "Every agent"} if may else {"help_text": ""}
            kwargs |= {"required": not may, **labels}
        if db_field.name == "when":
            kwargs["widget"] = forms.Textarea({"rows": 3, "class": "vLargeTextField code"})
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def save_model(self, request: HttpRequest, obj: Rule, form: Any, change: bool) -> None:
        _lift_suspension(request, obj)
        super().save_model(request, obj, form, change)
        for doubt in doubts.about(obj, catalog.tool_names()):
            messages.warning(request, doubt)

    @admin.action(description="Confirm, although asking was turned on", permissions=["change"])
    def confirm(self, request: HttpRequest, chosen: QuerySet[Rule]) -> None:
        for rule in chosen:
            if self.has_change_permission(request, rule):
                rules.confirm(rule)
            else:
                messages.error(request, f"{rule} is the organisation's, which you may not change.")

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.try_out))
        return [path("try/", view, name="rule_try"), *super().get_urls()]

    def try_out(self, request: HttpRequest) -> HttpResponse:
        may_write = self.has_add_permission(request) or self.has_change_permission(request)
        if not (may_write and request.user.has_perm("calls.view_call")):
            raise PermissionDenied
        saved = self.get_object(request, request.GET.get("rule", ""))
        form = self.get_form(request)(request.POST, instance=saved)
        context: dict[str, Any] = {"form": form}
        if form.is_valid():
            _lift_suspension(request, form.instance)
            context["trial"] = trials.try_out(form.instance)
            context["shortage"] = doubts.about_people(form.instance)
        return render(request, "agents/trial.html", context)

    def render_change_form(self, request: HttpRequest, context: Any, *args: Any, **kw: Any) -> Any:
        """People come and go, so a rule can come to have too few."""
        if request.method == "GET" and context["original"]:
            context["shortage"] = doubts.about_people(context["original"])
        return super().render_change_form(request, context, *args, **kw)


def _lift_suspension(request: HttpRequest, rule: Rule) -> None:
    if "_confirm" in request.POST or rule.then != Effect.ALLOW:
        rule.suspended_for = []


def _is_in_reach(request: HttpRequest, rule: Rule | None) -> bool:
    return not rule or bool(rule.requester_id) or request.user.has_perm(FOR_EVERY_AGENT)
