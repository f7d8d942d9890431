"""What administrators have approved, in a form that the event loop can use without a query."""

import ssl
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_network

from connectors.egress.addresses import Network
from connectors.egress.models import CertificateAuthority, InternalRange
from connectors.lib.config_cache import Snapshot


@dataclass(frozen=True)
class Rules:
    ranges: tuple[Network, ...] = ()
    authorities: tuple[str, ...] = ()


def load(_: Snapshot) -> Rules:
    return Rules(
        tuple(ip_network(row.network) for row in InternalRange.objects.order_by("pk")),
        tuple(row.certificate for row in CertificateAuthority.objects.order_by("pk")),
    )


@lru_cache(maxsize=2)
def tls_context(authorities: tuple[str, ...]) -> ssl.SSLContext:
    """Shared by all connections, because building one takes tens of milliseconds."""
    context = ssl.create_default_context()
    for certificate in authorities:
        context.load_verify_locations(cadata=certificate)
    return context
