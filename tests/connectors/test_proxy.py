import asyncio
import re

import pytest

from connectors.egress.models import CertificateAuthority
from tests.support.ports import EXEMPT, free_port
from tests.support.upstream import Server
from tests.support.world import World

pytestmark = pytest.mark.once


@pytest.fixture
def proxy(host, settings):
    """Tunnels to our TLS server, and lists where it was asked to go."""
    asked, port = [], free_port()

    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode()
        asked.append((re.match(r"CONNECT (\S+)", head)[1], "Basic bWU6cHc=" in head))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", EXEMPT["tls"])
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(
            pipe(reader, far_writer), pipe(far_reader, writer), return_exceptions=True
        )

    listening = asyncio.run_coroutine_threadsafe(
        asyncio.start_server(tunnel, "127.0.0.1", port), host.loop
    ).result()
    settings.STUDIO_PROXY = f"http://me:pw@localhost:{port}"
    yield asked
    host.loop.call_soon_threadsafe(listening.close)


def test_the_proxy_gets_a_checked_address_and_the_certificate_is_checked_by_name(
    proxy, tls_host, authority, settings
):
    server = tls_host.add()
    by_name = Server(server.url.replace("127.0.0.1", "localhost"))
    assert ("address_refused" in World(by_name).report.warnings[0], proxy) == (True, [])

    settings.STUDIO_DEV_UPSTREAMS = {f"localhost:{EXEMPT['tls']}"}
    assert "certificate_untrusted" in World(by_name).report.warnings[0]
    trusted = CertificateAuthority.objects.create(
        name="Ours", certificate=authority.cert_pem.bytes().decode()
    )
    try:
        assert World(by_name).report.warnings == []
    finally:
        trusted.delete()
    assert set(proxy) == {(f"127.0.0.1:{EXEMPT['tls']}", True)}
    assert server.requests[0][0]["Host"] == f"localhost:{EXEMPT['tls']}"
