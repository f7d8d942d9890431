"""Rules' conditions, in CEL. The library is loaded only once a rule has one."""

import json
import re
from functools import cache, lru_cache
from typing import Any

from django.core.exceptions import ValidationError

from approvals.conditions import syntax
from connectors.lib import text

Facts = dict[str, Any]
Answer = bool | str  # A text says why the condition could not be evaluated.

_MAY_BE_UNREADABLE = re.compile(r"\\u(0000|d[89a-f])|[0-9]{19}")
_UNREADABLE = re.compile("[\0\ud800-\udfff]")


def arguments(arguments_json: str) -> Any:
    if not _MAY_BE_UNREADABLE.search(arguments_json):
        return json.loads(arguments_json)
    return _readable(json.loads(arguments_json, parse_int=_number))


def _number(digits: str) -> int | float:
    return int(digits) if abs(float(digits)) < 2**63 else float(digits)


def _readable(value: Any) -> Any:
    """The library would end a text at NUL and judge only its start, and refuses all the arguments
    over half a surrogate pair. As bytes, such a text equals no other, and other tests of it fail.
    """
    if isinstance(value, list):
        return [_readable(item) for item in value]
    if isinstance(value, dict):
        return {_UNREADABLE.sub("\ufffd", key): _readable(item) for key, item in value.items()}
    if isinstance(value, str) and _UNREADABLE.search(value):
        return value.encode(errors="backslashreplace")
    return value


def validate(condition: str) -> None:
    if _UNREADABLE.search(condition):
        raise ValidationError("It has a character that cannot be stored.")
    compiled = _compiled(condition)
    if isinstance(compiled, str):
        raise ValidationError(f"This is not a valid condition: {compiled}")
    if compiled.return_type().name() not in ("BOOL", "DYN"):
        raise ValidationError("The condition must come to true or false.")


class Conditions:
    def __init__(self, conditions: list[str]) -> None:
        self._conditions = conditions
        # One evaluation of a list takes a fifth of the time that its items take one by one.
        self._all = _compiled("[" + ",".join(f"(\n{c}\n)" for c in conditions) + "]")

    def answers(self, facts: Facts) -> list[Answer]:
        activation = _environment().Activation(facts)
        together = _evaluate(self._all, activation)
        if isinstance(together, list) and all(type(each) is bool for each in together):
            return together
        return [_answer(condition, activation) for condition in self._conditions]


class Problem(str):
    """Unlike a text that a condition came to."""


class MissingArgument(Problem):
    """The only failure that is ordinary, because a tool's arguments can be optional."""


def _answer(condition: str, activation: Any) -> Answer:
    value = _evaluate(_compiled(condition), activation)
    if isinstance(value, bool):
        return value
    if not isinstance(value, Problem):
        return Problem("it came to something other than true or false")
    # A key that the condition does not name was computed, such as from an argument's value.
    key = re.fullmatch(r'Key not found in map : "(.*)"', value)
    if not (key and syntax.names_key(condition, key[1])):
        return value
    return _hidden_problem(condition, key[1], activation) or MissingArgument(
        f'the arguments have no "{key[1]}"'
    )


def _hidden_problem(condition: str, missing: str, activation: Any) -> Problem | None:
    """CEL reports only its first problem, so a missing argument can hide a worse one."""
    condition = syntax.without_comments(condition)
    if branches := syntax.choice(condition):
        chosen = _answer(branches[0], activation)
        parts = [branches[1 if chosen is True else 2 if chosen is False else 0]]
    else:
        parts = syntax.operands(condition)
    if parts:
        answers = (_answer(part, activation) for part in parts)
        return next((answer for answer in answers if type(answer) is Problem), None)
    if (looped_over := syntax.looped_over(condition)) is None:
        if not syntax.has_alternatives(condition):
            return None
    elif _is_missing(looped_over, activation):
        return None  # There is no list to loop over.
    if all(_is_missing(argument, activation) for argument in syntax.arguments_read(condition)):
        return None  # There is nothing else to check.
    return Problem(f'"{missing}" is missing, so the rest could not be checked')


def _is_missing(expression: str, activation: Any) -> bool:
    value = _evaluate(_compiled(expression), activation)
    return isinstance(value, Problem) and value.startswith("Key not found")


def _evaluate(compiled: Any, activation: Any) -> Any:
    if isinstance(compiled, Problem):
        return compiled
    try:
        result = compiled.eval(activation)
        value = result.plain_value()
    except RuntimeError as error:
        return _problem(str(error))
    return _problem(value) if result.type().name() == "ERROR" else value


@lru_cache(maxsize=2000)
def _compiled(condition: str) -> Any:
    try:
        return _environment().compile(condition)
    except RuntimeError as error:
        return _problem(str(error))


def _problem(said: str) -> Problem:
    line = re.sub(
        r"^[A-Z_]+: (ERROR: <input>:)?| \[[A-Z_]+\]$| \(in container ''\)", "", said.split("\n")[0]
    )
    line = re.sub(r"^No matching overloads found :", "a value has the wrong type for", line)
    line = re.sub(r"^Iteration budget exceeded", "it loops over more than 10,000 items", line)
    return Problem(text.excerpt(line, 200))


@cache
def _environment() -> Any:
    from cel_expr_python import cel
    from cel_expr_python.ext import ext_strings

    string = cel.Type.STRING
    # Declared one by one, so that a misspelt name is refused on saving.
    texts = ("tool", "person.username", "person.email", "agent.slug", "agent.name")
    variables = dict.fromkeys(texts, string) | {
        "args": cel.Type.Map(string, cel.Type.DYN),
        "person.groups": cel.Type.List(string),
    }
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])
