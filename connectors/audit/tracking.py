"""Recording every save and deletion of a model, whichever page, command or task makes it."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.db.models import Model, signals

from connectors.audit import log


def track(label: str, *, ignore: tuple[str, ...] = (), secret: tuple[str, ...] = ()) -> None:
    """Of a `secret` column, the log says only that it changed. `update()` is not seen."""
    model = apps.get_model(label)
    fields = [f for f in model._meta.concrete_fields if not f.primary_key and f.name not in ignore]

    def before(instance: Any, update_fields: Any, **_: Any) -> None:
        saved = [f for f in fields if update_fields is None or f.name in update_fields]
        old = model._base_manager.filter(pk=instance.pk).first() if saved and instance.pk else None
        instance._audited = [
            f"{f.verbose_name}: changed" if f.name in secret else _line(f, old, instance)
            for f in saved
            if (
                f.value_from_object(old) != f.value_from_object(instance)
                if old
                else f.value_from_object(instance) and f.name not in secret
            )
        ]

    def after(instance: Any, created: bool, **_: Any) -> None:
        if created or instance._audited:
            log.record("created" if created else "changed", instance, instance._audited)

    def deleting(instance: Any, **_: Any) -> None:
        last = [f for f in fields if f.value_from_object(instance) and f.name not in secret]
        log.record(
            "deleted", instance, [*(_line(f, None, instance) for f in last), *_links(instance)]
        )

    signals.pre_save.connect(before, model, weak=False)
    signals.post_save.connect(after, model, weak=False)
    signals.pre_delete.connect(deleting, model, weak=False)
    for link in model._meta.many_to_many:
        signals.m2m_changed.connect(_links_changed, link.remote_field.through)
        _link_names[link.remote_field.through] = str(link.verbose_name)


_link_names: dict[Any, str] = {}


def _line(field: Any, old: Model | None, new: Model) -> str:
    values = (getattr(row, field.name) for row in (old, new) if row)
    shown = ("(none)" if value in (None, "") else str(value) for value in values)
    return f"{field.verbose_name}: {' → '.join(shown)}"


def _links(instance: Model) -> Iterator[str]:
    """Those that go with a row that is deleted, on either side of a many-to-many field."""
    for through, name in _link_names.items():
        sides = [field for field in through._meta.fields if field.is_relation]
        for ours, other in (sides, sides[::-1]):
            if isinstance(instance, ours.related_model):
                rows = through.objects.filter(**{ours.name: instance.pk}).select_related(other.name)
                if linked := [str(getattr(row, other.name)) for row in rows]:
                    label = name if ours is sides[0] else f"among the {name} of"
                    yield f"{label}: {', '.join(linked)}"


def _links_changed(
    sender: Any, instance: Model, action: str, model: Any, pk_set: Any, **_: Any
) -> None:
    if action == "post_clear":
        log.record("changed", instance, [f"{_link_names[sender]}: removed all"])
    elif action.startswith("post_") and pk_set:
        verb = "added" if action == "post_add" else "removed"
        others = ", ".join(map(str, model.objects.filter(pk__in=pk_set)))
        log.record("changed", instance, [f"{_link_names[sender]}: {verb} {others}"])
