"""Building, signing and sending a webhook call. It is never sent twice from here."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

import httpx2

from connectors import failures, jsontext, results, text
from connectors.egress import bodies
from connectors.egress.transport import GuardedTransport
from connectors.failures import Failure
from connectors.invocation import Invocation, Outcome
from connectors.target import Target
from connectors.webhooks import signing

MOST_KEPT_OPEN = 256
_transports: dict[Target, GuardedTransport] = {}
_in_use: Counter[Target] = Counter()


async def deliver(target: Target, invocation: Invocation) -> Outcome:
    try:
        async with (
            asyncio.timeout(target.timeout),
            _transport(target) as transport,
            aclosing(
                await transport.handle_async_request(_request(target, invocation))
            ) as response,
        ):
            return _outcome(target, response, await bodies.read(response))
    except TimeoutError:
        return Outcome(failure=failures.timeout(target.timeout, unanswered=True))
    except Failure as failure:
        return Outcome(failure=failure)


def _request(target: Target, invocation: Invocation) -> httpx2.Request:
    assert target.webhook
    url, body, now = httpx2.URL(target.url), b"", datetime.now(UTC)
    headers = {"Accept": "*/*", **dict(target.headers)}
    if target.webhook.method == "GET":
        url = _with_query(url, invocation.arguments_json)
    else:
        headers["Content-Type"] = "application/json"
        payload = {
            "tool": invocation.tool.name,
            "agent": invocation.agent_name,
            "args": jsontext.Raw(invocation.arguments_json),
            "sentAt": now.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        }
        body = jsontext.dumps(payload).encode()
    headers |= signing.headers(target.webhook.secret, f"msg_{invocation.id}", now, body, url.query)
    extensions = {"timeout": {"connect": target.connect_timeout}}
    return httpx2.Request(
        target.webhook.method, url, headers=headers, content=body, extensions=extensions
    )


def _with_query(url: httpx2.URL, arguments_json: str) -> httpx2.URL:
    values = {
        name: value if isinstance(value, str) else jsontext.dumps(value)
        for name, value in jsontext.loads(arguments_json).items()
    }
    query = urlencode(values, quote_via=quote, errors="surrogatepass").encode()
    try:
        return url.copy_with(query=b"&".join(filter(None, [url.query, query])) or None)
    except httpx2.InvalidURL:
        raise Failure("invalid_arguments", "The arguments are too long for a URL.") from None


def _outcome(target: Target, response: httpx2.Response, body: bytearray) -> Outcome:
    status = response.status_code
    if 300 <= status < 400:  # Its body would give away the address.
        return Outcome(failure=failures.for_status(status, target.sign_in_hint))
    try:
        said = target.masker.text(body.decode(response.encoding or "utf-8"))
        whole = (
            said.encode(errors="backslashreplace") if len(said) > results.PREVIEW_LENGTH else None
        )
    except UnicodeError:
        said = f"The answer is {len(body):,} bytes that are not text."
        whole = target.masker.text(body.decode("latin-1")).encode("latin-1")
    shown = said[: results.PREVIEW_LENGTH]
    if response.is_success:
        return Outcome(results.of_text(shown or f"Done (HTTP {status})."), whole_body=whole)

    if status in (401, 403, 429) or status >= 500:
        failure = failures.for_status(status, target.sign_in_hint)
    else:
        failure = Failure("tool_error", f"The webhook refused the call (HTTP {status}).")
    result = results.of_text(f"HTTP {status}: {shown}", isError=True)
    if said:
        failure.message += f" It said: {text.excerpt(said)}"
    return Outcome(result, failure, whole)


@asynccontextmanager
async def _transport(target: Target) -> AsyncIterator[GuardedTransport]:
    """Connections are kept open for the targets used last. They carry no cookies or other state."""
    transport = _transports.pop(target, None) or GuardedTransport(
        target.url, target.rules, needs_privacy=target.needs_privacy
    )
    _transports[target] = transport
    _in_use[target] += 1
    try:
        if len(_transports) > MOST_KEPT_OPEN and (oldest := next(iter(_transports))) not in _in_use:
            await _transports.pop(oldest).aclose()
        yield transport
    finally:
        _in_use[target] -= 1
        if not _in_use[target]:
            del _in_use[target]


async def close_all() -> None:
    while _transports:
        await _transports.popitem()[1].aclose()
