"""JSON that survives a round trip.

Arguments and results are stored as text in ASCII, because PostgreSQL refuses NUL and half a
surrogate pair, and because `jsonb` and floats both rewrite numbers.
"""

from decimal import Decimal
from typing import Any

import pydantic_core
import simplejson
from simplejson import RawJSON as Raw

__all__ = ["Raw", "canonical", "depth", "dumps", "is_number", "loads", "pretty", "readable"]


class _Written(Decimal):
    """A number that both float and Decimal would spell differently."""

    text: str

    def __str__(self) -> str:
        return self.text


def _number(text: str) -> float | Decimal:
    if repr(value := float(text)) == text:
        return value
    if str(exact := Decimal(text)) == text:
        return exact
    written = _Written(text)
    written.text = text
    return written


_decoder = simplejson.JSONDecoder(parse_float=_number)
_encoder = simplejson.JSONEncoder(separators=(",", ":"), default=str)
_sorting_encoder = simplejson.JSONEncoder(sort_keys=True, default=str)


def loads(text: str | bytes | bytearray) -> Any:
    """Raise ValueError for anything that cannot be read."""
    try:
        return _decoder.decode(text if isinstance(text, str) else text.decode("utf-8-sig"))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except (simplejson.JSONDecodeError, UnicodeError):
        raise
    except (ArithmeticError, ValueError):
        raise ValueError("a number in it is too large") from None


def dumps(value: Any) -> str:
    return _encoder.encode(value)


def as_text(value: Any) -> str:
    """For a query or a form: a text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else dumps(value)


def canonical(value: Any) -> str:
    """The same text whatever the order of keys."""
    return _sorting_encoder.encode(value)


def readable(value: Any) -> str:
    """Compact, with letters left as they are. Not for storing in the database."""
    return simplejson.dumps(value, separators=(",", ":"), ensure_ascii=False)


def prewritten(text: str) -> Raw | str:
    """For `readable`, which takes four times as long over a large text."""
    try:
        return Raw(pydantic_core.to_json(text).decode())
    except ValueError:  # It has half a surrogate pair.
        return text


def is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def pretty(value: Any) -> str:
    return simplejson.dumps(value, indent=2, ensure_ascii=False)


def depth(value: Any) -> int:
    levels, level = 0, [value]
    while containers := [item for item in level if isinstance(item, dict | list)]:
        levels += 1
        level = [
            child
            for item in containers
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    return levels
