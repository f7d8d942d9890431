"""Discovery for an OpenAPI connector. It reads the document, and sends nothing to the API."""

from contextlib import suppress

from django.core.exceptions import ValidationError

from connectors import failures, policy
from connectors.egress import rules, urls
from connectors.egress.transport import GuardedTransport
from connectors.failures import Failure
from connectors.kinds.base import Lister, Listing
from connectors.kinds.openapi import document, operations, sources
from connectors.lib import loop
from connectors.lib.config_cache import Snapshot
from connectors.models import Endpoint
from connectors.signin.base import Secrets
from connectors.targets.target import Target
from connectors.targets.transport import SignedTransport


def prepare(snapshot: Snapshot, endpoint: Endpoint, secrets: Secrets) -> Lister:
    source, target = endpoint.document, None
    if reason := policy.objection(snapshot, endpoint):
        raise failures.blocked_by_policy(reason)
    network = snapshot.get(rules.load)
    # A document on the API's own origin may be behind the same sign-in.
    if endpoint.document_url and urls.origin(source) == urls.origin(endpoint.url):
        with suppress(Failure):
            target = Target.build(snapshot, endpoint, secrets, is_plain_http=True)

    async def read() -> Listing:
        try:
            if not endpoint.document_url:
                data = await loop.in_thread(sources.kept, source, slow=True)
            elif target and not target.login.is_personal:
                data = await sources.fetch(source, transport := SignedTransport(target, None))
                data = await loop.heavy(lambda: transport.masker.value(data, keep_names=True))
            else:
                data = await sources.fetch(
                    source, GuardedTransport(source, network, needs_privacy=False)
                )
            return await loop.heavy(operations.list_tools, document.check(data))
        except ValidationError as error:
            raise Failure(
                "no_document", "The OpenAPI document cannot be used.", error.messages[0]
            ) from None

    return read
