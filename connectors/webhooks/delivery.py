"""Building, signing and sending a webhook call. It is never sent twice from here."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from datetime import UTC, datetime
from urllib.parse import quote, urlencode
from uuid import UUID

import httpx2
from opentelemetry import propagate

from connectors import failures, jsontext, results, text
from connectors.egress import bodies
from connectors.failures import Failure
from connectors.invocation import Invocation, Outcome
from connectors.signin.transport import AFTER_SIGNING, SignedTransport
from connectors.target import Target
from connectors.vault.masking import Masker
from connectors.webhooks import signing

MOST_KEPT_OPEN = 256
Route = tuple[Target, UUID | None]
_transports: dict[Route, SignedTransport] = {}
_in_use: Counter[Route] = Counter()


async def deliver(target: Target, invocation: Invocation) -> Outcome:
    sent = False
    try:
        async with (
            asyncio.timeout(target.timeout),
            _transport((target, invocation.connection_id)) as transport,
        ):
            await transport.sign_in()
            request, sent = _request(target, invocation), True
            async with aclosing(await transport.handle_async_request(request)) as response:
                return _outcome(target, transport.masker, response, await bodies.read(response))
    except TimeoutError:
        return Outcome(failure=failures.timeout(target.timeout, unanswered=sent))
    except Failure as failure:
        return Outcome(failure=failure)


def _request(target: Target, invocation: Invocation) -> httpx2.Request:
    assert target.webhook
    url, body, now = httpx2.URL(target.url), b"", datetime.now(UTC)
    headers = {"Accept": "*/*", "User-Agent": "connector-studio"}
    propagate.inject(headers)  # The call's span, if traces are on.
    secret = target.webhook.secret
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

    def add_signatures(request: httpx2.Request) -> None:
        # Last, because the query that a GET signs includes any credential that goes there.
        query = request.url.query
        request.headers.update(signing.headers(secret, f"msg_{invocation.id}", now, body, query))

    extensions = {"timeout": {"connect": target.connect_timeout}, AFTER_SIGNING: add_signatures}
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


def _outcome(target: Target, masker: Masker, response: httpx2.Response, body: bytearray) -> Outcome:
    status = response.status_code
    if 300 <= status < 400:  # Its body would give away the address.
        return Outcome(failure=failures.for_status(status, target.advice))

    def clean(text: str) -> str:
        return (
            masker.text(text) if response.is_success else target.without_address(masker.text(text))
        )

    try:
        says_it_is_text = response.headers.get("content-type", "").startswith("text/")
        said = clean(
            body.decode(response.encoding or "utf-8", "replace" if says_it_is_text else "strict")
        )
        whole = (
            said.encode(errors="backslashreplace") if len(said) > results.PREVIEW_LENGTH else None
        )
    except UnicodeError:
        said = f"The answer is {len(body):,} bytes that are not text."
        whole = clean(body.decode("latin-1")).encode("latin-1")
    shown = said[: results.PREVIEW_LENGTH]
    if response.is_success:
        return Outcome(results.of_text(shown or f"Done (HTTP {status})."), None, len(body), whole)

    if status in (401, 403, 429) or status >= 500:
        failure = failures.for_status(status, target.advice)
    else:
        failure = Failure("tool_error", f"The webhook refused the call (HTTP {status}).")
    if said:
        failure.message += f" It said: {text.excerpt(shown, results.PREVIEW_LENGTH)}"
    # The message has the whole of a short answer.
    result = results.of_text(f"HTTP {status}: {shown}", isError=True) if whole else None
    return Outcome(result, failure, len(body), whole)


@asynccontextmanager
async def _transport(route: Route) -> AsyncIterator[SignedTransport]:
    """Connections are kept open for the routes used last. They carry no cookies."""
    transport = _transports.pop(route) if route in _transports else SignedTransport(*route)
    _transports[route] = transport
    _in_use[route] += 1
    try:
        if len(_transports) > MOST_KEPT_OPEN and (oldest := next(iter(_transports))) not in _in_use:
            await _transports.pop(oldest).aclose()
        yield transport
    finally:
        _in_use[route] -= 1
        if not _in_use[route]:
            del _in_use[route]


async def close_all() -> None:
    while _transports:
        await _transports.popitem()[1].aclose()
