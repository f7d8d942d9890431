"""What `studio start --demo` adds. A later start keeps what staff have changed since."""

import json
import shlex
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

import uvicorn
from django.conf import settings

from approvals.models import Approval
from connectors.models import Connector
from studio import home
from studio.agents import actions, callers
from studio.agents.callers import Caller
from studio.agents.models import Agent
from studio.calls import admission, gate
from studio.config import applying, document
from studio.demo import crm
from studio.refusal import Refusal

CONNECTOR, AGENT = "sample-crm", "demo"
REFUND = {"customer_id": "C-101", "amount": 180, "reason": "Billed twice for the same month."}


def start() -> list[str]:
    """Start the sample server, set up its connector and agent, and say what to try."""
    existing = Connector.objects.filter(slug=CONNECTOR).first()
    url = _serve_crm(urlsplit(existing.latest.url).port if existing else None)
    if (
        existing is None
        or existing.latest.url != url
        or not Agent.objects.filter(slug=AGENT).exists()
    ):
        _set_up(url)
    try:
        secret, caller = _key()
        if not Approval.objects.waiting().filter(requester=caller.key.agent).exists():
            admission.admit([gate.judge(caller, f"{CONNECTOR}__refund", REFUND)])
    except Refusal as refusal:
        return ["", f"The demo agent cannot make calls: {refusal.message}"]

    def curl(tool: str, arguments: dict[str, str], **more: int) -> str:
        body = json.dumps({"tool": f"{CONNECTOR}__{tool}", "arguments": arguments, **more})
        return (
            f"  curl {settings.STUDIO_URL}/api/v1/calls -H 'Authorization: Bearer {secret}' "
            f"-H 'Content-Type: application/json' -d {shlex.quote(body)}"
        )

    return [
        *("", f"The sample CRM is at {url}. A refund is waiting in the inbox."),
        f"  Other commands reach it with STUDIO_DEV_UPSTREAMS={urlsplit(url).netloc}",
        *("", "Read as the demo agent:", curl("search_customers", {"query": "example"})),
        *("", "Write, and it waits for you in the inbox:"),
        curl("add_note", {"customer_id": "C-100", "text": "Call back on Monday."}, wait=300),
    ]


def _serve_crm(last_port: int | None) -> str:
    try:
        listener = socket.create_server(("127.0.0.1", last_port or 0))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    address = f"127.0.0.1:{listener.getsockname()[1]}"
    settings.STUDIO_DEV_UPSTREAMS.add(address)
    config = uvicorn.Config(crm.build().streamable_http_app(), ws="none", log_config=None)
    threading.Thread(target=uvicorn.Server(config).run, args=[[listener]], daemon=True).start()
    return f"http://{address}/mcp"


def _set_up(url: str) -> None:
    connector = {
        "slug": CONNECTOR,
        "name": "Sample CRM",
        "description": "Customers, notes and refunds, for trying Studio out.",
        "guide": "Search for a customer first, and use their id in the other tools.",
        "url": url,
    }
    agent = {"slug": AGENT, "name": "Demo agent", "connectors": [CONNECTOR]}
    applying.apply(
        document.read(json.dumps({"connectors": [connector], "agents": [agent]}).encode())
    )


def _key() -> tuple[str, Caller]:
    """The same key on each start, so the curl lines go on working, unless it was revoked."""

    def issue() -> str:
        return actions.issue_key(Agent.objects.get(slug=AGENT), label="Printed by --demo")

    with suppress(Refusal):
        secret = home.kept_value("demo.key", issue)
        return secret, callers.identify(secret)
    (home.folder() / "demo.key").unlink()
    secret = home.kept_value("demo.key", issue)
    return secret, callers.identify(secret)
