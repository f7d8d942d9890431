"""The model for the playground and for guides: any OpenAI-compatible endpoint.

Its address comes from the environment and not from staff, so the network rules do not apply.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from typing import Any

from django.conf import settings

from connectors.failures import Failure
from connectors.lib import text
from connectors.vault.masking import Masker

MAX_CHARACTERS = 200_000
REPORT_EVERY_SECONDS = 0.2


@dataclass
class Reply:
    text: str = ""
    requests: dict[int, dict[str, str]] = field(default_factory=dict)  # Tools' names and arguments.
    is_cut: bool = False


def is_set_up() -> bool:
    return bool(settings.STUDIO_MODEL)


async def ask(
    messages: list[dict[str, Any]], on_text: Callable[[str], Awaitable[Any]], **options: Any
) -> Reply:
    """Stream one answer, and pass on the text so far now and then. Raises a `Failure`."""
    openai: Any = await asyncio.to_thread(import_module, "openai")  # It takes a second to import.
    reply, reported_at, size = Reply(), 0.0, 0
    try:
        async with (
            asyncio.timeout(settings.STUDIO_MODEL_SECONDS),
            await _client(openai).chat.completions.create(
                model=settings.STUDIO_MODEL, messages=messages, stream=True, **options
            ) as stream,
        ):
            finished = False
            async for chunk in stream:
                for choice in chunk.choices or ():
                    size += _add(reply, choice.delta)
                    finished |= bool(choice.finish_reason)
                    reply.is_cut |= choice.finish_reason == "length"
                if size > MAX_CHARACTERS:
                    raise Failure("model_error", "The model would not stop writing.")
                if reply.text and time.monotonic() > reported_at + REPORT_EVERY_SECONDS:
                    await on_text(text.excerpt(reply.text, MAX_CHARACTERS))
                    reported_at = time.monotonic()
    except TimeoutError:
        raise Failure(
            "model_error", f"The model did not finish within {settings.STUDIO_MODEL_SECONDS} s."
        ) from None
    except openai.APIConnectionError:
        raise Failure(
            "model_error", "The model could not be reached. Check STUDIO_MODEL_URL."
        ) from None
    except Exception as error:  # Its own errors, and whatever a broken stream raises in the client.
        if isinstance(error, Failure):
            raise
        said = error.body.get("message") if isinstance(getattr(error, "body", None), dict) else None  # type: ignore[attr-defined]
        said = Masker([settings.STUDIO_MODEL_KEY]).text(str(said or error))
        raise Failure("model_error", f"The model failed: {text.excerpt(said, 300)}") from None
    if not finished:
        raise Failure("model_error", "The model's answer broke off. Check STUDIO_MODEL_URL.")
    reply.text = text.excerpt(reply.text, MAX_CHARACTERS)
    return reply


@cache
def _client(openai: Any) -> Any:
    key = settings.STUDIO_MODEL_KEY or "none"  # The client insists on one. Local servers do not.
    return openai.AsyncOpenAI(base_url=settings.STUDIO_MODEL_URL, api_key=key, max_retries=0)


def _add(reply: Reply, delta: Any) -> int:
    """Returns how many characters it added."""
    added = (delta and delta.content) or ""
    reply.text += added
    for part in (delta and delta.tool_calls) or ():
        index = part.index
        if index is None:  # Some servers do not number their calls. A name starts the next one.
            index = len(reply.requests) - (not (part.function and part.function.name))
        request = reply.requests.setdefault(index, {"name": "", "arguments": ""})
        for key in request:
            more = (part.function and getattr(part.function, key)) or ""
            request[key] += more
            added += more
    return len(added)
