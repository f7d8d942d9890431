"""The only place that opens a connection to a supplied address."""

import time

import aiohttp
import httpx
from django.conf import settings
from django.utils.module_loading import import_string
from yarl import URL

from connectors import failures
from connectors.egress import addresses, urls, wire
from connectors.egress.guard import Guard
from connectors.egress.rules import Rules, tls_context
from connectors.failures import Failure

# Below the 5 s after which common servers close an idle connection. A write sent on a
# connection that is being closed would have an unknown outcome.
KEEP_ALIVE_SECONDS = 4


class GuardedTransport(httpx.AsyncBaseTransport):
    """Keeps connections to one origin open. Every way that it fails is a `Failure`.

    `needs_privacy` says that requests carry credentials which staff have not agreed to send
    over plain http.
    """

    def __init__(self, url: str, rules: Rules, *, needs_privacy: bool) -> None:
        self.origin = urls.origin(url)
        self._is_manual = urls.is_manual(url)
        self.guard = Guard(url, rules, needs_privacy=needs_privacy)
        self.host = str(self.guard.url.host)
        # aiohttp dials a literal address without asking the resolver.
        self._unchecked_literal = aiohttp.helpers.is_ip_address(self.host)
        self._checked_address, self._checked_until = "", 0.0
        connector = aiohttp.TCPConnector(
            # With a proxy, requests name a checked address, and only the proxy needs resolving.
            resolver=aiohttp.ThreadedResolver() if settings.STUDIO_PROXY else self.guard,
            use_dns_cache=False,
            ssl=tls_context(rules.authorities),
            limit=0,
            keepalive_timeout=KEEP_ALIVE_SECONDS,
        )
        self._session = wire.new_session(connector)
        self._proxy = URL(settings.STUDIO_PROXY) if settings.STUDIO_PROXY else None

    async def aclose(self) -> None:
        await self._session.close()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if urls.origin(str(request.url)) != self.origin:
            raise failures.address_refused(
                self.host, request.url.host, "it is not the connector's own origin"
            )
        if self._is_manual and request.url.path.rstrip("/") == urls.MANUAL_PATH:
            application = import_string(settings.STUDIO_MANUAL_APPLICATION)
            response = await httpx.ASGITransport(application).handle_async_request(request)
            response.request = request
            return response
        try:
            if self._proxy:
                return await self._by_address(request)
            if self._unchecked_literal:
                await self.guard.first_address()
                self._unchecked_literal = False
            return await wire.send(self._session, request)
        except aiohttp.ClientError as error:
            raise self._failure(error) from None

    async def _by_address(self, request: httpx.Request) -> httpx.Response:
        """A proxy that was given the name could resolve it to an address that we would refuse."""
        if time.monotonic() > self._checked_until:
            self._checked_address = await self.guard.first_address()
            self._checked_until = time.monotonic() + KEEP_ALIVE_SECONDS
        pinned = httpx.Request(
            request.method,
            request.url.copy_with(host=self._checked_address),
            headers=request.headers,  # They include Host.
            content=request.content,
            extensions={**request.extensions, "sni_hostname": self.guard.url.raw_host},
        )
        is_internal = not self.guard.exempt and not addresses.is_public(
            addresses.parse(self._checked_address)
        )
        return await wire.send(self._session, pinned, None if is_internal else self._proxy)

    def _failure(self, error: aiohttp.ClientError) -> Failure:
        # Only these errors prove that nothing was sent.
        match error:
            case aiohttp.ClientHttpProxyError():
                return failures.unreachable(self.host, f"the proxy refused (HTTP {error.status})")
            case aiohttp.ClientProxyConnectionError():
                return failures.unreachable(self.host, "the proxy did not accept the connection")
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


def ready_request(
    method: str, url: httpx.URL, headers: dict[str, str], body: bytes
) -> httpx.Request:
    """Given the body as `content`, httpx would copy the headers twice to add these two."""
    own = {"Host": url.netloc.decode()} | ({"Content-Length": str(len(body))} if body else {})
    request = httpx.Request(method, url, headers=own | headers, stream=httpx.ByteStream(body))
    request.read()
    return request


class AnyOrigin(httpx.AsyncBaseTransport):
    """For one request to a sign-in provider, whose address a server may have supplied."""

    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self._opened: list[GuardedTransport] = []

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        urls.require_https(url := str(request.url))
        self._opened.append(transport := GuardedTransport(url, self.rules, needs_privacy=True))
        response = await transport.handle_async_request(request)
        response.headers.pop("location", None)  # So that no client can follow it.
        return response

    async def aclose(self) -> None:
        for transport in self._opened:
            await transport.aclose()
