"""Checking arguments against a tool's input schema.

A server's schema can take for ever on a few bytes, through a pattern that backtracks or references
that multiply, and no thread can be stopped. So only a check that is certain to be quick is made in
this process. Any other goes to a child process, which ends itself when its time is up.
"""

import atexit
import json
import re
import subprocess
import sys
from contextlib import suppress
from functools import cached_property
from typing import Any

from connectors.lib import jsontext, text
from connectors.tools import checker

SECONDS, SECONDS_A_MEGABYTE = 0.5, 1
# Without these, the work is at most the size of the schema times that of the arguments.
MAY_BE_SLOW = re.compile(r'"(\$ref|\$\w+Ref|pattern|patternProperties|unevaluated\w+)":')
QUICK_WORK = 5_000_000
TOO_SLOW = "They take too long to check against the tool's schema."

_idle: list["subprocess.Popen[str]"] = []


class Schema:
    def __init__(self, schema: dict[str, Any]) -> None:
        self.text = jsontext.dumps(schema)
        self._may_be_slow = bool(MAY_BE_SLOW.search(self.text))

    @cached_property
    def is_valid(self) -> bool:
        return checker.with_draft(self.text) is not None

    def objection(self, arguments_json: str) -> str | None:
        """Why the arguments do not fit. What cannot be checked here is left to the server."""
        if self._may_be_slow or len(self.text) * len(arguments_json) > QUICK_WORK:
            found = _ask_child(self.text, arguments_json)
        else:
            found = checker.objection(self._validator, arguments_json)
        return found and text.excerpt(found)

    @cached_property
    def _validator(self) -> Any:
        return checker.validator_for(self.text)


def _ask_child(schema_json: str, arguments_json: str) -> str | None:
    child = _idle_child() or _new_child()
    assert child.stdin and child.stdout
    seconds = SECONDS + SECONDS_A_MEGABYTE * (len(schema_json) + len(arguments_json)) / 2**20
    with suppress(BrokenPipeError):
        print(seconds, schema_json, arguments_json, sep="\n", file=child.stdin, flush=True)
    if answer := child.stdout.readline():
        _idle.append(child)
        return json.loads(answer)
    child.communicate()
    return TOO_SLOW


def _idle_child() -> "subprocess.Popen[str] | None":
    with suppress(IndexError):
        while (child := _idle.pop()).poll() is not None:
            child.communicate()
        return child
    return None


def _new_child() -> "subprocess.Popen[str]":
    return subprocess.Popen(
        [sys.executable, "-P", checker.__file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,  # Ctrl+C is for the parent. The child ends when its input does.
    )


@atexit.register
def _end_children() -> None:
    while child := _idle_child():
        child.communicate()
