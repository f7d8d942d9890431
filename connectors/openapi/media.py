"""Media types, as documents write them."""

import re
from typing import Any

from connectors.openapi.document import mapping
from connectors.openapi.schemas import Unsupported

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
BYTES = "application/octet-stream"


def bare(kind: str) -> str:
    """Without parameters such as the charset."""
    return kind.partition(";")[0].strip().lower()


def is_json(kind: str) -> bool:
    return bare(kind).endswith(("/json", "+json"))


def is_exact(kind: Any) -> bool:
    """One type, with no wildcard, that can stand in a header."""
    return bool(re.fullmatch(r"[\w.+-]+/[\w.+-]+( *;[ -~]*[!-~])?", str(kind), re.ASCII))


def best(content: Any) -> tuple[str, dict[str, Any]]:
    """The type to send, of those that are offered, and what the document says about it."""

    def preference(kind: str) -> tuple[bool, ...]:
        return (
            bare(kind) == "application/json",
            is_json(kind),
            bare(kind) in (FORM, "*/*"),
            bare(kind) == MULTIPART,
            bare(kind).startswith("text/"),
        )

    if not isinstance(content, dict):
        raise Unsupported("its content is not an object.")
    kind = max(content, key=preference)
    return kind.strip(), mapping(content[kind])
