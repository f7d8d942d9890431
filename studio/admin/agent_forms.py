import hashlib
from typing import Any

from django import forms

from connectors.lib import slugs
from connectors.models import Connector
from studio.accounts.models import Person
from studio.admin import palette
from studio.agents import actions
from studio.agents.models import Agent, Key, Plan
from studio.refusal import Refusal


class SlugFromName(forms.ModelForm):
    """A slug that is left blank is made from the name, or stays as it was."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if field := self.fields.get("slug"):  # A read-only form has no fields.
            field.required = False
            field.widget.attrs["placeholder"] = self.instance.slug or "Made from the name"

    def clean_slug(self) -> str:
        model = type(self.instance)
        made = slugs.from_name(self.cleaned_data.get("name", ""), model._meta.model_name)
        return (
            self.cleaned_data["slug"] or self.instance.slug or slugs.free(made, model.objects.all())
        )


class PlanForm(SlugFromName):
    class Meta:
        model = Plan
        fields = ["name", "slug", "max_tools"]


class AgentForm(SlugFromName):
    """The palette draws `connectors`. Once valid, `wanted` has them with their ticked tools."""

    connectors = forms.ModelMultipleChoiceField(
        Connector.objects.select_related("current"), required=False
    )
    opened_as = forms.CharField(widget=forms.HiddenInput, required=False)

    class Meta:
        model = Agent
        fields = [
            "name",
            "slug",
            "plan",
            "owner",
            "approvers",
            "grant_minutes",
            "rate_limit",
            "search_tools",
            "callback_url",
            "users",
            "user_groups",
            "enabled",
        ]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        attachments = self.instance.attachments.order_by("connector") if self.instance.pk else []
        self.attached = {attachment.connector_id: attachment.tools for attachment in attachments}
        self.wanted: actions.Wanted = {}
        stored = repr([self.attached, *(self.initial.get(name) for name in self.Meta.fields)])
        self.initial["opened_as"] = hashlib.sha256(stored.encode()).hexdigest()

    @property
    def chosen(self) -> dict[Any, list[str] | None]:
        """By connector id: what was posted, or else what is stored."""
        return {c.pk: tools for c, tools in self.wanted.items()} if self.is_bound else self.attached

    def clean(self) -> None:
        super().clean()
        self.wanted = {
            connector: palette.ticked(connector, self.data, self.attached.get(connector.pk))
            for connector in self.cleaned_data.get("connectors", [])
        }
        if self.instance.pk and self.cleaned_data.get("opened_as") != self.initial["opened_as"]:
            self._refuse_to_undo_changes()
        # A smaller plan can be saved by itself. That pauses the agent.
        if self.chosen != self.attached or "_deploy" in self.data:
            try:
                actions.check_attachments(self.cleaned_data.get("plan"), self.wanted)
            except Refusal as refusal:
                raise forms.ValidationError(refusal.message) from None

    def _refuse_to_undo_changes(self) -> None:
        """An old tab could switch the agent back on, or bring back an approver. One that asks
        for just what is saved, as after Back or a second click, undoes nothing."""
        # Not `changed_data`, which compares some fields with what the old page was given.
        shown = (self[name] for name in AgentForm.Meta.fields)
        differing = [str(f.label) for f in shown if f.field.has_changed(f.initial, f.data)]
        if self.chosen != self.attached:
            differing.append("Connectors")
        if differing:
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["opened_as"] = self.initial["opened_as"]
            raise forms.ValidationError(
                "This agent was changed after you opened the page, so nothing was saved. "
                f"These differ from what is saved now: {', '.join(differing)}. "
                "Open it again to see that, or save again to replace it."
            )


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
