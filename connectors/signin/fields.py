"""Methods whose set-up is a fixed set of fields."""

from collections.abc import Callable
from typing import Any

import httpx
from django.http import QueryDict
from rest_framework import serializers

from connectors.lib.validation import StrictSerializer
from connectors.signin.base import Credential, Login, Method, Options, Secrets


def secret(label: str, **more: Any) -> serializers.CharField:
    return serializers.CharField(
        label=label, default="", allow_blank=True, max_length=4000, write_only=True, **more
    )


def optional(label: str, pattern: str = r"^[ -~]*\Z", **more: Any) -> serializers.RegexField:
    return serializers.RegexField(
        pattern, label=label, default="", allow_blank=True, max_length=2000, **more
    )


def scopes(label: str, **more: Any) -> serializers.RegexField:
    invalid = {"invalid": "Scopes are plain words with spaces between, without quotes."}
    return optional(label, r"^[ !#-\[\]-~]*\Z", error_messages=invalid, **more)


class FieldsMethod(Method):
    """One serializer describes the entry in a file and the fields on the page."""

    template = "connectors/signin/fields.html"
    entry: type[StrictSerializer] = StrictSerializer
    help = ""

    @property
    def fields(self) -> dict[str, Any]:
        return dict(self.entry().fields)

    def read(
        self, entry: dict[str, Any], stored: Options | None, url: str
    ) -> tuple[Options, Secrets]:
        fields = self.fields
        kept = {name: value for name, value in (stored or {}).items() if name in fields}
        values = self.entry(context={"url": url}).run_validation(kept | entry)
        options = {name: value for name, value in values.items() if not fields[name].write_only}
        return options, {
            name: value for name, value in values.items() if name not in options and value
        }

    def write(self, options: Options, reference: Callable[[str], str]) -> dict[str, Any]:
        plain = {name: options[name] for name in self.fields if name in options}
        return plain | {name: reference(name) for name in self.secret_keys(options)}

    def entry_from_form(self, posted: QueryDict) -> dict[str, Any]:
        return {
            name: f"{self.id}_{name}" in posted
            if isinstance(field, serializers.BooleanField)
            else posted.get(f"{self.id}_{name}", "")
            for name, field in self.fields.items()
        }

    def secret_keys(self, options: Options) -> list[str]:
        return [name for name, field in self.fields.items() if field.write_only]

    def inputs(self, options: Options) -> list[dict[str, Any]]:
        """For the template."""
        stored = self.secret_keys(options) if options else []
        return [
            {
                "name": f"{self.id}_{name}",
                "key": name,
                "field": field,
                "value": options.get(name, ""),
                "is_tick": isinstance(field, serializers.BooleanField),
                "is_stored": name in stored,
            }
            for name, field in self.fields.items()
        ]


class BearerMethod(FieldsMethod):
    """Sends a token from an OAuth token endpoint."""

    needs_https = True

    def renews(self, options: Options) -> bool:
        return True

    def sign(self, request: httpx.Request, login: Login, credential: Credential) -> None:
        request.headers["Authorization"] = f"Bearer {credential.values['token']}"
