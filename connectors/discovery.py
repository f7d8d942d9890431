"""Asking servers for their tools, and keeping what they said."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.db import transaction
from django.utils import timezone

from connectors import actions, failures, kinds, signin, tools
from connectors.connections import actions as connections
from connectors.connections import standing
from connectors.failures import Failure
from connectors.kinds.base import Lister
from connectors.lib import config_cache, jsontext, loop
from connectors.models import Connector, Draft, Endpoint, Version
from connectors.signin.base import Secrets

AT_ONCE = 32
FIRST_TOOLS = "First tools found"  # The note on a version that Studio saves by itself.


@dataclass(frozen=True)
class Found:
    listing: list[dict[str, Any]] | None = None
    skipped: list[str] = field(default_factory=list)
    failure: Failure | None = None

    def columns(self) -> dict[str, Any]:
        """As the fields of `Findings`."""
        return {
            "checked_at": timezone.now(),
            "listing_json": "" if self.listing is None else jsontext.dumps(self.listing),
            "skipped": self.skipped,
            "error_code": self.failure.code if self.failure else "",
            "error_detail": self.failure.detail if self.failure else "",
        }


Look = Callable[[], Coroutine[Any, Any, Found]]


def prepare(endpoint: Endpoint, secrets: Secrets, connection_id: UUID | None) -> Look:
    """Do the database's part of asking a server, and return the part for the event loop.

    Where each person signs in, the tools are listed with this connection.
    """
    snapshot, kind = config_cache.current(), kinds.of(endpoint)
    try:
        lister = kind.prepare_listing(snapshot, endpoint, secrets, connection_id)
    except Failure as failure:
        look: Look = partial(_found, Found(failure=failure))
    else:
        look = partial(_look, lister)
    # Not for a draft: what was typed on the set-up page may be why the key is rejected.
    if connection_id and kind.lists_signed_in and isinstance(endpoint, Version):
        return partial(_look_as, connection_id, look)
    return look


def needs_account(endpoint: Endpoint) -> bool:
    """Whether listing its tools takes some person's own sign-in."""
    return kinds.of(endpoint).lists_signed_in and bool(signin.personal_binding(endpoint))


def connection_of(endpoint: Endpoint, person_id: int | None) -> UUID | None:
    if person_id and (binding := signin.personal_binding(endpoint)):
        return config_cache.current().get(connections.find, binding, person_id)
    return None


async def _found(found: Found) -> Found:
    return found


async def _look(lister: Lister) -> Found:
    try:
        return Found(*await lister())
    except Failure as failure:
        return Found(failure=failure)


async def _look_as(connection_id: UUID, look: Look) -> Found:
    found = await look()
    code = found.failure.code if found.failure else ""
    await loop.in_thread(standing.note_check, connection_id, code)
    return found


def look_now(servers: list[tuple[Version, Secrets]], person_id: int | None = None) -> list[Found]:
    """For commands, which must work where no worker is running."""
    turns = asyncio.Semaphore(AT_ONCE)
    looks = [
        # Nobody's account is borrowed to look again at tools that are already known.
        partial(_found, Found())
        if version.tools and needs_account(version) and not person_id
        else prepare(version, secrets, connection_of(version, person_id))
        for version, secrets in servers
    ]

    async def in_turn(look: Look) -> Found:
        async with turns:
            return await look()

    async def all_of_them() -> list[Found]:
        return await asyncio.gather(*map(in_turn, looks))

    return loop.run(all_of_them()) if servers else []


def record_from_command(version: Version, found: Found) -> None:
    # The running Studio may have another STUDIO_DEV_UPSTREAMS than this command.
    if not (version.tools and found.failure and found.failure.code == "address_refused"):
        record(version, found)


def record_test(version: Version, test: Draft) -> None:
    """Keep the outcome of a finished test that was made with the version's address and secrets."""
    if kinds.of(version).lists_tools:
        failure = Failure(test.error_code, test.error_detail) if test.error_code else None
        record(version, Found(test.listing, test.skipped, failure))
    else:
        actions.note_call(version, version.number, test.error_code, test.error_detail)


def record_for_person(version: Version, found: Found) -> None:
    """Their key works. Nobody's account is borrowed to look again at tools that are known."""
    connector = Connector.objects.filter(pk=version.connector_id).first()
    if connector and connector.latest.tools:
        actions.note_call(version, version.number, "", "")
    else:
        record(version, found)


@transaction.atomic
def record(version: Version, found: Found) -> None:
    """Keep what the version's server said. A connector's first tools are saved at once."""
    try:
        connector = actions.lock(version.connector)
    except Connector.DoesNotExist:
        return
    current, before = connector.latest, connector.discovery
    number = version.number or current.number  # A proposal that changed nothing has none.
    if current.endpoint() != version.endpoint() or number < before.since_version:
        return
    if found.failure and _is_about_the_person(current, found.failure):
        if current.tools:
            return
        found = Found(failure=failures.nobody_connected())
    if found.listing and not current.tools:
        # A name that the server lacks may be a misspelling of a tool that was meant to be off.
        missing = sorted(
            current.presets.keys() - {tools.OTHERS} - {t["name"] for t in found.listing}
        )
        first = tools.merge([], found.listing, choices=current.presets, hold_new=bool(missing))
        why = "the file names it but the server lacks it, so tools that it does not name start off."
        found = replace(found, skipped=found.skipped + [f"{name}: {why}" for name in missing])
        actions.save_version(current.propose(first, presets={}), by=None, note=FIRST_TOOLS)
    retry_at = None
    if not connector.latest.tools:
        # Soon at first, when the server is probably just starting; then less and less often.
        waited = timezone.now() - current.saved_at
        retry_at = timezone.now() + min(waited / 4, timedelta(minutes=10))
    columns = found.columns() | {"retry_at": retry_at, "call_failed_at": None}
    if found.listing is None:  # A failure takes back nothing that the server said before.
        del columns["listing_json"], columns["skipped"]
    if before.call_failed_at and not (found.failure or kinds.of(current).lists_signed_in):
        # Reading a document or looking up a name does not show that calls work again.
        del columns["error_code"], columns["error_detail"], columns["call_failed_at"]
    actions.keep_findings(connector, columns)


def _is_about_the_person(version: Version, failure: Failure) -> bool:
    return needs_account(version) and failure.code in ("not_connected", *failures.TURNED_AWAY)
