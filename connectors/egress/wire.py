"""Sending httpx's requests with aiohttp, which is several times faster than httpx's own client."""

from collections.abc import AsyncIterator
from functools import lru_cache

import aiohttp
import httpx
from yarl import URL

from connectors import failures

CHUNK, COMPRESSED_CHUNK = 2**18, 2**14  # Each is unpacked in one go. See `bodies`.


def new_session(connector: aiohttp.TCPConnector) -> aiohttp.ClientSession:
    """It adds nothing to a request, and changes nothing in an answer."""
    return aiohttp.ClientSession(
        connector=connector,
        cookie_jar=aiohttp.DummyCookieJar(),
        skip_auto_headers=("User-Agent", "Accept", "Accept-Encoding", "Content-Type"),
        auto_decompress=False,
        middlewares=[_never_twice],
    )


async def send(
    session: aiohttp.ClientSession, request: httpx.Request, proxy: URL | None = None
) -> httpx.Response:
    """Raises aiohttp's errors, which say whether anything was sent."""
    headers = [(name.lower().decode(), value.decode()) for name, value in request.headers.raw]
    for_proxy = []
    if proxy and proxy.user:
        password = aiohttp.encode_basic_auth(proxy.user, proxy.password or "")
        for_proxy = [("Proxy-Authorization", password)]
        if request.url.scheme == "http":  # Then there is no CONNECT to carry it.
            headers += for_proxy
    limits = request.extensions.get("timeout", {})
    answer = await session.request(
        request.method,
        URL(str(request.url), encoded=True),
        headers=headers,
        data=await request.aread() or None,
        allow_redirects=False,
        timeout=_timeout(limits.get("connect"), limits.get("read")),
        server_hostname=request.extensions.get("sni_hostname"),
        proxy=proxy and proxy.with_user(None),
        proxy_headers=for_proxy,
    )
    return httpx.Response(
        answer.status, headers=answer.raw_headers, stream=_Body(answer), request=request
    )


@lru_cache
def _timeout(connect: float | None, read: float | None) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=connect, sock_connect=connect, sock_read=read)


class _Body(httpx.AsyncByteStream):
    def __init__(self, answer: aiohttp.ClientResponse) -> None:
        self._answer = answer

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = COMPRESSED_CHUNK if "content-encoding" in self._answer.headers else CHUNK
        try:
            while chunk := await self._answer.content.read(size):
                yield chunk
        except aiohttp.ClientError as error:
            raise httpx.ReadError(str(error)) from error

    async def aclose(self) -> None:
        self._answer.release()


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
