"""Getting a connector's document: from its URL, or from the copy of a file that staff gave."""

import asyncio
import hashlib
import json
import zlib
from contextlib import aclosing
from typing import Any

import httpx
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils import timezone

from connectors import failures
from connectors.egress import bodies
from connectors.egress.transport import GuardedTransport
from connectors.failures import Failure
from connectors.lib import datafile, loop
from connectors.models import STORED, Document


def keep(document: dict[str, Any]) -> str:
    """Returns the name by which a connector refers to it."""
    content = json.dumps(document, default=str).encode()
    name = STORED + hashlib.sha256(content).hexdigest()
    columns = {"content": zlib.compress(content, 1), "kept_at": timezone.now()}
    Document.objects.update_or_create(pk=name, defaults=columns)
    return name


def kept(name: str) -> Any:
    found = Document.objects.filter(pk=name).first()
    if found is None:
        raise ValidationError("This deployment does not have that document. Give its file or URL.")
    return json.loads(zlib.decompress(found.content))


async def fetch(url: str, transport: GuardedTransport) -> Any:
    """Closes the transport. Raises a `Failure`, or a ValidationError if it cannot be read."""
    headers = {
        "Accept": "application/json, application/yaml, */*",
        "User-Agent": "connector-studio",
    }
    try:
        async with (
            asyncio.timeout(settings.STUDIO_TEST_SECONDS),
            aclosing(transport),
            aclosing(
                await transport.handle_async_request(httpx.Request("GET", url, headers=headers))
            ) as response,
        ):
            if not response.is_success:
                advice = " Give its final address." if response.is_redirect else ""
                message = (
                    f"The OpenAPI document could not be fetched (HTTP {response.status_code})."
                )
                raise Failure("no_document", message, message + advice)
            if response.headers.get("content-type", "").startswith("text/html"):
                raise ValidationError(
                    "That address is a web page. Give that of the JSON or YAML file."
                )
            body = await bodies.read(response)
    except TimeoutError:
        raise failures.timeout(settings.STUDIO_TEST_SECONDS, unanswered=False) from None
    return await loop.heavy(datafile.read, bytes(body))
