"""A busy organisation's rows, and the pages that show them."""

import secrets
from datetime import timedelta
from typing import Any
from uuid import UUID

from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from approvals.models import Approval
from connectors import actions as connectors
from connectors import tools
from connectors.lib import sql
from connectors.models import Connector, Discovery
from studio.accounts.models import Person
from studio.agents import actions as agents
from studio.agents.models import Agent
from studio.calls.models import Call, Run, Status

LISTING = [{"name": f"tool_{n}", "inputSchema": {"type": "object"}} for n in range(10)]


@transaction.atomic
def fill(*, servers: int, calls: int, waiting: int) -> tuple[Person, dict[str, str]]:
    """Every call is from the last day, and by one agent for one administrator: the worst case."""
    tag, now = f"busy-{secrets.token_hex(3)}", timezone.now()
    person = Person.objects.create_superuser(tag)
    made = [_connector(f"{tag}-{n}") for n in range(servers)]
    Discovery.objects.filter(connector__in=made[::2]).update(error_code="unreachable")
    agent = Agent.objects.create(name=tag, slug=tag, owner=person)
    agents.attach(agent, dict.fromkeys(made))
    agents.deploy(agent, by=person)
    whose: dict[str, Any] = {"agent": agent, "person": person}
    chat = Run.objects.create(is_chat=True, **whose)
    runs = [chat, *Run.objects.bulk_create(Run(**whose) for _ in range(calls // 200))]
    about: dict[str, Any] = {"connector_name": tag, "tool": "tool_0", "arguments_json": '{"id": 1}'}
    asked = Approval.objects.bulk_create(
        Approval(
            requester=agent,
            person=person,
            can_change_data=True,
            expires_at=now + timedelta(hours=1),
            **about,
        )
        for _ in range(waiting)
    )
    key = agents.playground_key(agent, person)

    def call(n: int) -> Call:
        at = now - timedelta(hours=23) * (1 - n / calls)
        state: dict[str, Any] = {
            "status": Status.FAILED if n % 20 == 0 else Status.SUCCEEDED,
            "ended_at": at,
        }
        if calls - n <= waiting:
            state = {"status": Status.WAITING, "approval": asked[calls - n - 1]}
        return Call(
            id=UUID(int=int(at.timestamp() * 1000) << 80 | secrets.randbits(80)),
            run=runs[n // 200],
            key=key,
            version=made[n % servers].current,
            created_at=at,
            attempts=1,
            result_json='{"content": [{"type": "text", "text": "Done."}]}',
            **whose | about | state,
        )

    for first in range(0, calls, 10_000):
        sql.insert([call(n) for n in range(calls)[first : first + 10_000]])
    all_calls, all_runs = (
        reverse("admin:calls_call_changelist"),
        reverse("admin:calls_run_changelist"),
    )
    return person, {
        "Set-up home": reverse("admin:index"),
        "Connectors": reverse("admin:connectors_connector_changelist"),
        "A connector": reverse("admin:connectors_connector_change", args=[made[0].pk]),
        "Its activity": reverse("admin:calls_recent", args=[made[0].pk]),
        "An agent": agent.get_absolute_url(),
        "Calls": all_calls,
        "Calls, filtered": f"{all_calls}?outcome=failed&person__id__exact={person.pk}",
        "Runs, filtered": f"{all_runs}?outcome=failed&connector={made[0].slug}",
        "Calls, searched": f"{all_calls}?q={str(chat.pk)[-8:]}&since={now.date()}",
        "Runs, searched": f"{all_runs}?q=tool_0&approver={person.pk}",
        "A run": chat.get_absolute_url(),
        "Playground": reverse("chat", args=[chat.pk]),
        "My runs": reverse("runs"),
        "Inbox": reverse("inbox"),
        "History": reverse("history"),
        "Connections": reverse("connections"),
    }


def _connector(slug: str) -> Connector:
    connector = Connector.objects.create(slug=slug, name=slug)
    proposed = connector.propose(url="https://busy.invalid/mcp").propose(tools.merge([], LISTING))
    connectors.save_version(proposed, by=None)
    return connector
