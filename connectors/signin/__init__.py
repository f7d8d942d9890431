"""The ways of signing in to a server, by the id that versions and files use."""

from typing import Any

from rest_framework.exceptions import ValidationError

from connectors.models import Endpoint
from connectors.signin.base import Method, Secrets
from connectors.signin.headers import Headers
from connectors.signin.none import NoSignIn

METHODS: dict[str, Method] = {method.id: method for method in (NoSignIn(), Headers())}


def read(entry: dict[str, Any], current: Endpoint | None) -> tuple[dict[str, Any], Secrets]:
    """Turn a `signin` entry into an endpoint's columns and the secrets that were entered."""
    entry = dict(entry)
    name = entry.pop("method", current.signin if current else "none")
    if not isinstance(name, str) or name not in METHODS:
        message = f'This release does not support "{name}". Use {" or ".join(METHODS)}.'
        raise ValidationError({"method": message})
    stored = current.signin_options if current and current.signin == name else None
    options, secrets = METHODS[name].read(entry, stored)
    return {"signin": name, "signin_options": options}, secrets
