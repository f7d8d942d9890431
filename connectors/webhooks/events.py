"""Posting Studio's own messages, under the network rules."""

import asyncio
from contextlib import aclosing
from datetime import UTC, datetime
from typing import Any

import httpx

from connectors import failures
from connectors.egress.rules import Rules
from connectors.egress.transport import GuardedTransport
from connectors.failures import Failure
from connectors.lib import jsontext
from connectors.webhooks import signing

SECONDS = 10


async def post(
    url: str, rules: Rules, payload: Any, *, message_id: str, secret: str | None
) -> None:
    """Signed like a webhook tool's request, if there is a secret. Raises a `Failure`."""
    body = jsontext.dumps(payload).encode()
    headers = {"Content-Type": "application/json", "User-Agent": "connector-studio"}
    if secret:
        headers |= signing.headers(secret, message_id, datetime.now(UTC), body, b"")
    request = httpx.Request("POST", url, headers=headers, content=body)
    try:
        async with (
            asyncio.timeout(SECONDS),
            aclosing(GuardedTransport(url, rules, needs_privacy=False)) as transport,
            aclosing(await transport.handle_async_request(request)) as response,
        ):
            if not response.is_success:
                raise Failure("server_error", f"It answered with HTTP {response.status_code}.")
    except TimeoutError:
        raise failures.timeout(SECONDS, unanswered=True) from None
