"""Media types, as documents write them."""

import re
from typing import Any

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
