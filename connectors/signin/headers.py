"""Fixed secrets, each sent in a header."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.http import QueryDict
from rest_framework import serializers

from connectors.signin.base import Method, Options, Secrets
from connectors.strict import StrictSerializer

DEFAULT_HEADER = "Authorization"
# Studio sets these itself. Another value would send the request elsewhere or break its framing.
RESERVED = {
    *("accept", "accept-encoding", "connection", "content-encoding", "content-length"),
    *("content-type", "host", "last-event-id", "transfer-encoding", "upgrade"),
    *("mcp-method", "mcp-name", "mcp-protocol-version", "mcp-session-id"),
    *("webhook-id", "webhook-signature", "webhook-timestamp"),
    *("x-agent-studio-signature", "x-agent-studio-timestamp"),
}


class Row(StrictSerializer):
    key = serializers.RegexField(
        r"^[\w .-]+\Z",
        max_length=64,
        error_messages={
            "invalid": "A credential key is a plain name, such as token.",
            "blank": "Each credential needs a key: a plain name, such as token.",
        },
    )
    header = serializers.RegexField(
        r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+\Z",
        max_length=100,
        default="",
        allow_blank=True,
        error_messages={"invalid": "A header name has no spaces or colon, such as X-Api-Key."},
    )
    value = serializers.RegexField(
        r"^[ -~]+\Z",
        max_length=16_000,
        default="",
        allow_blank=True,
        error_messages={"invalid": "A value must be one line of plain ASCII. Copy it again."},
    )

    def validate_header(self, header: str) -> str:
        if header.lower() in RESERVED:
            raise serializers.ValidationError(f"Studio sets the {header} header itself.")
        return header


class Entry(StrictSerializer):
    not_built = ("personal",)
    credentials = Row(many=True)

    def validate_credentials(self, rows: list[dict[str, str]]) -> list[dict[str, str]]:
        limit = settings.STUDIO_MAX_CREDENTIALS
        if not 1 <= len(rows) <= limit:
            raise serializers.ValidationError(f"Give between 1 and {limit} credentials.")
        if len({row["key"] for row in rows}) < len(rows):
            raise serializers.ValidationError("Two credentials have the same key.")
        if len({(row["header"] or DEFAULT_HEADER).lower() for row in rows}) < len(rows):
            raise serializers.ValidationError(
                f"Two credentials use the same header. A blank name means {DEFAULT_HEADER}."
            )
        return rows


class Headers(Method):
    id = "headers"
    label = "Headers"
    rejected_hint = (
        'Check each header\'s name and value; a token often needs "Bearer " in front. If the '
        "values were rotated, enter the new ones under Sign-in on the connector's page."
    )

    def read(self, entry: dict[str, Any], stored: Options | None) -> tuple[Options, Secrets]:
        if stored and not entry:
            return stored, {}
        checked = Entry(data=entry)
        checked.is_valid(raise_exception=True)
        rows = checked.validated_data["credentials"]
        return (
            {
                "credentials": [
                    {"key": r["key"], "header": r["header"] or DEFAULT_HEADER} for r in rows
                ]
            },
            {row["key"]: row["value"] for row in rows if row["value"]},
        )

    def write(self, options: Options, reference: Callable[[str], str]) -> dict[str, Any]:
        return {
            "credentials": [
                {"key": row["key"], "header": row["header"], "value": reference(row["key"])}
                for row in options["credentials"]
            ]
        }

    def entry_from_form(self, posted: QueryDict) -> dict[str, Any]:
        names = ("key", "header", "value")
        rows = zip(*(posted.getlist(f"credential_{name}") for name in names), strict=False)
        return {"credentials": [dict(zip(names, row, strict=True)) for row in rows if any(row)]}

    def secret_keys(self, options: Options) -> list[str]:
        return [row["key"] for row in options["credentials"]]

    def headers(self, options: Options, secrets: Secrets) -> dict[str, str]:
        return {row["header"]: secrets[row["key"]] for row in options["credentials"]}
