"""Reading JSON, JSON with comments, or YAML into plain data. It never reads the environment."""

import json
import math
import re
from typing import Any

import yaml
from django.conf import settings
from django.core.exceptions import ValidationError

from connectors.lib import text

MAX_COMMENTED_LENGTH = 200_000  # The library that reads comments is slow.
MAX_DEPTH = 100
HINTS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"\A\s*```": "Remove the ``` lines around it.",
    r":\xa0|^ *\xa0": "It has no-break spaces in place of ordinary ones.",
}


class Loader(yaml.CSafeLoader):
    """With JSON's types, as OpenAPI asks. So `no`, `1.10.0` and `2027-01-02` stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def __init__(self, source: str) -> None:
        super().__init__(source)
        self.flattened: set[Any] = set()

    def flatten_mapping(self, node: Any) -> None:
        self.flattened.add(node)
        super().flatten_mapping(node)

    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        # One that another mapping has merged in has had its own merges added, which may overlap.
        for key, _ in () if node in self.flattened else node.value:
            if str(key.value) in seen:
                problem = "this key appears twice"
                raise yaml.constructor.ConstructorError(
                    problem=problem, problem_mark=key.start_mark
                )
            seen.add(str(key.value))
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}


for _tag, _pattern, _first in (
    ("null", "~|null|Null|NULL|", [*"~nN", ""]),
    ("bool", "true|True|TRUE|false|False|FALSE", "tTfF"),
    ("int", "-?(0|[1-9][0-9]{0,99})", "-0123456789"),
    (
        "float",
        r"-?(0|[1-9][0-9]*)?(\.[0-9]+|(\.[0-9]+|(?<=[0-9]))[eE][-+]?[0-9]{1,2})",
        "-.0123456789",
    ),
    ("merge", "<<", "<"),
):
    Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), _first
    )


def read(content: bytes) -> Any:
    """Raises a ValidationError, which never quotes the file: it may hold secrets."""
    if len(content) > (limit := settings.STUDIO_MAX_UPLOAD_BYTES):
        raise ValidationError(f"The file is over {text.size(limit)}, the limit.")
    try:
        source = content.decode(json.detect_encoding(content))
        if not source.strip():
            raise ValidationError("The file is empty.")
        is_json = source.lstrip().startswith(("{", "[", "/"))
        data = _json(source) if is_json else _yaml(source)
    except UnicodeError as error:
        line = content[: getattr(error, "start", 0)].count(b"\n") + 1
        raise ValidationError(f"Line {line} is not UTF-8. Save the file as UTF-8.") from None
    except RecursionError:
        raise ValidationError("The file is nested too deeply.") from None
    _check_size(data, len(source))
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
    try:
        return yaml.load(source, Loader)
    except yaml.MarkedYAMLError as error:
        line, problem = yaml_problem(error, source)
        raise ValidationError(f"Line {line} is not valid YAML: {problem}") from None
    except yaml.reader.ReaderError as error:
        line = source.encode()[: error.position].count(b"\n") + 1
        raise ValidationError(f"Line {line} has a control character, which YAML forbids.") from None
    except (ValueError, KeyError, AttributeError, TypeError):
        raise ValidationError("A value does not fit the YAML tag in front of it.") from None


def yaml_problem(error: yaml.MarkedYAMLError, source: str) -> tuple[int, str]:
    """The line and the cause. Not the error's own text, which quotes what could be a secret."""
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    context = f" ({error.context})" if error.context else ""
    hints = [hint for pattern, hint in HINTS.items() if re.search(pattern, source, re.MULTILINE)]
    return line, " ".join([f"{error.problem}{context}.", *hints])


def _check_size(data: Any, length: int) -> None:
    """YAML's aliases can make a small file stand for a huge one, or contain itself."""
    level, room = [data], 20 * length + 100_000
    for _ in range(MAX_DEPTH):
        deeper: list[Any] = []
        for item in level:
            if isinstance(item, dict):
                deeper += item.values()
                room -= sum(map(len, item)) + len(item)
            elif isinstance(item, list):
                deeper += item
                room -= len(item)
            elif isinstance(item, str):
                room -= len(item)
            elif not (
                item is None
                or isinstance(item, int)
                or (isinstance(item, float) and math.isfinite(item))
            ):
                raise ValidationError(
                    "The file has a value that JSON lacks, such as NaN or Infinity."
                )
            if room < 0:
                raise ValidationError("The file's aliases make it over twenty times its size.")
        if not (level := deeper):
            return
    raise ValidationError(f"The file is nested more than {MAX_DEPTH} deep, the limit.")
