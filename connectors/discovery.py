"""Asking servers for their tools, and keeping what they said."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from connectors import actions, jsontext, loop, revision, tools
from connectors.egress import rules
from connectors.failures import Failure
from connectors.models import Connector, Discovery, Endpoint, Version
from connectors.signin.base import Secrets
from connectors.target import Target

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


async def look(endpoint: Endpoint, secrets: Secrets, network: rules.Rules) -> Found:
    if endpoint.webhook:
        return Found()  # It has nothing to list, and any request to it is a call.
    from connectors.mcp.listing import list_tools  # The SDK is slow to import.

    try:
        return Found(*await list_tools(Target.build(endpoint, secrets, network)))
    except Failure as failure:
        return Found(failure=failure)


def look_now(servers: list[tuple[Version, Secrets]]) -> list[Found]:
    """For commands, which must work where no worker is running."""
    network = revision.current().get(rules.load)
    turns = asyncio.Semaphore(AT_ONCE)

    async def in_turn(version: Version, secrets: Secrets) -> Found:
        async with turns:
            return await look(version, secrets, network)

    async def all_of_them() -> list[Found]:
        return await asyncio.gather(*(in_turn(*server) for server in servers))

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
    if found.listing and not current.tools:
        # A name that the server lacks may be a misspelling of a tool that was meant to be off.
        missing = sorted(current.presets.keys() - {tool["name"] for tool in found.listing})
        first = tools.merge([], found.listing, choices=current.presets, hold_new=bool(missing))
        why = "the file names it but the server lacks it, so tools that it does not name start off."
        found = replace(found, skipped=found.skipped + [f"{name}: {why}" for name in missing])
        actions.save_version(current.propose(first, presets={}), by=None, note="First tools found")
    retry_at = None
    if not connector.latest.tools:
        # Soon at first, when the server is probably just starting; then less and less often.
        waited = timezone.now() - current.saved_at
        retry_at = timezone.now() + min(waited / 4, timedelta(minutes=10))
    Discovery(connector=connector, retry_at=retry_at, **found.columns()).save()
