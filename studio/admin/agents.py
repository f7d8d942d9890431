from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from approvals.models import Rule
from connectors.audit.history import AuditedAdmin
from connectors.lib.people import person_of
from connectors.models import Connector
from studio.admin import palette, snippets
from studio.admin.agent_forms import AgentForm, KeyForm
from studio.agents import actions, toolset
from studio.agents.models import Agent, Pin, Plan
from studio.calls.models import Callback
from studio.refusal import Refusal

admin.site.register(
    Plan,
    AuditedAdmin,
    list_display=["name", "slug", "max_tools"],
    prepopulated_fields={"slug": ["name"]},
)


@admin.register(Agent)
class AgentAdmin(AuditedAdmin):
    form = AgentForm
    change_form_template = "agents/agent.html"
    list_display = ["name", "slug", "owner", "plan", "deployment", "enabled"]
    list_select_related = ["owner", "plan", "deployment"]
    search_fields = ["name", "slug"]
    prepopulated_fields = {"slug": ["name"]}
    filter_horizontal = ["approvers", "users", "user_groups"]
    view_on_site = False

    def get_fieldsets(self, request: HttpRequest, obj: Agent | None = None) -> Any:
        # A read-only form can show only what is on the model.
        hidden = [] if obj and not self.has_change_permission(request, obj) else ["opened_as"]
        folded = {
            "Grants, limits and options": [
                "grant_minutes",
                "rate_limit",
                "search_tools",
                "callback_url",
            ],
            "Who may use it from a desktop client": ["users", "user_groups"],
        }
        return [
            (None, {"fields": ["name", "slug", "plan", "owner", "approvers", "enabled", *hidden]}),
            *(
                (title, {"fields": names, "classes": ["collapse"]})
                for title, names in folded.items()
            ),
        ]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"owner": request.user.pk, **super().get_changeform_initial_data(request)}

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        actions.attach(agent := form.instance, form.wanted)
        if "_deploy" in request.POST:
            actions.deploy(agent, by=person_of(request))
        elif Agent.objects.filter(pk=agent.pk, deployment__paused=True).exists():
            messages.warning(request, f"{agent} is paused until it is deployed within its plan.")

    def get_deleted_objects(self, objs: Any, request: HttpRequest) -> Any:
        # Runs without calls go with their agent, though nobody may delete one by itself.
        listed, counts, _, protected = super().get_deleted_objects(objs, request)
        return listed, counts, set(), protected

    def response_add(
        self, request: HttpRequest, obj: Agent, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        return self._deployed(request, obj) or super().response_add(request, obj, *args, **kwargs)

    def response_change(self, request: HttpRequest, obj: Agent) -> HttpResponse:
        return self._deployed(request, obj) or super().response_change(request, obj)

    def _deployed(self, request: HttpRequest, agent: Agent) -> HttpResponse | None:
        if "_playground" in request.POST:
            return redirect("playground", agent.pk)
        if "_deploy" not in request.POST:
            return None
        messages.success(request, f"{agent} is deployed with the newest version of each connector.")
        return redirect(agent)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        context["palette"] = palette.items(context["adminform"].form.chosen)
        context["limits"] = dict(Plan.objects.values_list("pk", "max_tools"))
        if agent := context["original"]:
            pins = agent.deployment.pins.all() if agent.deployment else Pin.objects.none()
            context |= {
                "pins": pins.select_related("version__connector__current").defer(
                    "version__tools_json", "version__connector__current__tools_json"
                ),
                "undeployed_changes": toolset.has_undeployed_changes(agent),
                "deployments": agent.deployments.select_related("deployed_by").order_by("-number")[
                    :20
                ],
                "rules": Rule.objects.filter(Q(requester=agent) | Q(requester=None)),
                "failed_callback": agent.callback_url
                and Callback.objects.filter(call__agent=agent)
                .exclude(tried_at=None)
                .order_by("-tried_at")
                .values_list("error", flat=True)
                .first(),
                **_keys_context(agent, KeyForm()),
            }
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view
        return [
            path("tools/<uuid:connector_id>/", view(self.tools), name="agent_tools"),
            path("<int:agent_id>/keys/", view(require_POST(self.keys)), name="agent_keys"),
            path(
                "<int:agent_id>/rollback/", view(require_POST(self.rollback)), name="agent_rollback"
            ),
            *super().get_urls(),
        ]

    def tools(self, request: HttpRequest, connector_id: UUID) -> HttpResponse:
        """The ticks for one connector, drawn only when someone opens them."""
        if not (self.has_view_or_change_permission(request) or self.has_add_permission(request)):
            raise PermissionDenied
        version = get_object_or_404(Connector, pk=connector_id).latest
        enabled = [tool for tool in version.tools if tool.enabled and not tool.gone]
        return render(request, "agents/ticks.html", {"tools": enabled})

    def rollback(self, request: HttpRequest, agent_id: int) -> HttpResponse:
        agent = self._to_change(request, agent_id)
        number = request.POST.get("number", "")
        earlier = get_object_or_404(agent.deployments, number=number if number.isdecimal() else 0)
        try:
            actions.deploy(agent, by=person_of(request), like=earlier)
        except Refusal as refusal:
            messages.error(request, refusal.message)
        else:
            messages.success(
                request, f"Rolled back to {earlier}. What has been switched off since stays off."
            )
        return redirect(agent)

    def _to_change(self, request: HttpRequest, agent_id: int) -> Agent:
        if not self.has_change_permission(request):
            raise PermissionDenied
        return get_object_or_404(Agent, pk=agent_id)

    def keys(self, request: HttpRequest, agent_id: int) -> HttpResponse:
        """Make or revoke a key. A new one is in this response and nowhere else."""
        agent = self._to_change(request, agent_id)
        form, secret = KeyForm(), None
        if (key_id := request.POST.get("revoke", "")).isdecimal():
            key = get_object_or_404(agent.keys, for_playground=False, pk=key_id)
            key.revoke()
        elif (posted := KeyForm(request.POST)).is_valid():
            secret = actions.issue_key(agent, **posted.cleaned_data)
        else:
            form = posted
        context = _keys_context(agent, form, secret) | {"has_change_permission": True}
        return render(request, "agents/keys.html", context)


def _keys_context(agent: Agent, form: KeyForm, secret: str | None = None) -> dict[str, Any]:
    keys = agent.keys.filter(for_playground=False).select_related("person")
    return {
        "agent": agent,
        "keys": keys,
        "key_form": form,
        "snippets": snippets.for_key(secret or "YOUR_KEY"),
        "secret": secret,
    }
