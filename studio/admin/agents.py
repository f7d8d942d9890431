from typing import Any
from uuid import UUID

from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.utils.html import format_html, format_html_join
from django.views.decorators.http import require_POST

from approvals.models import Rule
from connectors.audit.history import AuditedAdmin
from connectors.lib.people import person_of
from connectors.models import Connector
from studio.admin import deployments, palette, snippets
from studio.admin.agent_forms import AgentForm, KeyForm, PlanForm
from studio.agents import actions
from studio.agents.models import Agent, AgentQuerySet, Plan
from studio.calls.models import Callback
from studio.refusal import Refusal


@admin.register(Plan)
class PlanAdmin(AuditedAdmin):
    form = PlanForm
    list_display = ["name", "slug", "max_tools"]

    def save_model(self, request: HttpRequest, obj: Plan, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        _warn_of_paused(request, Agent.objects.filter(plan=obj))


def _warn_of_paused(request: HttpRequest, agents: AgentQuerySet) -> None:
    if paused := [(agent.get_absolute_url(), agent) for agent in agents.paused()]:
        links = format_html_join(", ", '<a href="{}">{}</a>', paused)
        said = "{} are paused until each" if len(paused) > 1 else "{} is paused until it"
        messages.warning(request, format_html(f"{said} is deployed within its plan.", links))


@admin.register(Agent)
class AgentAdmin(AuditedAdmin):
    form = AgentForm
    change_form_template = "agents/agent.html"
    list_display = ["name", "slug", "state", "owner", "plan", "deployment"]
    list_select_related = ["owner", "plan", "deployment"]
    search_fields = ["name", "slug"]
    filter_horizontal = ["approvers", "users", "user_groups"]
    view_on_site = False

    @admin.display
    def state(self, agent: Agent) -> str:
        badges = [] if agent.enabled else [("plain", "Switched off")]
        if agent.is_paused:
            badges.append(("bad", "Paused"))
        elif agent.deployment is None:
            badges.append(("warn", "Not deployed"))
        return format_html_join(" ", '<span class="badge {}">{}</span>', badges or [("good", "On")])

    @admin.display(description="Callback URL")
    def has_callback(self, agent: Agent) -> str:
        return "Set. Only those who may change the agent can see it." if agent.callback_url else "-"

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        # The list takes a filter on any column, which would spell it out letter by letter.
        is_secret = lookup.startswith("callback_url")
        return not is_secret and super().lookup_allowed(lookup, value, request)

    def get_object(self, request: HttpRequest, *args: Any) -> Agent | None:
        """Two tabs that save at once take turns, so the second is compared with the first."""
        agent = super().get_object(request, *args)
        is_saving = request.method == "POST" and connection.in_atomic_block
        return actions.lock(agent.pk) if agent and is_saving else agent

    def get_fieldsets(self, request: HttpRequest, obj: Agent | None = None) -> Any:
        is_read_only = obj and not self.has_change_permission(request, obj)
        hidden = [] if is_read_only else ["opened_as"]  # It can show only what is on the model.
        folded = {
            "Grants, limits and options": [
                "grant_minutes",
                "rate_limit",
                "search_tools",
                "has_callback" if is_read_only else "callback_url",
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
        _warn_of_paused(request, Agent.objects.filter(pk=agent.pk))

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
            context |= {
                **deployments.describe(agent),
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
        in_part = "rest_of" in request.POST
        number = request.POST.get("rest_of" if in_part else "number", "")
        earlier = get_object_or_404(agent.deployments, number=number if number.isdecimal() else 0)
        try:
            made = actions.deploy(agent, by=person_of(request), like=earlier, in_part=in_part)
        except Refusal as refusal:
            messages.error(request, refusal.message)
        else:
            what = f"{earlier} without {earlier.deleted_text}" if earlier.deleted_pins else earlier
            if made:
                said = f"Rolled back to {what}. What has been switched off since stays off."
                messages.success(request, said)
            else:
                said = f"Nothing was changed. The keys already have the same as in {what}."
                messages.warning(request, said)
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
