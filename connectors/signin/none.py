"""A server that needs no sign-in."""

from collections.abc import Callable
from typing import Any

from django.http import QueryDict
from rest_framework.exceptions import ValidationError

from connectors.signin.base import Method, Options, Secrets


class NoSignIn(Method):
    id = "none"
    label = "None"
    rejected_hint = "It needs a sign-in: choose a method under Sign-in on the connector's page."

    def read(self, entry: dict[str, Any], stored: Options | None) -> tuple[Options, Secrets]:
        if entry:
            raise ValidationError({str(key): "The method none has no such key." for key in entry})
        return {}, {}

    def write(self, options: Options, reference: Callable[[str], str]) -> dict[str, Any]:
        return {}

    def entry_from_form(self, posted: QueryDict) -> dict[str, Any]:
        return {}

    def secret_keys(self, options: Options) -> list[str]:
        return []

    def headers(self, options: Options, secrets: Secrets) -> dict[str, str]:
        return {}
