"""Every change to what an agent may use."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.dispatch import receiver

from connectors.actions import find_users, first_tools_found
from connectors.models import Connector, Version
from studio.accounts.models import Person
from studio.agents.models import Agent, Attachment, Deployment, Key, Pin

Pins = dict[UUID, list[str] | None]  # The tools that the agent gets, by version.


@transaction.atomic
def attach(agent: Agent, wanted: dict[Connector, list[str] | None]) -> bool:
    """Make these the agent's connectors, and say whether that changed anything."""
    attached = agent.attachments.select_related("connector")
    if {attachment.connector: attachment.tools for attachment in attached} == wanted:
        return False
    agent.attachments.all().delete()
    Attachment.objects.bulk_create(
        Attachment(agent=agent, connector=connector, tools=tools)
        for connector, tools in wanted.items()
    )
    return True


@transaction.atomic
def deploy(agent: Agent, *, by: Person | None) -> Deployment | None:
    """Pin the newest version of each attached connector. None means that it already was."""
    locked = Agent.objects.select_for_update(no_key=True).get(pk=agent.pk)
    wanted = newest_pins(locked)
    if wanted == deployed_pins(locked):
        return None
    agent.deployment = _deploy(locked, wanted, by)
    return agent.deployment


def newest_pins(agent: Agent) -> Pins:
    return dict(agent.attachments.values_list("connector__current", "tools"))


def deployed_pins(agent: Agent) -> Pins | None:
    return dict(agent.deployment.pins.values_list("version", "tools")) if agent.deployment else None


def issue_key(
    agent: Agent, *, person: Person | None = None, label: str = "", may_name_person: bool = False
) -> str:
    key = Key(agent=agent, person=person, label=label, may_name_person=may_name_person)
    key.full_clean(exclude=["digest", "ending"])
    return key.issue()


def _deploy(agent: Agent, pins: Pins, by: Person | None) -> Deployment:
    number = agent.deployment.number + 1 if agent.deployment else 1
    deployment = Deployment.objects.create(agent=agent, number=number, deployed_by=by)
    Pin.objects.bulk_create(
        Pin(deployment=deployment, version_id=version_id, tools=tools)
        for version_id, tools in pins.items()
    )
    agent.deployment = deployment
    agent.save(update_fields=["deployment"])
    return deployment


@receiver(first_tools_found)
def _move_agents(version: Version, **_: Any) -> None:
    """Only this pin moves. Other changes to the agent still wait for Deploy."""
    earlier = set(version.connector.versions.values_list("pk", flat=True))
    using = Agent.objects.filter(deployment__pins__version__in=earlier).values("pk")
    for agent in Agent.objects.select_for_update(no_key=True).filter(pk__in=using):
        pins = deployed_pins(agent) or {}
        _deploy(agent, {version.pk if pk in earlier else pk: t for pk, t in pins.items()}, None)


@receiver(find_users)
def _deployed_with(connectors: QuerySet[Connector], **_: Any) -> dict[UUID, list[Agent]]:
    users: dict[UUID, list[Agent]] = {}
    live = Pin.objects.filter(
        version__connector__in=connectors, deployment__agent__deployment=F("deployment")
    )
    for pin in live.select_related("deployment__agent"):
        users.setdefault(pin.version_id, []).append(pin.deployment.agent)
    return users
