from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

import click


def find(label: str, field: str, value: str) -> Any:
    """The row of a model, such as "agents.Agent", or an error that names the closest one."""
    from django.apps import apps

    model = apps.get_model(label)
    if found := model.objects.filter(**{field: value}).first():
        return found
    close = get_close_matches(value, list(model.objects.values_list(field, flat=True)), n=1)
    hint = f" Did you mean {close[0]}?" if close else ""
    raise click.ClickException(f"There is no {model._meta.verbose_name} named {value}.{hint}")


@contextmanager
def reporting_failures() -> Iterator[None]:
    from connectors.failures import Failure

    try:
        yield
    except Failure as failure:
        raise click.ClickException(f"{failure.detail} ({failure.code})") from None
