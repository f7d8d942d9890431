"""The only place that opens a connection to a supplied address."""

import asyncio
import socket
from contextlib import suppress

import aiohttp
import httpx2
import psutil
from aiohttp.abc import ResolveResult
from django.conf import settings
from httpx_aiohttp.httpx2 import AiohttpTransport
from yarl import URL

from connectors import failures
from connectors.egress import addresses, urls
from connectors.egress.rules import Rules, tls_context
from connectors.failures import Failure

# Below the 5 s after which common servers close an idle connection. A write sent on a
# connection that is being closed would have an unknown outcome.
KEEP_ALIVE_SECONDS = 4


class Guard(aiohttp.ThreadedResolver):
    """Resolves one server's name for each new connection, and passes on only allowed addresses."""

    def __init__(self, url: str, rules: Rules, *, needs_privacy: bool) -> None:
        super().__init__()
        self.url, self.rules = URL(url), rules
        self.in_clear = needs_privacy and self.url.scheme == "http"
        pair = f"{self.url.host_subcomponent}:{self.url.port}"
        self.exempt = pair in settings.STUDIO_DEV_UPSTREAMS

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        allowed = await self.allowed([entry["host"] for entry in found])
        return [entry for entry in found if entry["host"] in allowed]

    async def allowed(self, found: list[str]) -> list[str]:
        if self.exempt:
            return found
        own = await asyncio.to_thread(own_addresses)
        objections = {text: self._objection(addresses.parse(text), own) for text in found}
        if allowed := [text for text in found if objections[text] is None]:
            return allowed
        raise failures.address_refused(str(self.url.host), found[0], str(objections[found[0]]))

    def _objection(self, address: addresses.Address, own: set[addresses.Address]) -> str | None:
        objection = addresses.objection(address, self.rules.ranges, own)
        if objection is None and self.in_clear and addresses.is_public(address):
            return (
                "the credentials would cross the internet unencrypted. "
                "Use https, or tick that you accept plain http"
            )
        return objection


def own_addresses() -> set[addresses.Address]:
    found = [
        entry.address
        for interface in psutil.net_if_addrs().values()
        for entry in interface
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    ]
    for host in settings.STUDIO_OWN_HOSTS:
        with suppress(OSError):
            found += [str(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    return {addresses.parse(text) for text in found}


class GuardedTransport(AiohttpTransport):
    """Keeps connections to one origin open. Every way that it fails is a `Failure`.

    `needs_privacy` says that requests carry credentials which staff have not agreed to send
    over plain http.
    """

    def __init__(self, url: str, rules: Rules, *, needs_privacy: bool) -> None:
        self.origin = urls.origin(url)
        self.guard = Guard(url, rules, needs_privacy=needs_privacy)
        self.host = str(self.guard.url.host)
        # aiohttp dials a literal address without asking the resolver.
        self._unchecked_literal = aiohttp.helpers.is_ip_address(self.host)
        context = tls_context(rules.authorities)
        connector = aiohttp.TCPConnector(
            resolver=self.guard,
            use_dns_cache=False,
            ssl=context,
            limit=0,
            keepalive_timeout=KEEP_ALIVE_SECONDS,
        )
        session = aiohttp.ClientSession(
            connector=connector, cookie_jar=aiohttp.DummyCookieJar(), middlewares=[_never_twice]
        )
        super().__init__(verify=context, client=session)

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        if urls.origin(str(request.url)) != self.origin:
            raise failures.address_refused(
                self.host, request.url.host, "it is not the connector's own origin"
            )
        if self._unchecked_literal:
            try:
                await self.guard.allowed([self.host])
            except ValueError:
                raise failures.address_refused(
                    self.host, self.host, "it is not a plainly written address"
                ) from None
            self._unchecked_literal = False
        try:
            return await super().handle_async_request(request)
        except httpx2.TransportError as error:
            raise self._failure(error.__cause__) from None
        except aiohttp.ClientError as error:
            raise self._failure(error) from None

    def _failure(self, error: BaseException | None) -> Failure:
        # httpx's ConnectError also covers a connection that broke later. Only these errors
        # of aiohttp prove that nothing was sent.
        match error:
            case aiohttp.ClientConnectorCertificateError():
                cause = getattr(error.certificate_error, "verify_message", "it is not valid")
                return failures.certificate_untrusted(self.host, cause.rstrip("."))
            case aiohttp.ClientConnectorDNSError():
                return failures.unreachable(self.host, "the name was not found")
            case aiohttp.ClientSSLError():
                return failures.unreachable(self.host, "it does not speak https on that port")
            case aiohttp.ClientConnectorError():
                return failures.unreachable(self.host, "nothing accepted the connection")
            case aiohttp.ConnectionTimeoutError():
                return failures.unreachable(self.host, "connecting took too long")
        return failures.connection_broke(self.host)


async def _never_twice(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp would send a GET, PUT or DELETE again when the connection breaks."""
    try:
        return await send(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError):
        raise failures.connection_broke(str(request.url.host)) from None
