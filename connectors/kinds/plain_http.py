"""Sending a call that is one plain request, to a webhook or an API. Never twice."""

from collections.abc import Callable
from contextlib import aclosing

import httpx
from django.conf import settings
from opentelemetry import propagate

from connectors import failures
from connectors.egress import bodies, budget
from connectors.failures import Failure
from connectors.kinds.invocation import Invocation, Outcome
from connectors.lib import loop, text
from connectors.targets import pool
from connectors.targets.target import Target
from connectors.tools import results
from connectors.vault.masking import Masker


async def send(
    target: Target,
    invocation: Invocation,
    build: Callable[[Target, Invocation], httpx.Request],
    receiver: str,
    most: int,
) -> Outcome:
    """`receiver` is what messages call it. An answer of over `most` characters goes to a file."""
    sent = False
    try:
        async with (
            budget.time_limit(target.timeout),
            pool.borrow(target, invocation.connection_id) as transport,
        ):
            await transport.sign_in()
            request = build(target, invocation)
            request.extensions["timeout"] = {"connect": target.connect_timeout}
            if settings.STUDIO_TRACES:
                propagate.inject(request.headers)  # The call's span.
            sent = True
            async with aclosing(await transport.handle_async_request(request)) as response:
                body = await bodies.read(response)
    except TimeoutError:
        return Outcome(failure=failures.timeout(target.timeout, unanswered=sent))
    except Failure as failure:
        return Outcome(failure=failure)
    return await loop.sized(
        len(body), _outcome, target, transport.masker, response, body, receiver, most
    )


def _outcome(
    target: Target,
    masker: Masker,
    response: httpx.Response,
    body: bytearray,
    receiver: str,
    most: int,
) -> Outcome:
    status = response.status_code
    most = most if response.is_success else results.PREVIEW_LENGTH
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
        whole = said.encode(errors="backslashreplace") if len(said) > most else None
    except UnicodeError:
        said = f"The answer is {len(body):,} bytes that are not text."
        whole = clean(body.decode("latin-1")).encode("latin-1")
    shown = said[: results.PREVIEW_LENGTH] if whole else said
    if response.is_success:
        return Outcome(results.of_text(shown or f"Done (HTTP {status})."), None, len(body), whole)

    if status in (401, 403, 429) or status >= 500:
        failure = failures.for_status(status, target.advice)
    else:
        failure = Failure("tool_error", f"The {receiver} refused the call (HTTP {status}).")
    if said:
        quoted = f" It said: {text.excerpt(shown, results.PREVIEW_LENGTH)}"
        failure.message += quoted
        failure.detail += quoted
    # The message has the whole of a short answer.
    result = results.of_text(f"HTTP {status}: {shown}", isError=True) if whole else None
    return Outcome(result, failure, len(body), whole)
