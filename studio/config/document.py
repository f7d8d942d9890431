"""Reading a configuration file into plain data, and pointing at places in it."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from connectors.lib import validation, yamltext
from connectors.lib.validation import Place

MAX_VALUES = 500_000  # Aliases can make a small file stand for billions.
MAX_DEPTH = 32
LISTS = {
    *("agents", "approvers", "connectors", "credentials", "groups", "parameters", "people"),
    *("plans", "rules", "user_groups", "users"),
}
REFERENCE = re.compile(r"\$\$\{|\$\{(\w*)(\}?)")


class Invalid(Exception):
    def __init__(self, problems: list[str]) -> None:
        super().__init__(problems)
        self.problems = problems


class Document(yamltext.Reader):
    """Every scalar is kept as typed. So `no` can be a name, and `0123` a secret."""

    def __init__(self, source: str, environment: Mapping[str, str]) -> None:
        super().__init__(most_values=MAX_VALUES, most_depth=MAX_DEPTH)
        self._environment = environment
        self._lines: dict[Place, int] = {}
        self._problems: list[tuple[Place, str]] = []
        self.data = self.read(source) or {}
        if not self._lines:
            raise Invalid(["The file is empty."])
        if self._problems:
            raise self.invalid(self._problems)

    def invalid(self, problems: Iterable[tuple[Place, str]]) -> Invalid:
        return Invalid([f"{self._where(place)}: {message}" for place, message in problems])

    def _where(self, place: Place) -> str:
        known = place
        while known and known not in self._lines:
            known = known[:-1]
        return f"line {self._lines.get(known, 1)}, {validation.spell(place) or 'the file'}"

    def found(self, node: yaml.Node, place: Place) -> None:
        self._lines.setdefault(place, node.start_mark.line + 1)

    def problem(self, node: yaml.Node, place: Place, message: str) -> None:
        self._lines[place] = node.start_mark.line + 1
        self._problems.append((place, message))

    def odd_key(self, node: yaml.Node, place: Place) -> None:
        self.problem(node, place, "A key must be plain text. Are quotes missing?")

    def scalar(self, node: yaml.ScalarNode, place: Place) -> str | None:
        if node.tag.endswith(":null"):
            return None
        return REFERENCE.sub(lambda match: self._expand(match, place), node.value)

    def mapping(self, pairs: dict[str, Any], place: Place) -> dict[str, Any]:
        meant = (
            (key, _meaning_of_nothing((*place, key)) if value is None else value)
            for key, value in pairs.items()
        )
        return {key: value for key, value in meant if value is not None}

    def _expand(self, match: re.Match[str], place: Place) -> str:
        if match[0] == "$${":
            return "${"
        if not (match[1] and match[2]):
            problem = "Write a reference as ${NAME}, and a plain ${ as $${."
        elif not (value := self._environment.get(match[1])):
            problem = f"The environment variable {match[1]} is not set, or is empty."
        else:
            return value
        self._problems.append((place, problem))
        return ""


def _meaning_of_nothing(place: Place) -> Any:
    """Of a key with nothing after it. None says as little as leaving the key out."""
    match place:
        case [*_, "tools", _]:  # Naming a tool is what switches it on.
            return {}
        case ["connectors", _, "headers" | "query"]:
            return {}
        case ["connectors", _, "headers" | "query", _]:
            return ""
        case ["agents", _, "connectors", _, "tools"]:
            return []
    # Its last item may just have been commented out, which must take that item away.
    return [] if place[-1] in LISTS else None


def read(content: bytes) -> Document:
    """Read a file for `studio apply`, the only reader that expands ${REFERENCES}."""
    try:
        source = content.decode(json.detect_encoding(content))
        return Document(_as_yaml(source), os.environ)
    except UnicodeError:
        problem = "The file is not plain text in UTF-8 or UTF-16. Save it as UTF-8."
    except yamltext.Unreadable as error:
        problem = f"line {error.line}: This is not valid YAML: {error.problem}"
    except yamltext.TooLarge:
        problem = f"The file has over {MAX_VALUES:,} values, or is over {MAX_DEPTH} deep."
    raise Invalid([problem])


def _as_yaml(source: str) -> str:
    """JSON is YAML, but for one thing: it writes an emoji as a pair of escapes."""
    try:
        json.loads(source)
    except (ValueError, RecursionError):
        return source
    pair = r"\\\\|(\\ud[89ab]\w\w\\ud[c-f]\w\w)"
    return re.sub(pair, lambda m: json.loads(f'"{m[1]}"') if m[1] else m[0], source, flags=re.I)
