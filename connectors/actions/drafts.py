"""Keeping what staff have typed, so that a worker can test it."""

from typing import Any

from django.db import transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver

from connectors.actions.secrets import stored_secrets
from connectors.lib.people import Person
from connectors.models import Draft, Version
from connectors.signin.base import Secrets
from connectors.vault import store


@transaction.atomic
def save_draft(proposed: Version, secrets: Secrets, *, by: Person, **request: Any) -> Draft:
    current = proposed.connector.current
    unchanged = (
        current and current.endpoint() == proposed.endpoint() and stored_secrets(current) == secrets
    )
    draft = Draft.objects.create(
        connector_id=proposed.connector_id,
        kind=proposed.kind,
        author=by,
        same_as=current if unchanged else None,
        secrets_digest=Draft.digest_of(secrets),
        **proposed.endpoint(),
        **request,
    )
    store.put(draft.secret_name, secrets, local=True)
    return draft


@receiver(post_delete, sender=Draft)
def _delete_draft_secret(instance: Draft, **_: Any) -> None:
    store.put(instance.secret_name, {})
