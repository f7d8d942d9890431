"""Building and signing the request for a webhook call."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from urllib.parse import quote, urlencode

import httpx

from connectors.failures import Advice, Failure
from connectors.kinds.invocation import Invocation
from connectors.lib import jsontext
from connectors.targets.target import Target
from connectors.targets.transport import AFTER_SIGNING
from connectors.webhooks import signing


@dataclass(frozen=True, kw_only=True)
class WebhookTarget(Target):
    method: str
    signing_secret: str = field(repr=False)

    @property
    def secrets(self) -> list[str]:
        return [*super().secrets, self.signing_secret]

    @property
    def advice(self) -> Advice:
        """Every request is signed, so the receiver may be objecting to that."""
        advice = super().advice
        signature = (
            "If it verifies signatures, check that it has the signing secret under People, "
            "Organisation."
        )
        rejected = advice.rejected
        if self.login.method.id == "none":
            rejected = "If it expects a key, choose a method under Sign-in on the connector's page."
        refused = f"{signature} {advice.refused}"
        return replace(advice, rejected=f"{signature} {rejected}", refused=refused)


def build(target: Target, invocation: Invocation) -> httpx.Request:
    assert isinstance(target, WebhookTarget)
    url, body, now = httpx.URL(target.url), b"", datetime.now(UTC)
    headers = {"Accept": "*/*", "User-Agent": "connector-studio"}
    secret = target.signing_secret
    if target.method == "GET":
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

    def add_signatures(request: httpx.Request) -> None:
        # Last, because the query that a GET signs includes any credential that goes there.
        query = request.url.query
        request.headers.update(signing.headers(secret, f"msg_{invocation.id}", now, body, query))

    extensions = {AFTER_SIGNING: add_signatures}
    return httpx.Request(target.method, url, headers=headers, content=body, extensions=extensions)


def _with_query(url: httpx.URL, arguments_json: str) -> httpx.URL:
    values = {
        name: jsontext.as_text(value) for name, value in jsontext.loads(arguments_json).items()
    }
    query = urlencode(values, quote_via=quote, errors="surrogatepass").encode()
    try:
        return url.copy_with(query=b"&".join(filter(None, [url.query, query])) or None)
    except httpx.InvalidURL:
        raise Failure("invalid_arguments", "The arguments are too long for a URL.") from None
