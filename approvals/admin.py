"""Grants and notification channels. Rules are with the agents, whose calls they can be tried on."""

from typing import Any

from django import forms
from django.conf import settings
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from approvals import notifications
from approvals.models import Channel, Grant
from approvals.rules import grants
from connectors.audit import log
from connectors.audit.history import AuditedAdmin
from connectors.egress import urls
from connectors.lib.people import person_of
from connectors.vault import store


@admin.register(Grant)
class GrantAdmin(AuditedAdmin):
    list_display = ["__str__", "approval__person", "run_id", "granted_by", "expires_at", "state"]
    list_select_related = ["approval__requester", "approval__person", "granted_by"]
    list_display_links = None
    actions = ["revoke", "confirm"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Grant]:
        return Grant.objects.lasting().defer("approval__arguments_json")

    def has_add_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    has_delete_permission = has_add_permission

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return obj is None and super().has_change_permission(request)  # Only through the actions.

    @admin.display
    def state(self, grant: Grant) -> str:
        badge = ("warn", "Suspended") if grant.suspended else ("good", "In force")
        return format_html('<span class="badge {}">{}</span>', *badge)

    @admin.action(description="Revoke", permissions=["change"])
    def revoke(self, request: HttpRequest, chosen: QuerySet[Grant]) -> None:
        for grant in chosen:
            grants.revoke(grant, by=person_of(request))
        # Only now, because one of them may have stood in for another.
        for said in dict.fromkeys(f"Revoked {each}. {grants.outlook(each)}" for each in chosen):
            messages.success(request, said)
        if not chosen:
            messages.info(request, "The chosen grants had already ended.")

    @admin.action(description="Confirm, although asking was turned on", permissions=["change"])
    def confirm(self, request: HttpRequest, chosen: QuerySet[Grant]) -> None:
        for grant in chosen:
            grants.confirm(grant, by=person_of(request))


class ChannelForm(forms.ModelForm):
    url = forms.CharField(
        label="URL",
        required=False,
        max_length=2000,
        validators=[urls.validate_private_url],
        help_text="Not for email. It is kept as a secret. Blank keeps the stored one.",
        widget=forms.TextInput({"class": "vLargeTextField", "autocomplete": "off"}),
    )

    class Meta:
        model = Channel
        fields = ["name", "kind", "url", "requesters", "with_arguments", "enabled"]

    def clean(self) -> None:
        data = self.cleaned_data
        needs_url = data.get("kind", self.instance.kind) != Channel.Kind.EMAIL
        if needs_url and data.get("url") == "" and not store.has(self.instance.secret_name):
            self.add_error("url", "Enter the address that messages go to.")


@admin.register(Channel)
class ChannelAdmin(AuditedAdmin):
    form = ChannelForm
    list_display = ["name", "kind", "state"]
    filter_horizontal = ["requesters"]
    actions = ["send_test"]

    def get_fields(self, request: HttpRequest, obj: Channel | None = None) -> Any:
        has_url = not obj or (obj.kind != obj.Kind.EMAIL and self.has_change_permission(request))
        return [name for name in ChannelForm.Meta.fields if has_url or name != "url"]

    def get_readonly_fields(self, request: HttpRequest, obj: Channel | None = None) -> Any:
        return ["kind"] if obj else []

    def save_model(self, request: HttpRequest, obj: Channel, form: Any, change: bool) -> None:
        if url := form.cleaned_data.get("url"):
            obj.last_error = ""  # It was about the old one.
        super().save_model(request, obj, form, change)
        if url:
            store.put(obj.secret_name, {"url": url})
            log.record("changed", obj, [f"URL: a new one on {urls.origin(url)[1]}"])

    @admin.display
    def state(self, channel: Channel) -> str:
        badge = ("good", "On", "")
        if not channel.enabled:
            badge = ("plain", "Switched off", channel.last_error)
        elif channel.kind == Channel.Kind.EMAIL and not settings.STUDIO_EMAIL_URL:
            badge = ("plain", "Not set up", "Set STUDIO_EMAIL_URL to send mail.")
        elif channel.last_error:
            badge = ("bad", "Failing", channel.last_error)
        return format_html('<span class="badge {}">{}</span> {}', *badge)

    @admin.action(description="Send a test", permissions=["change"])
    def send_test(self, request: HttpRequest, channels: QuerySet[Channel]) -> None:
        for channel in channels:
            try:
                notifications.send_test(channel, by=person_of(request))
            except notifications.CannotTest as reason:
                messages.error(request, f"{channel}: No test was sent. {reason}")
            else:
                said = "The test is on its way. If it fails, this list will say why."
                messages.success(request, f"{channel}: {said}")
