"""The ways of signing in to a server, by the id that versions and files use."""

from typing import Any

from rest_framework.exceptions import ValidationError

from connectors.egress import urls
from connectors.models import Endpoint
from connectors.signin import base
from connectors.signin.aws_iam import AwsIam
from connectors.signin.base import Method, Secrets
from connectors.signin.client_credentials import ClientCredentials
from connectors.signin.headers import Headers
from connectors.signin.microsoft import Microsoft
from connectors.signin.none import NoSignIn
from connectors.signin.oauth import OAuth
from connectors.signin.query import Query

METHODS: dict[str, Method] = {
    method.id: method
    for method in (
        NoSignIn(),
        Headers(),
        Query(),
        ClientCredentials(),
        AwsIam(),
        OAuth(),
        Microsoft(),
    )
}


def read(
    entry: dict[str, Any], current: Endpoint | None, url: str
) -> tuple[dict[str, Any], Secrets]:
    """Turn a `signin` entry into an endpoint's columns and the secrets that were entered."""
    entry = dict(entry)
    name = entry.pop("method", current.signin if current else "none")
    if not isinstance(name, str) or name not in METHODS:
        raise ValidationError(
            {"method": f'There is no method "{name}". Use one of: {", ".join(METHODS)}.'}
        )
    method = METHODS[name]
    if method.needs_https and not urls.is_private_enough(url):
        raise ValidationError(
            {"method": "This sign-in method needs a URL that starts with https://."}
        )
    stored = current.signin_options if current and current.signin == name else None
    options, secrets = method.read(entry, stored, url)
    return {"signin": name, "signin_options": options}, secrets


def personal_binding(endpoint: Endpoint) -> str | None:
    """What a person's connection must be bound to, or None if calls share a sign-in."""
    method, options = METHODS[endpoint.signin], endpoint.signin_options
    if not method.is_personal(options):
        return None
    return base.binding(method, endpoint.connector_id, endpoint.url, options, {})
