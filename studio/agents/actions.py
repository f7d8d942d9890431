"""Every change to what an agent may use."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.signals import post_save
from django.dispatch import receiver

from approvals import grants
from connectors.actions import find_users, first_tools_found
from connectors.audit import log
from connectors.lib import config_cache
from connectors.models import Connector, Version
from studio.accounts.models import Person
from studio.agents import plans, toolset
from studio.agents.models import Agent, Attachment, Deployment, Key, Pin, Plan
from studio.agents.toolset import Pins
from studio.refusal import Refusal

Wanted = dict[Connector, list[str] | None]


def check_attachments(plan: Plan | None, wanted: Wanted) -> None:
    """Raises a Refusal if they are more than the plan allows."""
    _check(
        plan,
        {
            connector.current_id: tools
            for connector, tools in wanted.items()
            if connector.current_id
        },
    )


@transaction.atomic
def attach(agent: Agent, wanted: Wanted) -> bool:
    """Make these the agent's connectors, and say whether that changed anything."""
    if dict(agent.attachments.values_list("connector", "tools")) == {
        c.pk: t for c, t in wanted.items()
    }:
        return False
    check_attachments(agent.plan, wanted)
    agent.attachments.all().delete()
    Attachment.objects.bulk_create(
        Attachment(agent=agent, connector=connector, tools=tools)
        for connector, tools in wanted.items()
    )
    config_cache.advance()  # For the playground.
    lines = (f"{c.slug}: {'all tools' if t is None else ', '.join(t)}" for c, t in wanted.items())
    log.record("changed", agent, ["Its connectors are now:", *lines])
    return True


@transaction.atomic
def deploy(agent: Agent, *, by: Person | None, like: Deployment | None = None) -> Deployment | None:
    """Pin the newest version of each attached connector, or roll back to be `like` an earlier
    deployment. None means that nothing had to change. Raises a Refusal over the plan's limit."""
    locked = Agent.objects.select_for_update(no_key=True).get(pk=agent.pk)
    wanted = toolset.deployed_pins(like.pk) if like else toolset.newest_pins(locked.pk)
    _check(locked.plan, wanted)
    current = locked.deployment
    if current and not current.paused and wanted == toolset.deployed_pins(current.pk):
        return None
    agent.deployment = _deploy(locked, wanted, by, f"Like {like}" if like else "")
    return agent.deployment


def issue_key(
    agent: Agent, *, person: Person | None = None, label: str = "", may_name_person: bool = False
) -> str:
    key = Key(agent=agent, person=person, label=label, may_name_person=may_name_person)
    key.full_clean(exclude=["digest", "ending"])
    return key.issue()


def playground_key(agent: Agent, person: Person) -> Key:
    """Its secret is thrown away, so it works only from inside Studio."""
    key = Key.objects.filter(agent=agent, person=person, for_playground=True).first()
    if key is None:
        key = Key(agent=agent, person=person, for_playground=True, label="Playground")
        key.issue()
    return key


def _check(plan: Plan | None, pins: Pins) -> None:
    if plan:
        plans.enforce(plan, toolset.of(config_cache.current(), pins))


def _deploy(
    agent: Agent, pins: Pins, by: Person | None, note: str, paused: bool = False
) -> Deployment:
    number = agent.deployment.number + 1 if agent.deployment else 1
    deployment = Deployment.objects.create(
        agent=agent, number=number, deployed_by=by, note=note, paused=paused
    )
    Pin.objects.bulk_create(
        Pin(deployment=deployment, version_id=version_id, tools=tools)
        for version_id, tools in pins.items()
    )
    agent.deployment = deployment
    agent.save(update_fields=["deployment"])
    versions = Version.objects.filter(pk__in=pins).values_list("connector__slug", "number")
    lines = (f"{slug} v{number}" for slug, number in sorted(versions))
    log.record("deployed", agent, [f"{deployment} {note}".strip(), *lines], by=by)
    return deployment


@receiver(post_save, sender=Agent)
@receiver(post_save, sender=Plan)
def _pause_those_over_the_limit(instance: Agent | Plan, **_: Any) -> None:
    agents = (
        instance.agents.all()
        if isinstance(instance, Plan)
        else Agent.objects.filter(pk=instance.pk)
    )
    for agent in agents.filter(plan__isnull=False, deployment__paused=False):
        try:
            _check(agent.plan, toolset.deployed_pins(agent.deployment_id))
        except Refusal:
            Deployment.objects.filter(pk=agent.deployment_id or 0).update(paused=True)
            config_cache.advance()


@receiver(post_save, sender=Agent)
def _shorten_grants(instance: Agent, **_: Any) -> None:
    grants.shorten_to_limit(instance)


@receiver(post_save, sender=Person)
def _disconnect_clients(instance: Any, created: bool, **_: Any) -> None:
    """A new password ends sessions, and so also what was connected through them."""
    if not created and instance._password is not None:
        for key in Key.clients_of(instance):
            key.revoke()


@receiver(first_tools_found)
def _move_agents(version: Version, **_: Any) -> None:
    """Only this pin moves. Other changes to the agent still wait for Deploy."""
    earlier = set(version.connector.versions.values_list("pk", flat=True))
    using = Agent.objects.filter(deployment__pins__version__in=earlier).values("pk")
    for agent in Agent.objects.select_for_update(no_key=True).filter(pk__in=using):
        pins = {
            version.pk if pk in earlier else pk: t
            for pk, t in toolset.deployed_pins(agent.deployment_id).items()
        }
        paused = bool(agent.deployment and agent.deployment.paused)
        _deploy(agent, pins, None, f"First tools of {version.connector}", paused)


@receiver(find_users)
def _deployed_with(connectors: QuerySet[Connector], **_: Any) -> dict[UUID, list[Agent]]:
    users: dict[UUID, list[Agent]] = {}
    live = Pin.objects.filter(
        version__connector__in=connectors, deployment__agent__deployment=F("deployment")
    )
    for pin in live.select_related("deployment__agent"):
        users.setdefault(pin.version_id, []).append(pin.deployment.agent)
    return users
