"""Making a slug for something that was given only a name."""

import re
from itertools import count
from typing import Any

from django.db.models import QuerySet
from django.utils.text import slugify

RESERVED = "studio"  # Starts the names of the built-in tools.


def from_name(name: str, noun: str) -> str:
    """Valid for any name. `noun` goes in front where the name cannot start a slug."""
    words = re.sub(r"[_-]{2,}", "-", slugify(re.sub(r"[./]", "-", name)))
    slug = words if words[:1].isalpha() and words != RESERVED else f"{noun}-{words}"
    return slug[:40].rstrip("-_")


def free(wanted: str, rows: QuerySet[Any]) -> str:
    """The slug itself, or else with the first number that none of the rows has."""
    candidates = (wanted if n == 1 else f"{wanted[:35].rstrip('-_')}-{n}" for n in count(1))
    return next(slug for slug in candidates if not rows.filter(slug=slug).exists())
