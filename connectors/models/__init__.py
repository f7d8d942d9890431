from connectors.models.connections import Authorization, Connection
from connectors.models.findings import Discovery, Draft, Findings
from connectors.models.library import LibraryEntry
from connectors.models.policy import PolicyRule
from connectors.models.sessions import ServerSession, SessionEnd
from connectors.models.setup import (
    MAX_TIMEOUT,
    STORED,
    Connector,
    Document,
    Endpoint,
    Revision,
    Version,
    default_timeout,
    validate_connector_slug,
    validate_slug,
)

__all__ = [
    "MAX_TIMEOUT",
    "STORED",
    "Authorization",
    "Connection",
    "Connector",
    "Discovery",
    "Document",
    "Draft",
    "Endpoint",
    "Findings",
    "LibraryEntry",
    "PolicyRule",
    "Revision",
    "ServerSession",
    "SessionEnd",
    "Version",
    "default_timeout",
    "validate_connector_slug",
    "validate_slug",
]
