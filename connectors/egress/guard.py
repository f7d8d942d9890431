"""Resolving a server's name, and passing on only the addresses that the rules allow."""

import asyncio
import socket
from contextlib import suppress

import aiohttp
import psutil
from aiohttp.abc import ResolveResult
from django.conf import settings
from yarl import URL

from connectors import failures
from connectors.egress import addresses, urls
from connectors.egress.rules import Rules


class Guard(aiohttp.ThreadedResolver):
    """Resolves one server's name for each new connection, and passes on only allowed addresses."""

    def __init__(self, url: str, rules: Rules, *, needs_privacy: bool) -> None:
        super().__init__()
        self.url, self.rules = URL(url), rules
        self.needs_privacy = needs_privacy
        self.exempt = urls.is_exempt(url)

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        found = await super().resolve(host, port, family)
        allowed = await self.allowed([entry["host"] for entry in found])
        return [entry for entry in found if entry["host"] in allowed]

    async def first_address(self) -> str:
        """For when something other than this resolver's caller dials."""
        host = str(self.url.raw_host)
        try:
            if aiohttp.helpers.is_ip_address(host):
                return (await self.allowed([host]))[0]
            found = await self.resolve(host, 0, socket.AF_UNSPEC)
            return min(found, key=lambda entry: ":" in entry["host"])["host"]  # IPv4 first.
        except ValueError:
            raise failures.address_refused(
                host, host, "it is not a plainly written address"
            ) from None
        except OSError:
            raise failures.unreachable(host, "the name was not found") from None

    async def allowed(self, found: list[str]) -> list[str]:
        if self.exempt:
            return found
        own = await asyncio.to_thread(own_addresses)
        return _allowed(self.url, found, self.rules, own, needs_privacy=self.needs_privacy)


def check_written_address(url: str, rules: Rules, *, needs_privacy: bool) -> None:
    """Raises a `Failure` if the URL's host is an address that is refused. It looks nothing up."""
    parsed = URL(url)
    with suppress(ValueError):  # A name.
        if not urls.is_exempt(url):
            _allowed(parsed, [str(parsed.raw_host)], rules, set(), needs_privacy=needs_privacy)


def _allowed(
    url: URL, found: list[str], rules: Rules, own: set[addresses.Address], *, needs_privacy: bool
) -> list[str]:
    in_clear = needs_privacy and url.scheme == "http"

    def objection_to(address: addresses.Address) -> str | None:
        objection = addresses.objection(address, rules.ranges, own)
        if objection is None and in_clear and addresses.is_public(address):
            return (
                "the credentials would cross the internet unencrypted. "
                "Use https, or tick that you accept plain http"
            )
        return objection

    objections = {text: objection_to(addresses.parse(text)) for text in found}
    if allowed := [text for text in found if objections[text] is None]:
        return allowed
    raise failures.address_refused(str(url.host), found[0], str(objections[found[0]]))


def own_addresses() -> set[addresses.Address]:
    found = [
        entry.address
        for interface in psutil.net_if_addrs().values()
        for entry in interface
        if entry.family in (socket.AF_INET, socket.AF_INET6)
    ]
    for host in settings.STUDIO_OWN_HOSTS:
        with suppress(OSError):
            found += [str(entry[4][0]) for entry in socket.getaddrinfo(host, None)]
    return {addresses.parse(text) for text in found}
