"""The network guard for the MCP SDK's OAuth requests, which it makes with httpx2."""

from contextlib import aclosing

import httpx
import httpx2

from connectors.egress import bodies
from connectors.egress.rules import Rules
from connectors.egress.transport import AnyOrigin

ABOUT_THE_ENCODED_BODY = (b"content-encoding", b"content-length", b"transfer-encoding")


class SdkTransport(httpx2.AsyncBaseTransport):
    def __init__(self, rules: Rules) -> None:
        self.rules = rules

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        ours = httpx.Request(
            request.method,
            str(request.url),
            headers=request.headers.raw,
            content=await request.aread(),
            extensions=request.extensions,
        )
        ours.headers["Accept-Encoding"] = bodies.ACCEPTED_ENCODINGS
        async with (
            aclosing(AnyOrigin(self.rules)) as transport,
            aclosing(await transport.handle_async_request(ours)) as response,
        ):
            # The SDK reads only the headers of an MCP server's answer, which may be a stream.
            body = b"" if bodies.is_event_stream(response) else bytes(await bodies.read(response))
        headers = [
            (name, value)
            for name, value in response.headers.raw
            if name.lower() not in ABOUT_THE_ENCODED_BODY
        ]
        return httpx2.Response(response.status_code, headers=headers, content=body)
