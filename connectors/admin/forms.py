"""The set-up page's fields."""

import re
from datetime import timedelta
from typing import Any
from uuid import UUID, uuid4

from django import forms
from django.core import signing
from django.http import QueryDict
from rest_framework.exceptions import ValidationError as EntryError

from connectors import actions, kinds, signin
from connectors.admin import switches
from connectors.egress.urls import validate_url
from connectors.kinds.mcp import Mcp
from connectors.lib import slugs, text, validation
from connectors.models import (
    MAX_TIMEOUT,
    Connector,
    Endpoint,
    Version,
    default_timeout,
    validate_connector_slug,
)
from connectors.signin.base import Secrets
from connectors.targets import extras

_ids = signing.TimestampSigner(salt="connector id")


def messages_of(error: EntryError) -> list[str]:
    """DRF's own messages say "this field", and here they are not shown beside it."""
    return list(
        dict.fromkeys(
            re.sub("^This field", str(place[-1]).replace("_", " ").capitalize(), message)
            if place
            else message
            for place, message in validation.flatten(error.detail)
        )
    )


def _slug_of(typed: str, name: str) -> str:
    return typed or slugs.free(slugs.from_name(name, "connector"), Connector.objects.all())


def _future_id(posted: QueryDict) -> UUID:
    """A new connector has its id from when the page opens, for its External ID and its tester's
    account. It is signed, so that nobody can choose that of another."""
    try:
        return UUID(_ids.unsign(posted.get("future_id", ""), max_age=timedelta(days=7)))
    except signing.BadSignature:
        return uuid4()


class PairsField(forms.CharField):
    """A dictionary, typed as one line for each entry."""

    def __init__(self, pairs: extras.QueryField, *, label: str, example: str) -> None:
        widget = forms.Textarea({"rows": 2, "placeholder": example})
        super().__init__(label=label, required=False, widget=widget)
        self.pairs = pairs

    def prepare_value(self, value: Any) -> Any:
        return self.pairs.as_lines(value) if isinstance(value, dict) else value

    def clean(self, value: Any) -> dict[str, str]:
        try:
            return self.pairs.from_lines(super().clean(value))
        except EntryError as error:
            raise forms.ValidationError(messages_of(error)) from None


class EndpointForm(forms.Form):
    """What a test needs. Once valid, it has the `proposed` version and its `secrets`."""

    url = forms.CharField(
        label="URL",
        max_length=2000,
        validators=[validate_url],
        widget=forms.URLInput({"placeholder": "https://crm.example.com/mcp"}),
    )
    transport = forms.ChoiceField(choices=Endpoint.Transport.choices)
    timeout = forms.IntegerField(
        label="Time limit (seconds)", min_value=1, max_value=MAX_TIMEOUT, initial=default_timeout
    )
    headers = PairsField(extras.HeadersField(), label="Headers", example="X-Api-Version: 2")
    query = PairsField(extras.QueryField(), label="Query parameters", example="region=eu")
    signin = forms.ChoiceField(
        label="Sign-in", choices=[(method.id, method.label) for method in signin.METHODS.values()]
    )
    allow_http = forms.BooleanField(
        label="Accept plain http: the credentials then cross the internet unencrypted",
        required=False,
    )
    new_kind = Mcp.id
    proposed: Version
    secrets: Secrets
    own_keys: Secrets = {}  # Where each person adds their own, what was typed is the tester's.

    def __init__(self, connector: Connector | None, data: QueryDict | None = None) -> None:
        self.posted = data or QueryDict()
        self.is_new = connector is None
        self.connector = connector or Connector(pk=_future_id(self.posted), kind=self.new_kind)
        initial = {} if connector is None else vars(connector) | connector.latest.state()
        super().__init__(data, initial=initial, label_suffix="")
        if "transport" not in kinds.of(self.connector).fields():
            del self.fields["transport"]

    def clean(self) -> dict[str, Any]:
        data, current = self.cleaned_data, self.connector.current
        if self.is_new and (made := Connector.objects.filter(pk=self.connector.pk).first()):
            raise forms.ValidationError(
                f"This page has already created {made}. Open that to change it, "
                "or reload this page to add another."
            )
        if any(name in self.errors for name in EndpointForm.base_fields):
            return data
        entry = signin.METHODS[data["signin"]].entry_from_form(self.posted)
        try:
            columns, entered = signin.read(
                {"method": data["signin"], **entry}, current, data["url"]
            )
        except EntryError as error:
            raise forms.ValidationError({"signin": messages_of(error)}) from None
        typed = {"url", "transport", "timeout", "allow_http", "headers", "query"}
        columns |= {name: data[name] for name in data.keys() & typed}
        self.proposed = self.connector.propose(**columns)
        if self.proposed.signin_options.get("personal"):
            self.own_keys, entered = entered, {}
            if self.own_keys and len(self.own_keys) < len(
                self.proposed.signin_options["credentials"]
            ):
                raise forms.ValidationError({"signin": "Enter all of your own values, or none."})
        self.secrets = actions.complete_secrets(self.proposed, entered)
        return data

    @property
    def future_id(self) -> str:
        return _ids.sign(str(self.connector.pk))

    def test_request(self) -> dict[str, Any]:
        """What a test is to do besides listing the tools, as columns of a `Draft`."""
        if "enrich" not in self.posted:
            return {}
        about: dict[str, Any] = {
            key: text.typed(self.posted, key) for key in ("name", "description", "guide")
        }
        about["slug"] = self.connector.slug or _slug_of(
            text.typed(self.posted, "slug"), about["name"]
        )
        ticked = set(self.posted.getlist("enabled"))
        about["enabled"] = {key: key in ticked for key in switches.shown_keys(self.posted)}
        return {"guide_request": about}


class SetupForm(EndpointForm):
    name = forms.CharField(max_length=100, show_hidden_initial=True)
    slug = forms.CharField(
        max_length=40,
        required=False,
        help_text="Agents see tools as slug__tool. Left blank, it is made from the name.",
    )
    description = forms.CharField(
        widget=forms.Textarea({"rows": 2}),
        help_text="What this system is.",
        show_hidden_initial=True,
    )
    guide = forms.CharField(
        widget=forms.Textarea({"rows": 2}),
        help_text="Tells agents when and how to use it. One sentence is enough.",
    )

    def __init__(self, connector: Connector | None, data: QueryDict | None = None) -> None:
        super().__init__(connector, data)
        if connector:
            self.fields["slug"].disabled = True
            self.fields["slug"].help_text = "Agents see tools as slug__tool, so it cannot change."
            # One that came from a file may lack these, and its switches must still be savable.
            self.fields["description"].required = self.fields["guide"].required = False

    def clean_guide(self) -> str:
        return self.cleaned_data["guide"].replace("\r\n", "\n")

    def clean_name(self) -> str:
        return self._if_edited("name")

    def clean_description(self) -> str:
        return self._if_edited("description").replace("\r\n", "\n")

    def _if_edited(self, name: str) -> str:
        """These have no versions, so an old tab that left one alone must not put it back."""
        is_edited = self.is_new or name in self.changed_data
        return self.cleaned_data[name] if is_edited else getattr(self.connector, name)

    def clean_slug(self) -> str:
        slug = self.cleaned_data["slug"]
        if self.is_new and (slug or "name" in self.cleaned_data):
            slug = _slug_of(slug, self.cleaned_data.get("name", ""))
            validate_connector_slug(slug)
            if Connector.objects.filter(slug=slug).exists():
                raise forms.ValidationError(f"Another connector has the slug {slug}.")
        return slug
