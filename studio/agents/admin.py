import hashlib
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from connectors.models import Connector
from studio.accounts.models import Person
from studio.agents import actions, snippets
from studio.agents.models import Agent, Key, Pin


class ConnectorChoices(forms.ModelMultipleChoiceField):
    def label_from_instance(self, obj: Any) -> str:
        return f"{obj.name} ({obj.slug})"


class AgentForm(forms.ModelForm):
    connectors = ConnectorChoices(
        Connector.objects.all(),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text="The agent's keys get a change here when you deploy.",
    )
    opened_as = forms.CharField(widget=forms.HiddenInput, required=False)

    class Meta:
        model = Agent
        fields = ["name", "slug", "connectors", "owner", "approvers", "rate_limit", "enabled"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        attachments = self.instance.attachments.all() if self.instance.pk else []
        self.attached = {attachment.connector_id: attachment.tools for attachment in attachments}
        self.initial["connectors"] = sorted(self.attached)
        stored = repr([self.initial.get(name) for name in self.Meta.fields])
        self.initial["opened_as"] = hashlib.sha256(stored.encode()).hexdigest()

    def clean(self) -> None:
        # Otherwise an old tab could switch the agent back on, or bring back an approver.
        if self.instance.pk and self.cleaned_data.get("opened_as") != self.initial["opened_as"]:
            raise forms.ValidationError(
                "This agent was changed after you opened the page. Open it again."
            )
        super().clean()


class KeyForm(forms.ModelForm):
    prefix = "key"

    class Meta:
        model = Key
        fields = ["label", "person", "may_name_person"]
        labels = {"may_name_person": "May start runs for any person"}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["person"] = forms.ModelChoiceField(
            Person.objects.filter(is_active=True),
            label="Acts for",
            required=False,
            empty_label="Nobody",
        )


@admin.register(Agent)
class AgentAdmin(admin.ModelAdmin):
    form = AgentForm
    change_form_template = "agents/agent.html"
    list_display = ["name", "slug", "owner", "deployment", "enabled"]
    list_select_related = ["owner", "deployment"]
    search_fields = ["name", "slug"]
    prepopulated_fields = {"slug": ["name"]}
    filter_horizontal = ["approvers"]
    view_on_site = False

    def get_fields(self, request: HttpRequest, obj: Agent | None = None) -> Any:
        # A read-only form can show only what is on the model. The deployment lists connectors.
        if obj and not self.has_change_permission(request, obj):
            return [name for name in AgentForm.Meta.fields if name != "connectors"]
        return [*AgentForm.Meta.fields, "opened_as"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"owner": request.user.pk, **super().get_changeform_initial_data(request)}

    def save_related(self, request: HttpRequest, form: Any, formsets: Any, change: bool) -> None:
        super().save_related(request, form, formsets, change)
        agent, chosen = form.instance, form.cleaned_data["connectors"]
        actions.attach(agent, {connector: form.attached.get(connector.pk) for connector in chosen})
        if "_deploy" in request.POST and (deployment := actions.deploy(agent, by=request.user)):  # type: ignore[arg-type]
            self.log_change(request, agent, f"{deployment}.")

    def response_add(
        self, request: HttpRequest, obj: Agent, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        return self._deployed(request, obj) or super().response_add(request, obj, *args, **kwargs)

    def response_change(self, request: HttpRequest, obj: Agent) -> HttpResponse:
        return self._deployed(request, obj) or super().response_change(request, obj)

    def _deployed(self, request: HttpRequest, agent: Agent) -> HttpResponse | None:
        if "_deploy" not in request.POST:
            return None
        messages.success(request, f"{agent} is deployed with the newest version of each connector.")
        return redirect(agent)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> Any:
        if agent := context["original"]:
            pins = agent.deployment.pins.all() if agent.deployment else Pin.objects.none()
            context |= {
                "pins": pins.select_related("version__connector__current").defer(
                    "version__tools_json", "version__connector__current__tools_json"
                ),
                "undeployed_changes": actions.newest_pins(agent) != actions.deployed_pins(agent),
                **_keys_context(agent, KeyForm()),
            }
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(require_POST(self.keys))
        return [path("<int:agent_id>/keys/", view, name="agent_keys"), *super().get_urls()]

    def keys(self, request: HttpRequest, agent_id: int) -> HttpResponse:
        """Make or revoke a key. A new one is in this response and nowhere else."""
        agent = get_object_or_404(Agent, pk=agent_id)
        if not self.has_change_permission(request, agent):
            raise PermissionDenied
        form, secret = KeyForm(), None
        if (key_id := request.POST.get("revoke", "")).isdecimal():
            key = get_object_or_404(agent.keys, pk=key_id)
            key.revoke()
            self.log_change(request, agent, f"Revoked the key {key}.")
        elif (posted := KeyForm(request.POST)).is_valid():
            secret = actions.issue_key(agent, **posted.cleaned_data)
            self.log_change(request, agent, "Made a key.")
        else:
            form = posted
        context = _keys_context(agent, form, secret) | {"has_change_permission": True}
        return render(request, "agents/keys.html", context)


def _keys_context(agent: Agent, form: KeyForm, secret: str | None = None) -> dict[str, Any]:
    keys = agent.keys.select_related("person")
    return {
        "agent": agent,
        "keys": keys,
        "key_form": form,
        "snippets": snippets.for_key(secret or "YOUR_KEY"),
        "secret": secret,
    }
