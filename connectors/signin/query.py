"""Secrets added to the query string at the last moment, so that no stored URL has them."""

from urllib.parse import quote, urlencode

import httpx
from rest_framework import serializers

from connectors.lib.validation import StrictSerializer
from connectors.signin.base import Credential, Login
from connectors.signin.named_secrets import NamedSecretsMethod, Rows, value_field


class Row(StrictSerializer):
    key = serializers.RegexField(
        r"^[A-Za-z0-9_.~$\[\]-]+\Z",
        max_length=64,
        error_messages=dict.fromkeys(
            ["invalid", "blank"], "Give the parameter's name, such as api_key."
        ),
    )
    value = value_field()


class QueryEntry(Rows):
    credentials = Row(many=True)


class Query(NamedSecretsMethod):
    id = "query"
    label = "Query parameters"
    entry = QueryEntry
    columns = ("key", "value")
    rejected_hint = (
        "Check each parameter's name and value. If the values were rotated, enter the new ones "
        "under Sign-in on the connector's page."
    )

    def sign(self, request: httpx.Request, login: Login, credential: Credential) -> None:
        url = request.url
        # An SSE server may already have put them in the address that it gave us.
        present = url.params.multi_items() if url.query else []
        added = urlencode(
            [pair for pair in credential.values.items() if pair not in present], quote_via=quote
        )
        request.url = url.copy_with(query=b"&".join(filter(None, [url.query, added.encode()])))
