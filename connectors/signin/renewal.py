"""Stored credentials, and renewing each one once however many processes need it at the same moment.

A provider that rotates refresh tokens signs the person out if one is used twice. So a renewal
first takes a lease on the row, and everyone else waits for the row to change.
"""

import asyncio
import json
import time
from dataclasses import asdict, dataclass
from datetime import UTC, datetime, timedelta
from uuid import UUID

from django.db import transaction
from django.db.models import F, Q
from django.utils import timezone

from connectors import failures
from connectors.failures import Failure
from connectors.lib import config_cache, loop
from connectors.models import Connection
from connectors.signin.base import Credential, Login
from connectors.vault import store

LEASE = timedelta(seconds=60)  # Longer than any request for a token.
RETRY_AFTER = timedelta(seconds=60)


@dataclass(frozen=True)
class Held:
    credential: Credential | None
    generation: int = 0
    row: Connection | None = None


async def usable(login: Login, connection_id: UUID | None, *, not_this: int | None = None) -> Held:
    """A credential to sign with, and not of the generation that was rejected or is due."""
    asked_at = timezone.now()
    while True:
        held = await loop.in_thread(read, login, connection_id)
        assert held.row
        if held.credential and held.credential.is_fresh and held.generation != not_this:
            return held
        try:
            if held.row.failure and held.row.failed_at and held.row.failed_at >= asked_at:
                raise Failure(*held.row.failure)  # The renewal that we waited for.
            if await loop.in_thread(_take_lease, held.row):
                return await _renew(login, held.row, held.credential)
        except Failure as failure:
            is_outage = failure.code in ("no_token", "timeout", "unreachable")
            if (
                is_outage
                and not_this is None
                and held.credential
                and not held.credential.is_expired
            ):
                return held
            raise
        await asyncio.sleep(0.05)


def read(login: Login, connection_id: UUID | None) -> Held:
    if login.is_personal:
        row = Connection.objects.filter(
            pk__in=[connection_id] if connection_id else [], binding=login.binding, lapsed=False
        ).first()
        if row is None:
            raise failures.not_connected()
    else:
        row, _ = Connection.objects.get_or_create(
            binding=login.binding, person=None, defaults={"connector_id": login.connector_id}
        )
    try:
        stored = store.get(row.secret_name)
    except Failure:  # The encryption key has changed.
        stored = {}
    if login.is_personal and not stored:
        raise failures.not_connected()
    return Held(Credential(**json.loads(stored["grant"])) if stored else None, row.generation, row)


@transaction.atomic
def save(row: Connection, credential: Credential) -> None:
    ahead = credential.due_at(share=0.25, most=300)
    saved = Connection.objects.filter(pk=row.pk).update(
        generation=F("generation") + 1,
        renew_at=datetime.fromtimestamp(ahead, UTC) if ahead < time.time() + 10**9 else None,
        renewing_until=None,
        failure=None,
    )
    if saved:  # Unless the person disconnected meanwhile.
        store.put(row.secret_name, {"grant": json.dumps(asdict(credential))}, local=True)


def _take_lease(row: Connection) -> bool:
    now = timezone.now()
    free = Q(renewing_until=None) | Q(renewing_until__lt=now)
    same = Connection.objects.filter(free, pk=row.pk, generation=row.generation, lapsed=False)
    return bool(same.update(renewing_until=now + LEASE))


async def _renew(login: Login, row: Connection, previous: Credential | None) -> Held:
    try:
        credential = await login.method.obtain(login, previous)
    except Failure as failure:
        await loop.in_thread(_record_failure, row, failure)
        raise
    await loop.in_thread(save, row, credential)
    return Held(credential, row.generation + 1, row)


@transaction.atomic
def _record_failure(row: Connection, failure: Failure) -> None:
    now, lapsed = timezone.now(), failure.code == "not_connected"
    Connection.objects.filter(pk=row.pk).update(
        renewing_until=None,
        failed_at=now,
        failure=[failure.code, failure.message, failure.detail],
        lapsed=lapsed,
        # A shared token that cannot be had is asked for again by the next call.
        renew_at=now + RETRY_AFTER if row.person_id and not lapsed else None,
    )
    if lapsed:
        config_cache.advance()
