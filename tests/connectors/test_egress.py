"""The address rules, from a table and a substitute resolver. Nothing here dials out."""

import asyncio
from ipaddress import ip_address, ip_network

import aiohttp
import pytest
from django.core.exceptions import ValidationError

from connectors.egress import addresses, urls
from connectors.egress.guard import Guard
from connectors.egress.rules import Rules
from connectors.failures import Failure
from tests.support.upstream import Server
from tests.support.world import World

pytestmark = pytest.mark.once
EVERYTHING = [ip_network("0.0.0.0/0"), ip_network("::/0")]


@pytest.mark.parametrize(
    ("text", "by_default", "even_if_approved"),
    [
        ("93.184.216.34", None, None),
        ("172.32.0.0", None, None),
        ("2606:4700::1111", None, None),
        ("64:ff9b::5db8:d822", None, None),
        ("10.0.0.0", "internal", None),
        ("172.31.255.255", "internal", None),
        ("192.168.1.1", "internal", None),
        ("100.64.0.1", "internal", None),
        ("fd12::1", "internal", None),
        ("fec0::1", "internal", None),
        ("::ffff:10.0.0.1", "internal", None),
        ("127.255.255.254", "loopback", "loopback"),
        ("0.0.0.0", "loopback", "loopback"),
        ("::", "loopback", "loopback"),
        ("::1", "loopback", "loopback"),
        ("::ffff:127.0.0.1", "loopback", "loopback"),
        ("2002:7f00:1::", "loopback", "loopback"),
        ("169.254.0.1", "link-local", "link-local"),
        ("fe80::1%eth0", "link-local", "link-local"),
        ("169.254.169.254", "metadata", "metadata"),
        ("64:ff9b::a9fe:a9fe", "metadata", "metadata"),
        ("168.63.129.16", "metadata", "metadata"),
        ("100.100.100.200", "metadata", "metadata"),
        ("fd00:ec2::254", "metadata", "metadata"),
        ("224.0.0.1", "reserved", "reserved"),
        ("::127.0.0.1", "reserved", "reserved"),
        ("10.9.9.9", "own", "own"),
    ],
)
def test_addresses(text, by_default, even_if_approved):
    for approved, expected in (([], by_default), (EVERYTHING, even_if_approved)):
        objection = addresses.objection(addresses.parse(text), approved, [ip_address("10.9.9.9")])
        assert objection is None if expected is None else expected in objection


@pytest.fixture
def resolve(monkeypatch):
    def resolve(url, *answers, needs_privacy=False, ranges=()):
        remaining = list(answers)

        async def substitute(*_):
            return [{"host": text} for text in remaining.pop(0)]

        async def ask():
            guard = Guard(url, Rules(ranges), needs_privacy=needs_privacy)
            return [[entry["host"] for entry in await guard.resolve("crm.test")] for _ in answers]

        monkeypatch.setattr(aiohttp.ThreadedResolver, "resolve", substitute)
        return asyncio.run(ask())

    return resolve


def test_only_checked_addresses_are_passed_on_each_time(resolve):
    assert resolve("https://crm.test", ["10.0.0.1", "93.184.216.34"]) == [["93.184.216.34"]]
    with pytest.raises(Failure) as refused:
        resolve("https://crm.test", ["93.184.216.34"], ["127.0.0.1"])
    assert "crm.test at 127.0.0.1: it is a loopback" in refused.value.detail
    assert "crm.test" not in refused.value.message


def test_credentials_do_not_cross_the_internet_in_clear(resolve):
    with pytest.raises(Failure) as refused:
        resolve("http://crm.test", ["93.184.216.34"], needs_privacy=True)
    assert "unencrypted" in refused.value.detail
    inside = (ip_network("10.201.0.0/16"),)
    assert resolve("http://crm.test", ["10.201.0.1"], needs_privacy=True, ranges=inside)
    assert resolve("http://crm.test", ["93.184.216.34"])


@pytest.mark.parametrize("spelling", ["127.0.0.1", "2130706433", "127.1", "[::ffff:127.0.0.1]"])
def test_only_the_exact_pair_is_exempt(server, settings, spelling):
    if spelling == "127.0.0.1":
        settings.STUDIO_DEV_UPSTREAMS = set()
    assert (
        "address_refused"
        in World(Server(server.url.replace("127.0.0.1", spelling))).report.warnings[0]
    )
    assert server.requests == []


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("ftp://crm.test/", "https://"),
        ("crm.test/mcp", "https://"),
        ("https://me:pw@crm.test/", "Sign-in"),
        ("https://crm.test/?api_key=abc", "Sign-in"),
        ("https://crm.test/?v=2&key=abcdefgh12345", "Sign-in"),
        ("https://crm.test/?Auth-Token=abcdefghijklmnopqrstuvw", "Sign-in"),
        ("https://crm.test:99999/", "port"),
        ("https://crm.test/\u200bmcp", "invisible"),
    ],
)
def test_urls(url, says):
    with pytest.raises(ValidationError, match=says):
        urls.validate_url(url)


def test_a_parameter_that_names_a_thing_is_no_credential():
    url = "https://crm.test/?project_key=PLATFORM2027&sort_key=last_modified_timestamp"
    urls.validate_url(url)
    with pytest.raises(ValidationError, match="credential, in app_key"):
        urls.validate_url(f"{url}&app_key=9f3k2-a81bd07c55")
