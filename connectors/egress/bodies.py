from contextlib import aclosing

import httpx2
from django.conf import settings

from connectors import failures


async def read(response: httpx2.Response) -> bytearray:
    """The decompressed body. Reading stops as soon as it passes the limit."""
    body = bytearray()
    try:
        async with aclosing(response.aiter_bytes()) as chunks:
            async for chunk in chunks:
                body += chunk
                if len(body) > settings.STUDIO_MAX_RESULT_BYTES:
                    raise failures.result_too_large()
    except httpx2.RequestError:
        raise failures.connection_broke(response.request.url.host) from None
    return body
