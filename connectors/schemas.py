"""Checking arguments against a tool's input schema."""

import json
from typing import Any

import jsonschema
import regex
from jsonschema.exceptions import best_match
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.exceptions import Unresolvable

from connectors import bounded, jsontext, text

SECONDS, SECONDS_A_MEGABYTE = 0.5, 4
# For a schema that names no draft. Many servers write an older one without saying so.
DRAFTS: list[Any] = [
    jsonschema.Draft202012Validator,
    jsonschema.Draft7Validator,
    jsonschema.Draft4Validator,
]


class Schema:
    def __init__(self, schema: dict[str, Any]) -> None:
        self.text = jsontext.dumps(schema)
        # The validator cannot mix floats with the Decimals that keep numbers exact.
        plain = json.loads(self.text)
        drafts = DRAFTS
        if isinstance(plain.get("$schema"), str):
            drafts = [jsonschema.validators.validator_for(plain, default=DRAFTS[0])]
        self._validator: Validator | None = None
        for draft in drafts:
            if draft(draft.META_SCHEMA).is_valid(plain):
                # With an empty registry, a remote $ref is never fetched.
                self._validator = bounded.draft(draft)(plain, registry=Registry())
                break

    @property
    def is_valid(self) -> bool:
        return self._validator is not None

    def objection(self, arguments_json: str) -> str | None:
        """Why the arguments do not fit. What cannot be checked here is left to the server."""
        if self._validator is None:
            return None
        try:
            with bounded.within(SECONDS + SECONDS_A_MEGABYTE * len(arguments_json) / 2**20):
                errors = self._validator.iter_errors(json.loads(arguments_json))
                error = best_match(error for _, error in zip(range(20), errors, strict=False))
        except TimeoutError:
            return "They take too long to check against the tool's schema."
        except (Unresolvable, regex.error, RecursionError, ArithmeticError):
            return None
        if error is None:
            return None
        place = ".".join(map(str, error.absolute_path))
        message = error.message
        if len(message) > 300:  # It starts with the value, and ends with the rule that it broke.
            message = f"{message[:100]}… {message[-180:]}"
        return text.excerpt(f"{place}: {message}" if place else message)
