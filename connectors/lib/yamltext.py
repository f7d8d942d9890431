"""Reading YAML into plain data, with JSON's types and the line of each problem."""

import math
import re
from contextlib import suppress
from typing import Any

import yaml

from connectors.lib.validation import Place

STANDARD = "tag:yaml.org,2002:"
HINTS = {
    r"^ *\t": "Indent with spaces, not tabs.",
    r"\A\s*```": "Remove the ``` lines around it.",
    r":\xa0|^ *\xa0": "It has no-break spaces in place of ordinary ones.",
}


class Loader(yaml.CSafeLoader):
    """With JSON's types, as OpenAPI asks. So `no`, `1.10.0` and `2027-01-02` stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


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
    Loader.add_implicit_resolver(f"{STANDARD}{_tag}", re.compile(f"(?:{_pattern})$"), _first)


class Unreadable(Exception):
    """It never quotes the text, which may hold secrets."""

    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line, self.problem = line, problem


class TooLarge(Exception):
    """Aliases can make a small text stand for a huge one, or contain itself."""

    def __init__(self, *, is_too_deep: bool) -> None:
        super().__init__()
        self.is_too_deep = is_too_deep


class Reader:
    """A subclass can change what values mean, and collect problems instead of stopping."""

    def __init__(self, *, most_values: int, most_depth: int, most_text: float = math.inf) -> None:
        self._values_left, self._text_left, self._most_depth = most_values, most_text, most_depth
        self._constructor = yaml.constructor.SafeConstructor()

    def read(self, source: str) -> Any:
        """None for an empty text."""
        try:
            root = yaml.compose(source, Loader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            context = f" ({error.context})" if error.context else ""
            hints = [hint for sign, hint in HINTS.items() if re.search(sign, source, re.MULTILINE)]
            raise Unreadable(line, " ".join([f"{error.problem}{context}.", *hints])) from None
        except yaml.reader.ReaderError as error:
            line = source.encode()[: error.position].count(b"\n") + 1
            raise Unreadable(line, "It has a control character, which YAML forbids.") from None
        return self._value(root, ()) if root else None

    def scalar(self, node: yaml.ScalarNode, place: Place) -> Any:
        if node.tag.removeprefix(STANDARD) in ("str", "int", "float", "bool", "null"):
            with suppress(ValueError, LookupError):
                value = self._constructor.construct_object(node)
                if isinstance(value, float) and not math.isfinite(value):
                    self.problem(node, place, "It has a number that JSON lacks, such as NaN.")
                return value
        self.problem(node, place, "A value does not fit the YAML tag in front of it.")
        return None

    def mapping(self, pairs: dict[str, Any], place: Place) -> dict[str, Any]:
        return pairs

    def found(self, node: yaml.Node, place: Place) -> None:
        """Told of each key and then its value, and of each item of a list."""

    def odd_key(self, node: yaml.Node, place: Place) -> None:
        """One that is not text is left out. It is usually an unquoted {{placeholder}}."""

    def problem(self, node: yaml.Node, place: Place, message: str) -> None:
        raise Unreadable(node.start_mark.line + 1, message)

    def _value(self, node: yaml.Node, place: Place) -> Any:
        self.found(node, place)
        self._values_left -= 1
        # An alias of a long text costs nothing here, but does when the data is written out.
        self._text_left -= sum(len(t) for t in (node.value, *place[-1:]) if isinstance(t, str))
        is_too_large = self._values_left < 0 or self._text_left < 0
        if is_too_large or len(place) > self._most_depth:
            raise TooLarge(is_too_deep=not is_too_large)
        if not node.tag.startswith(STANDARD):
            self.problem(node, place, "A value that starts with ! needs quotes.")
        if isinstance(node, yaml.SequenceNode):
            return [self._value(item, (*place, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self.mapping(self._pairs(node, place), place)
        assert isinstance(node, yaml.ScalarNode)
        return self.scalar(node, place)

    def _pairs(self, node: yaml.MappingNode, place: Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                self.odd_key(key, place)
                continue
            self.found(key, here := (*place, key.value))
            if key.tag == f"{STANDARD}merge":
                merged = self._inherited(value, here) | merged
            else:
                if key.value in own:
                    self.problem(key, here, "This key appears twice.")
                own[key.value] = self._value(value, here)
        return merged | own

    def _inherited(self, node: yaml.Node, place: Place) -> dict[str, Any]:
        """What stands after `<<`. Of several mappings, the first has the last word."""
        inherited: dict[str, Any] = {}
        for source in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if isinstance(pairs := self._value(source, place), dict):
                inherited = pairs | inherited
            else:
                self.problem(source, place, "Only keys and values can follow <<.")
        return inherited
