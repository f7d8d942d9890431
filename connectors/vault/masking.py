"""Hiding a secret that a server echoes."""

import json
import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote, quote_plus

from connectors import jsontext

MASK = "[secret]"
SHORTEST = 8  # Masking anything shorter would damage ordinary text.


class Masker:
    def __init__(self, secrets: Iterable[str]) -> None:
        # "Bearer abc…" is also echoed as just its token, and a cookie as just its value.
        parts = {
            part
            for secret in secrets
            for part in (secret, secret.partition(" ")[2], *re.findall(r"=([^;\s]+)", secret))
            if len(part) >= SHORTEST
        }
        spellings = {
            spelling
            for part in parts
            for spelling in (
                part,
                _escaped(part),
                part.replace("/", "\\/"),
                quote(part, safe=""),
                quote_plus(part),
            )
        }
        self._spellings = sorted(spellings, key=len, reverse=True)
        self._in_json = [_escaped(spelling) for spelling in self._spellings]

    def __repr__(self) -> str:
        return "<Masker>"

    def text(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, MASK)
        return text

    def value(self, value: Any, *, keep_names: bool = False) -> Any:
        """A JSON value without the secrets. `keep_names` spares a schema's property names."""
        if not self._spellings:
            return value
        written = jsontext.dumps(value)
        return self._walk(value, keep_names) if any(s in written for s in self._in_json) else value

    def _walk(self, value: Any, keep_names: bool) -> Any:
        if isinstance(value, dict) and keep_names:
            return {
                k: v if k in ("required", "$ref") else self._walk(v, True) for k, v in value.items()
            }
        if isinstance(value, dict):
            return {self.text(key): self._walk(item, False) for key, item in value.items()}
        if isinstance(value, list):
            return [self._walk(item, keep_names) for item in value]
        masked = self.text(str(value))
        return value if masked == str(value) else masked


def _escaped(text: str) -> str:
    return json.dumps(text)[1:-1]
