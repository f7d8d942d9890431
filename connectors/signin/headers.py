"""Secrets sent in headers: the same for all calls, or each person's own."""

from typing import Any

import httpx
from django.http import QueryDict
from rest_framework import serializers

from connectors.lib.validation import StrictSerializer
from connectors.signin.base import Credential, Login, Options
from connectors.signin.named_secrets import NamedSecretsMethod, Rows, value_field

DEFAULT_HEADER = "Authorization"
HEADER_NAME = r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+\Z"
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
        HEADER_NAME,
        max_length=100,
        default=DEFAULT_HEADER,
        allow_blank=True,
        error_messages={"invalid": "A header name has no spaces or colon, such as X-Api-Key."},
    )
    value = value_field()

    def validate_header(self, header: str) -> str:
        if header.lower() in RESERVED:
            raise serializers.ValidationError(f"Studio sets the {header} header itself.")
        return header or DEFAULT_HEADER


class HeadersEntry(Rows):
    credentials = Row(many=True)
    personal = serializers.BooleanField(default=False)

    def validate_credentials(self, rows: list[dict[str, str]]) -> list[dict[str, str]]:
        if len({row["header"].lower() for row in rows}) < len(rows):
            raise serializers.ValidationError(
                f"Two credentials use the same header. A blank name means {DEFAULT_HEADER}."
            )
        return super().validate_credentials(rows)


class Headers(NamedSecretsMethod):
    id = "headers"
    label = "Headers"
    entry = HeadersEntry
    columns = ("key", "header", "value")
    rejected_hint = (
        'Check each header\'s name and value; a token often needs "Bearer " in front. If the '
        "values were rotated, enter the new ones under Sign-in on the connector's page."
    )

    def entry_from_form(self, posted: QueryDict) -> dict[str, Any]:
        return super().entry_from_form(posted) | {"personal": "headers_personal" in posted}

    def is_personal(self, options: Options) -> bool:
        return options["personal"]

    def sign(self, request: httpx.Request, login: Login, credential: Credential) -> None:
        for row in login.options["credentials"]:
            request.headers[row["header"]] = credential.values[row["key"]]
