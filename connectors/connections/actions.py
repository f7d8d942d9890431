"""A person connecting and disconnecting their own account or keys."""

import hashlib
import json
from contextlib import suppress
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils import timezone

from connectors import kinds, signin
from connectors.audit import log
from connectors.connections import standing
from connectors.egress import urls
from connectors.failures import Failure
from connectors.lib import config_cache, loop
from connectors.lib.config_cache import Snapshot
from connectors.lib.people import Person
from connectors.models import Authorization, Connection, Draft, Endpoint, Version
from connectors.signin import renewal
from connectors.signin.base import Credential, Login, Secrets
from connectors.signin.personal import AccountMethod
from connectors.vault import store

AUTHORIZATION_LIFE = timedelta(minutes=30)


def find(_: Snapshot, binding: str, person_id: int) -> UUID | None:
    """For `Snapshot.get`: the connection that the person's calls use."""
    row = standing.in_use(Connection.objects.filter(binding=binding, person=person_id))
    return row.pk if row else None


def login_for(endpoint: Version | Draft) -> Login:
    return (
        kinds.of(endpoint)
        .target(config_cache.current(), endpoint, store.get(endpoint.secret_name))
        .login
    )


def save_keys(endpoint: Endpoint, keys: Secrets, *, by: Person) -> None:
    _connect(endpoint, Credential(keys), by)


def begin(endpoint: Version | Draft, *, by: Person) -> str:
    """Where to send the person to sign in. Raises a `Failure`."""
    from connectors.signin import tokens  # The SDK is slow to import.

    login = login_for(endpoint)
    assert isinstance(login.method, AccountMethod)
    provider = loop.run(login.method.provider(login))
    _check_same_provider(login, provider.token_endpoint)
    url, state, kept = loop.run(tokens.begin(login, provider))
    with transaction.atomic():
        visit = Authorization.objects.create(state_digest=_digest(state), person=by)
        about = {"kept": kept, "model": endpoint._meta.model_name or "", "id": str(endpoint.pk)}
        store.put(visit.secret_name, about, local=True)
    return url


def finish(state: str, callback_url: str, *, by: Person) -> Version | Draft:
    """The state works once, and only for the person who began. Raises a `Failure`."""
    from connectors.signin import tokens

    began_after = timezone.now() - AUTHORIZATION_LIFE
    with transaction.atomic():
        theirs = Authorization.objects.filter(
            pk=_digest(state), person=by, created_at__gt=began_after
        )
        visit = theirs.select_for_update().first()
        about = store.get(visit.secret_name) if visit else {}
        theirs.delete()
    model: Any = Draft if about.get("model") == "draft" else Version
    if (endpoint := model.objects.filter(pk=about.get("id")).first()) is None:
        raise Failure(
            "not_connected",
            "This sign-in was already used, has expired, or was begun by someone else.",
        )
    _connect(
        endpoint, loop.run(tokens.finish(login_for(endpoint), about["kept"], callback_url)), by
    )
    return endpoint


def disconnect(connection: Connection, endpoint: Version | None) -> None:
    """Holds for the very next call. The provider is told afterwards, if it has a way."""
    from connectors.signin import tokens

    theirs = Connection.objects.filter(binding=connection.binding, person=connection.person_id)
    granted = []
    for row in theirs.all():
        with suppress(Failure):
            if endpoint:
                login = login_for(endpoint)
                granted.append((login, renewal.read(login, row.pk).credential))
    with transaction.atomic():
        assert connection.person_id
        standing.lock(connection.person_id)
        if not theirs.exists():  # A second tab was quicker.
            return
        log.record("disconnected", connection, [f"From {endpoint.url}"] if endpoint else [])
        theirs.delete()
    for login, credential in granted:
        if credential and credential.state:
            loop.spawn(tokens.revoke(login, credential))


@transaction.atomic
def _connect(endpoint: Endpoint, credential: Credential, person: Person) -> None:
    standing.lock(person.pk)
    config_cache.advance()
    binding = signin.personal_binding(endpoint)
    assert binding
    theirs = Connection.objects.filter(binding=binding, person=person)
    working = [row for row in theirs.order_by("created_at") if not (row.lapsed or row.is_rejected)]
    # The oldest, because any later one has not been accepted yet.
    theirs.exclude(pk__in=[row.pk for row in working[:1]]).delete()
    # Someone who is testing a draft runs the check themselves.
    can_be_checked = kinds.of(endpoint).lists_signed_in and isinstance(endpoint, Version)
    row = Connection.objects.create(
        connector_id=endpoint.connector_id,
        binding=binding,
        person=person,
        check_at=timezone.now() if can_be_checked else None,
    )
    renewal.save(row, credential)
    log.record("connected", person, [f"An account or key for {endpoint.url}"])


def _check_same_provider(login: Login, token_endpoint: str) -> None:
    """The server names its provider, and must not be able to send our app's secret elsewhere."""
    if "client_secret" not in login.secrets:
        return
    app = _digest(json.dumps([login.url, login.secrets], sort_keys=True))
    name = f"connector/{login.connector_id}/provider/{app}"
    origin = str(urls.origin(token_endpoint))
    if not store.has(name):
        store.put(name, {"origin": origin}, local=True)
    elif store.get(name)["origin"] != origin:
        message = (
            "The server now names another sign-in provider; staff need to register an app there."
        )
        raise Failure(
            "needs_credential", message, f"{message} The stored client secret is not sent to it."
        )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


@receiver(post_delete, sender=Authorization)
@receiver(post_delete, sender=Connection)
def _forget(instance: Authorization | Connection, **_: Any) -> None:
    store.put(instance.secret_name, {})
    if isinstance(instance, Connection) and instance.person_id:
        config_cache.advance()
