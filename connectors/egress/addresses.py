"""Which IP addresses Studio may connect to. Nothing here touches the network."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network

METADATA = [
    ip_network(network)
    for network in (
        "169.254.169.254",  # Most clouds
        "168.63.129.16",  # Azure
        "100.100.100.200",  # Alibaba
        "192.0.0.192",  # Oracle
        "fd00:ec2::/32",  # AWS
        "fd20:ce::254",  # Google
        "fd00:c1::a9fe:a9fe",  # Oracle
        "fd00:a9fe:a9fe::1",  # Akamai
        "fd00:42::42",  # Scaleway
    )
]
NAT64 = ip_network("64:ff9b::/96")
THIS_NETWORK = ip_network("0.0.0.0/8")
# Some Python releases call these global.
NOT_PUBLIC = [ip_network("192.0.0.0/24"), ip_network("fec0::/10")]


def parse(text: str) -> Address:
    """The address that traffic ends up at: IPv4 carried inside IPv6 is unwrapped."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        if address in NAT64:
            return IPv4Address(address.packed[-4:])
        return address.ipv4_mapped or address.sixtofour or address
    return address


def is_public(address: Address) -> bool:
    return address.is_global and not any(address in network for network in NOT_PUBLIC)


def objection(
    address: Address, approved: Collection[Network], own: Collection[Address]
) -> str | None:
    """Why the address is refused, or None."""
    if any(address in network for network in METADATA):
        return "it is a cloud metadata address"
    if address.is_loopback or address.is_unspecified or address in THIS_NETWORK:
        return "it is a loopback address (for local work, see STUDIO_DEV_UPSTREAMS)"
    if address.is_link_local:
        return "it is a link-local address"
    if address.is_multicast or address.is_reserved:
        return "it is a reserved address"
    if address in own:
        return "it is one of Studio's own addresses"
    if is_public(address) or any(address in network for network in approved):
        return None
    return (
        "it is an internal address. An administrator can approve its range under "
        "Network, Approved internal ranges"
    )
