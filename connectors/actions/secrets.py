"""A connector's own secrets: which are stored, which are missing, and replacing them."""

from typing import Any

from django.core.exceptions import ValidationError
from django.db.models.signals import post_delete
from django.dispatch import receiver

from connectors.egress import urls
from connectors.failures import Failure
from connectors.models import Connection, Connector, Version
from connectors.signin import METHODS, personal_binding
from connectors.signin.base import Secrets
from connectors.vault import store


def stored_secrets(version: Version) -> Secrets:
    try:
        return store.get(version.secret_name)
    except Failure as failure:
        if failure.code == "needs_credential":  # One that does not open can still be replaced.
            return {}
        raise ValidationError({"signin": failure.detail}) from None


def complete_secrets(proposed: Version, entered: Secrets) -> Secrets:
    """Fill in the secrets that were left blank. A stored one never moves to another origin."""
    current = proposed.connector.current
    stored: Secrets = {}
    why = ""
    if current and current.signin == proposed.signin:
        if _origins(current) == _origins(proposed):
            stored = stored_secrets(current)
        else:
            why = " A stored value is never sent to another host, port or scheme."
    secrets = stored | entered
    keys = METHODS[proposed.signin].secret_keys(proposed.signin_options)
    if missing := [key for key in keys if key not in secrets]:
        raise ValidationError({"signin": f"Enter the value of {', '.join(missing)}.{why}"})
    return {key: secrets[key] for key in keys}


def _origins(version: Version) -> list[object]:
    others = METHODS[version.signin].other_urls(version.signin_options)
    return [urls.origin(url) for url in (version.url, *others)]


def missing_secrets(versions: list[Version]) -> list[list[str]]:
    """For each version, the keys that staff have yet to give a value. It takes one query."""
    stored = store.keys_under([version.secret_name for version in versions])
    return [
        [key for key in METHODS[v.signin].secret_keys(v.signin_options) if key not in keys]
        if (keys := stored[v.secret_name]) is not None
        else []
        for v in versions
    ]


def needs_credential(version: Version) -> bool:
    return missing_secrets([version]) != [[]]


def replace_secrets(proposed: Version, secrets: Secrets) -> bool:
    """False if they are those that are stored."""
    if secrets == (stored := stored_secrets(proposed)):
        return False
    old_app = stored.get("client_id")
    if old_app and old_app != secrets.get("client_id"):  # People's tokens were for that one.
        Connection.objects.filter(binding=personal_binding(proposed)).update(lapsed=True)
    store.put(proposed.secret_name, secrets)
    return True


@receiver(post_delete, sender=Connector)
def _delete_secrets(instance: Connector, **_: Any) -> None:
    store.delete_under(f"connector/{instance.pk}/")
    Connection.objects.filter(connector_id=instance.pk).delete()
