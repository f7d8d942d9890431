"""Configuration, cached in each process and never stale.

Saving any watched row replaces one stamp in the database, in the same transaction. A reader
fetches the stamp and reuses what it loaded under it. So a revoked key or a tool switched off
holds for the very next call in every process, at the cost of one small query.

`QuerySet.update()` sends no signal: change watched rows with `save()`.
"""

import uuid
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from django.apps import apps
from django.db import connection
from django.db.models import signals

T = TypeVar("T")


class Snapshot:
    """What has been loaded since the configuration last changed. Treat it as read-only."""

    def __init__(self, stamp: str | None) -> None:
        self.stamp = stamp
        self._loaded: dict[Hashable, Any] = {}

    def get(self, load: Callable[..., T], *arguments: Hashable) -> T:
        """Return `load(self, *arguments)`. None is not kept, so misses cannot fill the memory."""
        key = (load, arguments)
        if (value := self._loaded.get(key)) is None:
            value = load(self, *arguments)
            if value is not None:
                self._loaded[key] = value
        return value

    def peek(self, load: Callable[..., T], *arguments: Hashable) -> T | None:
        """The same, but only if it needs no loading. For use on an event loop."""
        return self._loaded.get((load, arguments))


_latest = Snapshot(None)


def current() -> Snapshot:
    global _latest
    with connection.cursor() as cursor:
        cursor.execute("SELECT stamp FROM connectors_revision")
        row = cursor.fetchone()
    snapshot = _latest
    if row is None or row[0] != snapshot.stamp:
        snapshot = _latest = Snapshot(row and row[0])
    return snapshot


def advance() -> None:
    apps.get_model("connectors.Revision")(pk=1, stamp=uuid.uuid4().hex).save()


def watch(*labels: str) -> None:
    for label in labels:
        model = apps.get_model(label)
        signals.post_save.connect(_changed, model)
        signals.post_delete.connect(_changed, model)
        for link in model._meta.many_to_many:
            signals.m2m_changed.connect(_links_changed, link.remote_field.through)


def _links_changed(action: str, pk_set: set[Any] | None, **_: Any) -> None:
    if action == "post_clear" or (action.startswith("post_") and pk_set):
        advance()


def _changed(update_fields: frozenset[str] | None = None, **_: Any) -> None:
    if update_fields != {"last_login"}:
        advance()
