"""A connector's plain headers and query parameters: settings that go with any sign-in method."""

import re
from typing import Any
from urllib.parse import quote, unquote_plus, urlencode

import httpx
from rest_framework import serializers

from connectors.lib.secrecy import Secrecy, secrecy
from connectors.signin.headers import HEADER_NAME, RESERVED

MOST, LONGEST_NAME, LONGEST_VALUE = 30, 100, 2000


class QueryField(serializers.DictField):
    separator = "="

    def __init__(self) -> None:
        child = serializers.CharField(max_length=LONGEST_VALUE, allow_blank=True)
        super().__init__(required=False, child=child)

    def to_internal_value(self, data: Any) -> dict[str, str]:
        if isinstance(data, dict):  # JSON may have true where YAML has the text.
            data = {k: str(v).lower() if isinstance(v, bool) else v for k, v in data.items()}
        values = super().to_internal_value(data)
        if len(values) > MOST:
            raise serializers.ValidationError(f"Give at most {MOST}.")
        for name, value in values.items():
            if problem := self.objection(name, value):
                raise serializers.ValidationError(problem)
        return dict(sorted(values.items()))

    @classmethod
    def as_lines(cls, values: dict[str, str]) -> str:
        return "\n".join(f"{name}{cls.separator}{value}" for name, value in values.items())

    def from_lines(self, text: str) -> dict[str, str]:
        values = {}
        for line in filter(str.strip, text.splitlines()):
            name, found, value = (part.strip() for part in line.partition(self.separator.strip()))
            if not found:
                raise serializers.ValidationError(f"Write each line as name{self.separator}value.")
            if name in values:
                raise serializers.ValidationError(f"{name} is there twice.")
            values[name] = value
        return self.run_validation(values)

    def objection(self, name: str, value: str) -> str | None:
        if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
            return f"A name must be one line of 1 to {LONGEST_NAME} characters."
        if secrecy(name, value) == Secrecy.CERTAIN:
            return (
                f"{name} looks like a credential. Enter it under Sign-in (signin, in a file), "
                "where it is stored encrypted."
            )
        return None


class HeadersField(QueryField):
    separator = ": "

    def to_internal_value(self, data: Any) -> dict[str, str]:
        headers = super().to_internal_value(data)
        if len({name.lower() for name in headers}) < len(headers):
            raise serializers.ValidationError("Two headers differ only in case.")
        return headers

    def objection(self, name: str, value: str) -> str | None:
        if not re.match(HEADER_NAME, name):
            return "A header's name has no spaces or colon, such as X-Api-Version."
        if name.lower() in RESERVED:
            return f"Studio sets the {name} header itself."
        if not (value.isascii() and value.isprintable()):
            return f"The value of {name} must be one line of plain ASCII."
        return super().objection(name, value)


def add_to(request: httpx.Request, headers: dict[str, str], query: dict[str, str]) -> None:
    """They replace any of the same name, so that an agent's arguments cannot undo them."""
    if headers:
        request.headers.update(headers)
    if query:
        pairs = request.url.query.decode().split("&")
        kept = [p for p in pairs if p and unquote_plus(p.partition("=")[0]) not in query]
        written = "&".join([*kept, urlencode(query, quote_via=quote)])
        request.url = request.url.copy_with(query=written.encode())
