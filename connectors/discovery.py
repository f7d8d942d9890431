"""Asking servers for their tools, and keeping what they said."""

import asyncio
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from connectors import actions, failures, signin, tools
from connectors.connections import actions as connections
from connectors.failures import Failure
from connectors.lib import config_cache, jsontext, loop, text
from connectors.models import Connector, Endpoint, Version
from connectors.signin.base import Secrets
from connectors.signin.personal import AccountMethod
from connectors.targets.target import Target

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
    try:
        if endpoint.document:
            from connectors.kinds.openapi import listing  # Its library is large.

            return partial(_read_document, listing.prepare(endpoint, secrets))
        target, connection_id = target_for(endpoint, secrets, person_id)
    except Failure as failure:
        return partial(_found, Found(failure=failure))
    return partial(_look, target, connection_id)


def needs_account(endpoint: Endpoint) -> bool:
    """Whether listing its tools takes some person's own sign-in."""
    return bool(signin.personal_binding(endpoint)) and not endpoint.document


def target_for(
    endpoint: Endpoint, secrets: Secrets, person_id: int | None
) -> tuple[Target, UUID | None]:
    snapshot = config_cache.current()
    target = Target.build(snapshot, endpoint, secrets)
    if target.login.is_personal and person_id:
        return target, snapshot.get(connections.find, target.login.binding, person_id)
    return target, None


async def _found(found: Found) -> Found:
    return found


async def _read_document(read: Callable[[], Coroutine[Any, Any, Any]]) -> Found:
    try:
        return Found(*await read())
    except Failure as failure:
        return Found(failure=failure)


async def _look(target: Target, connection_id: UUID | None) -> Found:
    if target.webhook:
        return Found()  # It has nothing to list, and any request to it is a call.
    from connectors.kinds.mcp.listing import list_tools  # The SDK is slow to import.

    try:
        await check_connected(target, connection_id)
        return Found(*await list_tools(target, connection_id))
    except Failure as failure:
        return Found(failure=failure)


async def check_connected(target: Target, connection_id: UUID | None) -> None:
    """Without an account, a test goes as far as it can: it finds the provider."""
    login = target.login
    if not login.is_personal or connection_id:
        return
    detail = "Each person uses their own key. Enter yours to test with, here or under Connections."
    if isinstance(login.method, AccountMethod):
        try:
            async with asyncio.timeout(settings.STUDIO_TEST_SECONDS):
                issuer = text.excerpt((await login.method.provider(login)).issuer, 200)
        except TimeoutError:
            raise failures.timeout(settings.STUDIO_TEST_SECONDS, unanswered=False) from None
        detail = f"People sign in at {issuer}. Going further needs a connected account."
    raise Failure("not_connected", failures.not_connected().message, detail)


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
