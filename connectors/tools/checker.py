"""One check of arguments against a schema. `schemas` also runs this file as a program.

It imports nothing of Studio's, so that it starts quickly and stays small.
"""

import json
import resource
import signal
import sys
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import quote

import jsonschema_rs
import regex
from jsonschema_rs import ValidationError, ValidationErrorKind

MOST_MEMORY = 2**30
# For a schema that names no draft. Many servers write an older one without saying so.
DRAFTS = [
    "https://json-schema.org/draft/2020-12/schema",
    "http://json-schema.org/draft-07/schema#",
    "http://json-schema.org/draft-04/schema#",
]
OTHER_DRAFTS = [
    "https://json-schema.org/draft/2019-09/schema",
    "http://json-schema.org/draft-06/schema#",
]
# A schema with one broken reference or pattern is checked without these.
MAY_NOT_COMPILE = {"$ref", "$dynamicRef", "$id", "patternProperties"}
NEED_THE_REST = {"additionalProperties", "unevaluatedProperties", "not", "if", "oneOf"}
# All that is not ASCII, because a class of just the letters is too large to repeat 255 times.
LETTERS = "A-Za-z0-9_\x80-\U0010ffff"
ALTERNATIVES = (ValidationErrorKind.AnyOf, ValidationErrorKind.OneOfNotValid)


class Pattern:
    """The library's own \\w and \\d are ASCII only, and would refuse what Python servers accept."""

    def __init__(self, schema: Any, pattern: Any, path: Any) -> None:
        self.pattern = pattern

    def validate(self, value: Any) -> None:
        with suppress(regex.error):
            if isinstance(value, str) and not regex.search(self.pattern, value):
                raise ValueError(
                    f"{json.dumps(value, ensure_ascii=False)} does not match {self.pattern}"
                )


def with_draft(schema_json: str) -> dict[str, Any] | None:
    """The schema, naming a draft in which it is valid."""
    schema = _read(schema_json, object_hook=_tolerant)
    named = str(schema.get("$schema")).rstrip("#")
    for draft in [d for d in DRAFTS + OTHER_DRAFTS if d.rstrip("#") == named] or DRAFTS:
        with suppress(ValueError):
            if jsonschema_rs.meta.is_valid(drafted := schema | {"$schema": draft}):
                return drafted
    return None


def _tolerant(part: dict[str, Any]) -> dict[str, Any]:
    """One object of a schema, without what would make the library refuse too much."""
    for key in ("$ref", "$id"):  # Servers leave brackets and spaces unescaped.
        if isinstance(part.get(key), str):
            part[key] = quote(part[key], safe="/:#%$?=&", errors="replace")
    for key in ("contentEncoding", "contentMediaType"):  # Later drafts made these mere notes.
        if isinstance(part.get(key), str):
            del part[key]
    if isinstance(patterns := part.get("patternProperties"), dict):  # See `Pattern`.
        part["patternProperties"] = {_any_letters(key): rule for key, rule in patterns.items()}
    for key in ("enum", "const", "pattern"):  # Masked when listed, so the real value is not known.
        if isinstance(part.get(key), str | list) and "[secret]" in str(part[key]):
            del part[key]
    return part


def _any_letters(pattern: str) -> str:
    def widened(found: Any) -> str:
        if found[0] == r"\w":
            return f"[{LETTERS}]"
        return regex.sub(r"\\.", lambda e: LETTERS if e[0] == r"\w" else e[0], found[0])

    return regex.sub(r"\\.|\[(?:\\.|[^]\\])*\]", widened, pattern)  # An escape, or a class.


def validator_for(schema_json: str) -> Any:
    """None for a schema that cannot be used."""
    if (schema := with_draft(schema_json)) is None:
        return None
    return _compiled(schema) or _compiled(json.loads(json.dumps(schema), object_hook=_simplified))


def _compiled(schema: dict[str, Any]) -> Any:
    with suppress(ValueError, jsonschema_rs.ReferencingError):
        return jsonschema_rs.validator_for(
            schema,
            validate_formats=False,
            retriever=lambda address: {},  # A remote $ref is not fetched, and allows all.
            keywords={"pattern": Pattern},
        )
    return None


def _simplified(part: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in part.items() if key not in MAY_NOT_COMPILE | NEED_THE_REST}


def objection(validator: Any, arguments_json: str) -> str | None:
    if validator is None or validator.is_valid(arguments := _read(arguments_json)):
        return None
    try:
        validator.validate(arguments)
    except ValidationError as error:
        return _describe(error)
    return None


def _describe(error: ValidationError) -> str:
    # Of several alternatives, the one that got furthest was probably meant.
    while isinstance(error.kind, ALTERNATIVES) and any(error.kind.context):
        failed = [each for alternative in error.kind.context for each in alternative]
        if _how_far(furthest := max(failed, key=_how_far)) == (len(error.instance_path), False):
            break  # It has none of their types.
        error = furthest
    place, message = ".".join(map(str, error.instance_path)), error.message
    if len(message) > 300:  # It starts with the value, and ends with the rule that it broke.
        message = f"{message[:100]}… {message[-180:]}"
    return f"{place}: {message}" if place else message


def _how_far(error: ValidationError) -> tuple[int, bool]:
    return len(error.instance_path), not isinstance(error.kind, ValidationErrorKind.Type)


def _read(text: str, **options: Any) -> Any:
    """With stand-ins for what the library cannot hold: infinity, and half a surrogate pair."""
    if "\\ud" in text:
        written = json.dumps(json.loads(text, parse_float=_finite), ensure_ascii=False)
        text = written.encode(errors="replace").decode()
    return json.loads(text, parse_float=_finite, **options)


def _finite(number: str) -> float:
    return max(-sys.float_info.max, min(float(number), sys.float_info.max))


def _serve() -> None:
    """Each question is three lines: the seconds allowed, the schema and the arguments."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS refuses it.
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    remembered = lru_cache(maxsize=256)(validator_for)
    for seconds, schema_json, arguments_json in zip(*[sys.stdin] * 3, strict=False):
        # In processor time, so that a busy machine refuses nothing. The signal ends the process.
        signal.setitimer(signal.ITIMER_PROF, float(seconds))
        print(json.dumps(objection(remembered(schema_json), arguments_json)), flush=True)


if __name__ == "__main__":
    with suppress(MemoryError, BrokenPipeError):
        _serve()
