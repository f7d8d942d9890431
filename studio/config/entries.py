"""What applying each kind of entry has in common."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

from django.db import models
from rest_framework.exceptions import ValidationError

from connectors import tools
from connectors.importing.entries import ConfigEntry
from connectors.lib.validation import pick


@dataclass
class Report:
    changes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def must_exist(names: Iterable[str], known: list[tools.Tool], key: str) -> None:
    """A misspelt name would leave the real tool as it was, which may be on."""
    offered = [tool.name for tool in known]
    for name in set(names) - set(offered) if offered else ():
        close = get_close_matches(name, offered, n=1)
        hint = f" Did you mean {close[0]}?" if close else ""
        raise ValidationError({key: f"The server has no tool named {name}.{hint}"})


def update(row: models.Model, entry: ConfigEntry, *keys: str) -> bool:
    changed = {
        key: value for key, value in pick(entry, *keys).items() if getattr(row, key) != value
    }
    for key, value in changed.items():
        setattr(row, key, value)
    row.save(update_fields=changed)
    return bool(changed)


def link(links: Any, wanted: Iterable[Any]) -> bool:
    changed = set(wanted) != set(links.all())
    links.set(wanted)
    return changed
