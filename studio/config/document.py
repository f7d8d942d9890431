"""Reading a configuration file into plain data, and pointing at places in it."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import yaml

from connectors.lib import datafile, validation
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


class Document:
    """Every scalar is kept as typed. So `no` can be a name, and `0123` a secret."""

    def __init__(self, root: yaml.Node | None, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._lines: dict[Place, int] = {}
        self._problems: list[tuple[Place, str]] = []
        self._values = 0
        if root is None:
            raise Invalid(["The file is empty."])
        self.data = self._plain(root, ()) or {}
        if self._problems:
            raise self.invalid(self._problems)

    def invalid(self, problems: Iterable[tuple[Place, str]]) -> Invalid:
        return Invalid([f"{self._where(place)}: {message}" for place, message in problems])

    def _where(self, place: Place) -> str:
        known = place
        while known and known not in self._lines:
            known = known[:-1]
        return f"line {self._lines.get(known, 1)}, {validation.spell(place) or 'the file'}"

    def _plain(self, node: yaml.Node, place: Place) -> Any:
        self._lines.setdefault(place, node.start_mark.line + 1)
        self._values += 1
        if self._values > MAX_VALUES or len(place) > MAX_DEPTH:
            raise Invalid(
                [f"The file has over {MAX_VALUES:,} values, or is over {MAX_DEPTH} deep."]
            )
        if not node.tag.startswith("tag:yaml.org,2002:"):
            self._problems.append((place, "A value that starts with ! needs quotes."))
        if isinstance(node, yaml.SequenceNode):
            return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, place)
        if node.tag.endswith(":null"):
            return None
        return REFERENCE.sub(lambda match: self._expand(match, place), node.value)

    def _mapping(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self._problems.append((place, "A key must be plain text. Are quotes missing?"))
                continue
            here = (*place, key.value)
            if key.tag.endswith(":merge"):
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    inherited = self._plain(source, here)
                    merged = (inherited if isinstance(inherited, dict) else {"<<": ""}) | merged
                continue
            self._lines[here] = key.start_mark.line + 1
            if key.value in own:
                self._problems.append((here, "This key appears twice."))
            own[key.value] = self._plain(value, here)
        pairs = (
            (key, _meaning_of_nothing((*place, key)) if value is None else value)
            for key, value in (merged | own).items()
        )
        return {key: value for key, value in pairs if value is not None}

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
        return Document(yaml.compose(_as_yaml(content), yaml.CSafeLoader), os.environ)
    except yaml.MarkedYAMLError as error:
        line, problem = datafile.yaml_problem(error, content.decode(errors="replace"))
        raise Invalid([f"line {line}: This is not valid YAML: {problem}"]) from None
    except yaml.YAMLError:
        raise Invalid(
            ["The file is not plain text in UTF-8 or UTF-16. Save it as UTF-8."]
        ) from None


def _as_yaml(content: bytes) -> bytes:
    """JSON is YAML, but for one thing: it writes an emoji as a pair of escapes."""
    try:
        json.loads(content)
    except (ValueError, RecursionError):
        return content
    pair = rb"\\\\|(\\ud[89ab]\w\w\\ud[c-f]\w\w)"
    return re.sub(
        pair, lambda m: json.loads(b'"%s"' % m[1]).encode() if m[1] else m[0], content, flags=re.I
    )
