"""Methods whose set-up is a list of named secrets."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import QueryDict
from rest_framework import serializers

from connectors.lib.secrecy import Secrecy, is_surely_a_setting, secrecy
from connectors.lib.validation import StrictSerializer
from connectors.signin.base import Method, Options, Secrets


def value_field() -> serializers.RegexField:
    invalid = {"invalid": "A value must be one line of plain ASCII. Copy it again."}
    return serializers.RegexField(
        r"^[ -~]+\Z", max_length=16_000, default="", allow_blank=True, error_messages=invalid
    )


class Rows(StrictSerializer):
    def validate_credentials(self, rows: list[dict[str, str]]) -> list[dict[str, str]]:
        limit = settings.STUDIO_MAX_CREDENTIALS
        if not 1 <= len(rows) <= limit:
            raise serializers.ValidationError(f"Give between 1 and {limit} credentials.")
        if len({row["key"] for row in rows}) < len(rows):
            raise serializers.ValidationError("Two credentials have the same key.")
        return rows


class NamedSecretsMethod(Method):
    template = "connectors/signin/rows.html"
    entry: type[Rows]
    columns: tuple[str, ...]

    def read(
        self, entry: dict[str, Any], stored: Options | None, url: str
    ) -> tuple[Options, Secrets]:
        values = self.entry().run_validation((stored or {}) | entry)
        rows = [dict(row) for row in values["credentials"]]
        entered = {row["key"]: value for row in rows if (value := row.pop("value"))}
        return {**values, "credentials": rows}, entered

    def write(self, options: Options, reference: Callable[[str], str]) -> dict[str, Any]:
        shared = self.secret_keys(options)
        rows = [
            {name: row[name] for name in self.columns if name in row}
            | ({"value": reference(row["key"])} if shared else {})
            for row in options["credentials"]
        ]
        return options | {"credentials": rows}

    def entry_from_form(self, posted: QueryDict) -> dict[str, Any]:
        rows = zip(*(posted.getlist(f"{self.id}_{name}") for name in self.columns), strict=False)
        return {
            "credentials": [dict(zip(self.columns, row, strict=True)) for row in rows if any(row)]
        }

    def secret_keys(self, options: Options) -> list[str]:
        return [] if self.is_personal(options) else [row["key"] for row in options["credentials"]]

    def to_mask(self, options: Options, values: Secrets) -> list[str]:
        """A row can hold a mere setting, such as an API's version, which results also contain."""
        evident, doubtful = [], []
        for row in options["credentials"]:
            names, value = {row["key"], row.get("header", row["key"])}, values.get(row["key"], "")
            if any(secrecy(name, value) > Secrecy.SETTING for name in names):
                evident.append(value)
            elif not any(is_surely_a_setting(name, value) for name in names):
                doubtful.append(value)
        return evident or doubtful  # Some row is what signs in, however harmless it looks.
