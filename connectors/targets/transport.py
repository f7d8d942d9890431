"""Signing each request to a server, for MCP sessions and webhooks alike."""

import asyncio
import time
from collections import deque
from itertools import chain
from uuid import UUID

import httpx

from connectors.egress.transport import GuardedTransport
from connectors.failures import Failure
from connectors.lib import loop
from connectors.signin import renewal
from connectors.signin.base import Credential
from connectors.signin.renewal import Held
from connectors.targets import extras
from connectors.targets.target import Target
from connectors.vault.masking import Masker

BACK_OFF_SECONDS = 5
# Outside the transport, of which each test of a connection makes a new one.
_renews_after: dict[tuple[UUID, UUID | None], float] = {}
AFTER_SIGNING = "studio.after_signing"  # A request extension: called with the signed request.


class SignedTransport(GuardedTransport):
    """For one target and, where the method is personal, one person's connection.

    With a warm credential, sending reads neither the database nor the secret store.
    """

    def __init__(self, target: Target, connection_id: UUID | None) -> None:
        super().__init__(target.url, target.login.rules, needs_privacy=target.needs_privacy)
        self.login, self.connection_id = target.login, connection_id
        self._extras = target.headers, target.query
        self._fixed_secrets = target.secrets
        self._recent: deque[Credential] = deque(maxlen=4)  # A slow answer can quote an older token.
        self.masker = Masker(self._fixed_secrets)
        self._held: Held | None = None
        self._fetching: asyncio.Future[Held | Failure] | None = None
        if not (self.login.is_personal or self.login.method.renews(self.login.options)):
            self._held = Held(Credential(self.login.secrets))

    async def sign_in(self, *, rejected: Held | None = None) -> Held:
        """Raises a `Failure` that has sent nothing to the server."""
        held = self._held
        if held and held.credential and held.credential.is_fresh and held is not rejected:
            return held
        if self._fetching is None or self._fetching.done():
            # Apart from its caller: a rotated token that was not stored would be lost.
            fetch = self._fetch(held.generation if held and held is rejected else None)
            self._fetching = asyncio.wrap_future(loop.spawn(fetch, must_finish=True))
        fetched = await asyncio.shield(self._fetching)
        if isinstance(fetched, Failure):
            raise fetched.unsent()
        return fetched

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        held = await self.sign_in()
        extras.add_to(request, *self._extras)
        response = await self._send(request, held)
        whose = (self.login.connector_id, self.connection_id)
        may_renew = response.status_code == 401 and time.monotonic() >= _renews_after.get(whose, 0)
        if may_renew and self.login.method.renews(self.login.options):
            await response.aclose()  # The server did not run it, so even a write may go again.
            response = await self._send(request, await self.sign_in(rejected=held))
            if response.status_code == 401:  # New tokens do not help, so spare the provider.
                _renews_after[whose] = time.monotonic() + BACK_OFF_SECONDS
        return response

    async def _send(self, request: httpx.Request, held: Held) -> httpx.Response:
        assert held.credential
        self.login.method.sign(request, self.login, held.credential)
        if after_signing := request.extensions.get(AFTER_SIGNING):
            after_signing(request)
        return await super().handle_async_request(request)

    async def _fetch(self, rejected_generation: int | None) -> Held | Failure:
        login = self.login
        try:
            if login.method.shares_credential(login.options):
                held = await renewal.usable(login, self.connection_id, not_this=rejected_generation)
            else:
                held = Held(await login.method.obtain(login, None))
        except Failure as failure:
            return failure
        assert held.credential
        self._held = held
        self._recent.append(held.credential)
        granted = (
            login.method.to_mask(login.options, credential.values) for credential in self._recent
        )
        self.masker = Masker(chain(self._fixed_secrets, *granted))
        return held
