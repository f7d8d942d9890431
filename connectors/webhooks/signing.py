"""The organisation's signing secret, and the two signatures that each request carries."""

import base64
import hmac
import secrets
from contextlib import suppress
from datetime import datetime

from django.db import transaction
from standardwebhooks import Webhook

from connectors.audit import log
from connectors.failures import Failure
from connectors.lib import config_cache
from connectors.vault import store

NAME = "organisation/signing"


def stored_secret() -> str | None:
    return store.get(NAME).get("secret")


def exists() -> bool:
    return store.has(NAME)


def is_current(secret: str) -> bool:
    with suppress(Failure):  # One that does not open can still be replaced.
        return secret == stored_secret()
    return False


def secret() -> str:
    """Made on first use."""
    while not (found := stored_secret()):
        if store.put_first(NAME, {"secret": secrets.token_urlsafe(32)}):
            log.record("created", "the webhook signing secret")
    return found


@transaction.atomic
def rotate(new: str | None = None) -> str:
    new = new or secrets.token_urlsafe(32)
    store.put(NAME, {"secret": new})
    config_cache.advance()
    log.record("replaced", "the webhook signing secret")
    return new


def for_libraries(secret: str) -> str:
    """The same key, as Standard Webhooks libraries take it."""
    return "whsec_" + base64.b64encode(secret.encode()).decode()


def headers(
    secret: str, message_id: str, at: datetime, body: bytes, query: bytes
) -> dict[str, str]:
    key, seconds = secret.encode(), int(at.timestamp())
    milliseconds = f"{seconds}{at.microsecond // 1000:03}"
    return {
        "X-Agent-Studio-Timestamp": milliseconds,
        "X-Agent-Studio-Signature": hmac.digest(
            key, f"{milliseconds}.".encode() + body, "sha256"
        ).hex(),
        "webhook-id": message_id,
        "webhook-timestamp": str(seconds),
        "webhook-signature": Webhook(key).sign(message_id, at, (body or query).decode()),
    }
