"""The set-up page's fields for a webhook tool."""

from typing import Any

from django import forms
from django.http import QueryDict
from rest_framework.exceptions import ValidationError as EntryError

from connectors.admin.forms import SetupForm, messages_of
from connectors.kinds.webhook import Webhook, definition
from connectors.lib import jsontext
from connectors.models import Connector

COLUMNS = ("name", "type", "description", "required")


class WebhookForm(SetupForm):
    new_kind = Webhook.id
    method = forms.ChoiceField(choices=[(method, method) for method in definition.METHODS])
    wait = forms.BooleanField(label="Wait for the response", required=False)
    read_only = forms.BooleanField(label="Only reads data", required=False)
    tool_enabled = forms.BooleanField(label="Agents may use", required=False)
    ask = forms.BooleanField(label="Ask before running", required=False)
    parameters = forms.CharField(required=False)  # Carries the editor's errors.

    def __init__(self, connector: Connector | None, data: QueryDict | None = None) -> None:
        super().__init__(connector, data)
        self.fields["guide"].required = False
        self.fields["url"].widget.attrs["placeholder"] = "https://desk.example.com/escalations"
        self.fields["description"].help_text = "Tells agents when to call it."
        self.fields["slug"].help_text = "The name of the tool, as agents see it."
        tool = connector.latest.tools[0] if connector else None
        self.initial = {
            **self.initial,
            **((connector and connector.latest.webhook) or definition.DEFAULTS),
            "tool_enabled": tool.enabled if tool else True,
            "ask": tool.ask if tool else True,
        }

    def clean(self) -> dict[str, Any]:
        data = super().clean()
        if self.errors:
            return data
        self.connector.slug = data["slug"]
        entry = {key: data[key] for key in ("method", "wait", "read_only")}
        entry["parameters"] = [{key: row[key] for key in COLUMNS} for row in self._rows()]
        try:
            self.proposed = definition.propose(
                self.proposed,
                entry,
                data["description"] or data["name"],
                enabled=data["tool_enabled"],
                ask=data["ask"],
            )
        except EntryError as error:
            raise forms.ValidationError({"parameters": messages_of(error)}) from None
        return data

    def test_request(self) -> dict[str, Any]:
        arguments = {}
        for row in self._rows():
            name, sample = row["name"].strip(), row["sample"]
            try:
                if sample:
                    arguments[name] = sample if row["type"] == "string" else jsontext.loads(sample)
            except ValueError:
                message = f"The test value of {name} must be JSON of type {row['type']}."
                raise forms.ValidationError({"parameters": message}) from None
        [tool], written = self.proposed.tools, jsontext.dumps(arguments)
        if objection := tool.schema.objection(written):
            raise forms.ValidationError({"parameters": f"The test values do not fit: {objection}"})
        return {"tool_json": jsontext.dumps(tool.stored()), "arguments_json": written}

    def _rows(self) -> list[dict[str, str]]:
        keys = (*COLUMNS, "sample")
        columns = (self.posted.getlist(f"parameter_{key}") for key in keys)
        rows = (dict(zip(keys, row, strict=True)) for row in zip(*columns, strict=False))
        return [row for row in rows if row["name"] or row["description"]]
