from connectors.models.connections import Authorization, Connection
from connectors.models.library import LibraryEntry
from connectors.models.policy import PolicyRule
from connectors.models.setup import (
    MAX_TIMEOUT,
    Connector,
    Discovery,
    Draft,
    Endpoint,
    Findings,
    Revision,
    Version,
    default_timeout,
    validate_connector_slug,
    validate_slug,
)

__all__ = [
    "MAX_TIMEOUT",
    "Authorization",
    "Connection",
    "Connector",
    "Discovery",
    "Draft",
    "Endpoint",
    "Findings",
    "LibraryEntry",
    "PolicyRule",
    "Revision",
    "Version",
    "default_timeout",
    "validate_connector_slug",
    "validate_slug",
]
