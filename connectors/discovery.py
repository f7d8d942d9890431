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

from connectors import actions, kinds, signin, tools
from connectors.connections import actions as connections
from connectors.failures import Failure
from connectors.kinds.base import Lister
from connectors.lib import config_cache, jsontext, loop
from connectors.models import Connector, Endpoint, Version
from connectors.signin.base import Secrets

AT_ONCE = 32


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


def prepare(endpoint: Endpoint, secrets: Secrets, person_id: int | None) -> Look:
    """Do the database's part of asking a server, and return the part for the event loop.

    Where each person signs in, the tools are listed with this person's account.
    """
    snapshot = config_cache.current()
    connection_id = connection_of(endpoint, person_id)
    try:
        lister = kinds.of(endpoint).prepare_listing(snapshot, endpoint, secrets, connection_id)
    except Failure as failure:
        return partial(_found, Found(failure=failure))
    return partial(_look, lister)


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


def look_now(servers: list[tuple[Version, Secrets]], person_id: int | None = None) -> list[Found]:
    """For commands, which must work where no worker is running."""
    turns = asyncio.Semaphore(AT_ONCE)
    looks = [
        # Nobody's account is borrowed to look again at tools that are already known.
        partial(_found, Found())
        if version.tools and needs_account(version) and not person_id
        else prepare(version, secrets, person_id)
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


@transaction.atomic
def record(version: Version, found: Found) -> None:
    """Keep what the version's server said. A connector's first tools are saved at once."""
    try:
        connector = actions.lock(version.connector)
    except Connector.DoesNotExist:
        return
    current = connector.latest
    if current.endpoint() != version.endpoint():
        return
    if current.tools and found.failure and found.failure.code == "not_connected":
        return  # That is about the tester, not the connector.
    if found.listing and not current.tools:
        # A name that the server lacks may be a misspelling of a tool that was meant to be off.
        missing = sorted(
            current.presets.keys() - {tools.OTHERS} - {t["name"] for t in found.listing}
        )
        first = tools.merge([], found.listing, choices=current.presets, hold_new=bool(missing))
        why = "the file names it but the server lacks it, so tools that it does not name start off."
        found = replace(found, skipped=found.skipped + [f"{name}: {why}" for name in missing])
        actions.save_version(current.propose(first, presets={}), by=None, note="First tools found")
    retry_at = None
    if not connector.latest.tools:
        # Soon at first, when the server is probably just starting; then less and less often.
        waited = timezone.now() - current.saved_at
        retry_at = timezone.now() + min(waited / 4, timedelta(minutes=10))
    columns = found.columns() | {"retry_at": retry_at}
    if found.listing is None:  # A failure takes back nothing that the server said before.
        del columns["listing_json"], columns["skipped"]
    actions.keep_findings(connector, columns)
