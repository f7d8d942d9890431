"""The interface of a kind of connector."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any
from uuid import UUID

from rest_framework.serializers import Field

from connectors.kinds.invocation import Invocation, Outcome
from connectors.lib.config_cache import Snapshot
from connectors.models import Endpoint, Version
from connectors.signin.base import Secrets
from connectors.targets.target import Target
from connectors.tools import Tool

Listing = tuple[list[dict[str, Any]] | None, list[str]]  # Definitions, and why any were left out.
Lister = Callable[[], Coroutine[Any, Any, Listing]]


class Kind(ABC):
    id: str
    label: str
    lists_tools = True  # If not, staff write its one tool, and any request to it is a call.
    lists_signed_in = False  # Where each person signs in, listing takes someone's account.
    server_defines_tools = False  # So a tool can become another while its version stays the same.
    has_sessions = False

    # Setting it up

    @abstractmethod
    def fields(self) -> dict[str, Field]:
        """The keys of a configuration entry that only this kind takes."""

    @abstractmethod
    def propose(self, base: Version, entry: dict[str, Any]) -> Version:
        """`base` with what the entry says under those keys. Raises DRF's ValidationError."""

    @abstractmethod
    def describe(self, version: Version) -> dict[str, Any]:
        """The reverse of `propose`."""

    @abstractmethod
    def prepare_listing(
        self, snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets, connection_id: UUID | None
    ) -> Lister:
        """Do the database's part, and return the event loop's. Both may raise a `Failure`."""

    def public_name(self, slug: str, tool: Tool) -> str:
        return tool.public_name(slug)

    # Calling its tools

    def target(self, snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets) -> Target:
        """Raises a `Failure` if the policy blocks it or a credential is missing."""
        return Target.build(snapshot, endpoint, secrets, is_plain_http=True)

    @abstractmethod
    async def send(self, target: Target, invocation: Invocation) -> Outcome:
        """Raises no `Failure`, and repeats only what is repeatable or provably did not run."""

    def is_detached(self, version: Version) -> bool:
        """Whether agents are told that a call is queued, instead of waiting for its outcome."""
        return False

    async def close_all(self) -> None:  # noqa: B027  (most kinds keep nothing open)
        """The worker is stopping."""
