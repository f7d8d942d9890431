"""A time limit on `jsonschema`, which has none.

A server's schema can take for ever on a few bytes, through a pattern that backtracks or references
that multiply. Python's `re` would hold every thread of the process meanwhile.
"""

import json
import math
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

import attrs
import jsonschema
import regex

LARGEST_UNROLLED_PATTERN = 1_000_000
# In this thread's processor time, so that a busy machine refuses nothing.
_deadline: ContextVar[float | None] = ContextVar("deadline", default=None)


@contextmanager
def within(seconds: float) -> Iterator[None]:
    """Validators from `draft` raise TimeoutError after that long."""
    token = _deadline.set(time.thread_time() + seconds)
    try:
        yield
    finally:
        _deadline.reset(token)


@cache
def draft(plain: Any) -> Any:
    bounded = jsonschema.validators.extend(plain, {"uniqueItems": _unique_items})
    bounded.evolve = _evolve
    return bounded


def _seconds_left() -> float | None:
    if (deadline := _deadline.get()) is None:
        return None
    if (left := deadline - time.thread_time()) <= 0:
        raise TimeoutError
    return left


def _evolve(validator: Any, **changes: Any) -> Any:
    """Called for each step down a schema. The original would leave our class at a `$schema`."""
    _seconds_left()
    return attrs.evolve(validator, **changes)


def _unique_items(validator: Any, wanted: bool, value: Any, _: Any) -> Iterator[Exception]:
    """The original compares every pair of objects."""
    if wanted and isinstance(value, list):
        distinct = {json.dumps(item, sort_keys=True) for item in value}
        if len(distinct) < len(value):
            yield jsonschema.ValidationError("has non-unique elements")


@lru_cache(maxsize=256)
def _compiled(pattern: str) -> regex.Pattern[str]:
    # `regex` writes out each counted repeat, so nested ones could take all the memory.
    repeats = math.prod(max(1, int(count)) for count in re.findall(r"\{0*(\d{1,9})", pattern))
    if repeats * len(pattern) > LARGEST_UNROLLED_PATTERN:
        raise regex.error("too large")
    return regex.compile(pattern, cache_pattern=False)


def _search(pattern: str, text: str) -> Any:
    if (left := _seconds_left()) is None:  # Not one of our checks.
        return re.search(pattern, text)
    return _compiled(pattern).search(text, timeout=left, concurrent=True)


# Four keywords use patterns, and the library has no way to give them another engine.
for _name in ("_keywords", "_legacy_keywords", "_utils"):
    vars(import_module(f"jsonschema.{_name}"))["re"] = SimpleNamespace(search=_search)
