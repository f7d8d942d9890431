"""The interface of a sign-in method."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID

import httpx
from django.conf import settings
from django.http import QueryDict

from connectors.egress.rules import Rules
from connectors.lib import jsontext

Options = dict[str, Any]  # Stored on the version, and shown to staff.
Secrets = dict[str, str]  # Stored in the vault, and shown to nobody.


@dataclass(frozen=True)
class Credential:
    """What a request is signed with: a token, temporary keys, or a person's own keys."""

    values: Secrets = field(repr=False)
    expires_at: float | None = None  # Without one, it is used until it is rejected.
    obtained_at: float = field(default_factory=time.time)
    state: str = field(default="", repr=False)  # What the method needs in order to renew it.

    def due_at(self, *, share: float, most: float) -> float:
        """When only `share` of its life is left, or `most` seconds if that is less."""
        if self.expires_at is None:
            return float("inf")
        return self.expires_at - min(most, (self.expires_at - self.obtained_at) * share)

    @property
    def is_fresh(self) -> bool:
        return time.time() < self.due_at(share=0.1, most=30)

    @property
    def is_expired(self) -> bool:
        return time.time() >= self.due_at(share=0, most=0)


@dataclass(frozen=True)
class Login:
    """How one connector signs in at one address."""

    method: "Method"
    connector_id: UUID
    url: str
    rules: Rules
    options: Options = field(hash=False)
    secrets: Secrets = field(hash=False, repr=False)
    is_plain_http: bool = False  # Not an MCP server.
    blocked_hosts: tuple[tuple[str, str], ...] = ()

    @cached_property
    def is_personal(self) -> bool:
        return self.method.is_personal(self.options)

    @cached_property
    def binding(self) -> str:
        """Names what a stored credential is good for. A shared token also ends with its secrets."""
        secrets = {} if self.is_personal else self.secrets
        return binding(self.method, self.connector_id, self.url, self.options, secrets)


def redirect_uri() -> str:
    """The one to give a provider when registering an app by hand."""
    return f"{settings.STUDIO_URL}/connections/callback/"


def binding(
    method: "Method", connector_id: UUID, url: str, options: Options, secrets: Secrets
) -> str:
    """A change to any of these means that no old token or key is used."""
    written = jsontext.canonical([method.id, connector_id, url, options, secrets])
    return hashlib.sha256(written.encode()).hexdigest()


class Method(ABC):
    id: str
    label: str
    template: str  # Its fields on the set-up page.
    needs_https = False
    rejected_hint: str  # What staff should check after a 401.

    # Setting it up

    @abstractmethod
    def read(
        self, entry: dict[str, Any], stored: Options | None, url: str
    ) -> tuple[Options, Secrets]:
        """Split a `signin` entry of the configuration file, or raise DRF's ValidationError.

        `stored` holds the options in use, if they are this method's. A blank secret is left out.
        """

    @abstractmethod
    def write(self, options: Options, reference: Callable[[str], str]) -> dict[str, Any]:
        """The reverse of `read`, with `reference(key)` in place of each secret."""

    @abstractmethod
    def entry_from_form(self, posted: QueryDict) -> dict[str, Any]:
        """This method's fields on the set-up page, as an entry for `read`."""

    @abstractmethod
    def secret_keys(self, options: Options) -> list[str]:
        """The secrets that staff must enter."""

    def other_urls(self, options: Options) -> list[str]:
        """Where the secrets go, besides the server."""
        return []

    def is_personal(self, options: Options) -> bool:
        return False

    def refused_hint(self, options: Options, url: str) -> str:
        """What staff should check after a 403."""
        return ""

    # Using it

    def to_mask(self, options: Options, values: Secrets) -> list[str]:
        """Those of its secrets, or of a credential's values, that agents must never see."""
        return list(values.values())

    def renews(self, options: Options) -> bool:
        """Whether it has `obtain`. If not, it signs with the secrets or a person's own keys."""
        return False

    def shares_credential(self, options: Options) -> bool:
        """Whether all processes use one stored credential."""
        return True

    async def obtain(self, login: Login, previous: Credential | None) -> Credential:
        """A new one, or a `Failure`. `not_connected` means that the person must connect again."""
        raise NotImplementedError

    @abstractmethod
    def sign(self, request: httpx.Request, login: Login, credential: Credential) -> None:
        """Change a finished request so that the server accepts it."""
