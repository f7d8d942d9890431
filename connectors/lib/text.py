"""Text from people, agents and servers, made fit for a message and for the database."""

from collections.abc import Mapping
from typing import Any


def excerpt(text: str, length: int = 1000) -> str:
    """The start of the text, with the characters that a database refuses spelled out."""
    short = text if len(text) <= length else text[:length] + "…"
    return short.encode(errors="backslashreplace").decode().replace("\0", "\\u0000")


def typed(sent: Mapping[str, Any], name: str) -> str:
    """One field of a form or a query. Pasted text can have a NUL, which PostgreSQL refuses."""
    return sent.get(name, "").replace("\0", "").strip()


def size(count: int) -> str:
    return f"{count // 2**20} MB" if count % 2**20 == 0 else f"{count:,} bytes"
