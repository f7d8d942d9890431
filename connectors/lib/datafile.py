"""Reading JSON, JSON with comments, or YAML into plain data. It never reads the environment."""

import json
import math
from typing import Any

from django.conf import settings
from django.core.exceptions import ValidationError

from connectors.lib import text, yamltext

MAX_COMMENTED_LENGTH = 200_000  # The library that reads comments is slow.
MAX_DEPTH = 100
ALIASES = "The file's aliases make it over twenty times its size."
TOO_DEEP = f"The file is nested more than {MAX_DEPTH} deep, the limit."


def read(content: bytes) -> Any:
    """Raises a ValidationError, which never quotes the file: it may hold secrets."""
    if len(content) > (limit := settings.STUDIO_MAX_UPLOAD_BYTES):
        raise ValidationError(f"The file is over {text.size(limit)}, the limit.")
    try:
        source = content.decode(json.detect_encoding(content))
        if not source.strip():
            raise ValidationError("The file is empty.")
        if not source.lstrip().startswith(("{", "[", "/")):
            return _yaml(source)
        data = _json(source)
    except UnicodeError as error:
        line = content[: getattr(error, "start", 0)].count(b"\n") + 1
        raise ValidationError(f"Line {line} is not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise ValidationError("The file is nested too deeply.") from None
    _check_json(data)
    return data


def _json(source: str) -> Any:
    try:
        return json.loads(source, strict=False)
    except json.JSONDecodeError as error:
        line, problem = error.lineno, error.msg
    except ValueError:
        raise ValidationError("A number in the file is too large.") from None
    if len(source) <= MAX_COMMENTED_LENGTH:
        import json5

        value, said, position = json5.parse(source)
        if not said:
            return value
        line = source[:position].count("\n") + 1
        found = source[position : position + 1]
        problem = (
            "it ends too soon"
            if not found
            else "a comma, a quote or a bracket is missing or misplaced"
        )
        if found and found in "“”‘’":  # noqa: RUF001
            problem = "it has curly quotes in place of straight ones"
    raise ValidationError(f"Line {line} is not valid JSON: {problem}.")


def _yaml(source: str) -> Any:
    values, characters = len(source) + 100_000, 20 * len(source) + 100_000
    reader = yamltext.Reader(most_values=values, most_text=characters, most_depth=MAX_DEPTH)
    try:
        return reader.read(source)
    except yamltext.Unreadable as error:
        raise ValidationError(f"Line {error.line} is not valid YAML: {error.problem}") from None
    except yamltext.TooLarge as error:
        raise ValidationError(TOO_DEEP if error.is_too_deep else ALIASES) from None


def _check_json(data: Any) -> None:
    """For what the JSON readers let through. The YAML reader checks as it goes."""
    level = [data]
    for _ in range(MAX_DEPTH):
        deeper: list[Any] = []
        for item in level:
            if isinstance(item, dict | list):
                deeper += item.values() if isinstance(item, dict) else item
            elif isinstance(item, float) and not math.isfinite(item):
                raise ValidationError(
                    "The file has a value that JSON lacks, such as NaN or Infinity."
                )
        if not (level := deeper):
            return
    raise ValidationError(TOO_DEEP)
