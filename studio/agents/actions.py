"""Every change to what an agent may use."""

from typing import Any
from uuid import UUID

from django.db import transaction
from django.db.models import F, QuerySet
from django.db.models.signals import post_save, pre_delete
from django.dispatch import receiver

from approvals.rules import grants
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
def deploy(
    agent: Agent, *, by: Person | None, like: Deployment | None = None, in_part: bool = False
) -> Deployment | None:
    """Pin the newest version of each attached connector, or roll back to be `like` an earlier
    deployment. None means that nothing had to change.

    Raises a Refusal over the plan's limit, or if a connector of `like` has been deleted and
    rolling back `in_part` will not do.
    """
    locked = lock(agent.pk)
    wanted = toolset.deployed_pins(like.pk) if like else toolset.newest_pins(locked.pk)
    note = _note_on_rolling_back(like, in_part) if like else ""
    _check(locked.plan, wanted)
    current = agent.deployment = locked.deployment
    if current and not current.paused and wanted == toolset.deployed_pins(current.pk):
        return None
    agent.deployment = _deploy(locked, wanted, by, note)
    return agent.deployment


def _note_on_rolling_back(like: Deployment, in_part: bool) -> str:
    like.refresh_from_db()
    if like.deleted_pins and not in_part:
        message = f"{like} had {like.deleted_text}, deleted since, so nothing was changed."
        raise Refusal("connector_deleted", f"{message} You can roll back the rest of it.")
    return f"Like what was left of {like}" if like.deleted_pins else f"Like {like}"


def lock(agent_id: int) -> Agent:
    """The agent as it is now, kept from other writers until the transaction ends."""
    return Agent.objects.select_for_update(no_key=True).get(pk=agent_id)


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
    versions = Version.objects.filter(pk__in=pins).values_list("connector__slug", "number")
    lines = (f"{slug} v{number}" for slug, number in sorted(versions))
    log.record("deployed", agent, [f"{deployment} {note}".strip(), *lines], by=by)
    agent.deployment = deployment
    agent.save(update_fields=["deployment"])
    return deployment


@receiver(post_save, sender=Agent)
@receiver(post_save, sender=Plan)
@transaction.atomic
def _pause_those_over_the_limit(instance: Agent | Plan, **_: Any) -> None:
    """Deploying saves the agent, so this also sees a deployment that Studio made by itself."""
    affected = {"plan" if isinstance(instance, Plan) else "pk": instance.pk}
    agents = Agent.objects.filter(plan__isnull=False, **affected).order_by("pk")
    for agent in agents.select_for_update(no_key=True):
        if agent.deployment and not agent.is_paused:
            given = toolset.of(config_cache.current(), toolset.deployed_pins(agent.deployment_id))
            if excess := plans.excess(agent.plan, given):
                agent.deployment.paused = True
                agent.deployment.save(update_fields=["paused"])
                config_cache.advance()
                log.record("paused", agent, [str(agent.deployment), excess])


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
        _deploy(agent, pins, None, f"First tools of {version.connector}", agent.is_paused)


@receiver(pre_delete, sender=Connector)
def _remember_pins(instance: Connector, **_: Any) -> None:
    pins = Pin.objects.filter(version__connector=instance)
    numbers = dict(pins.values_list("deployment", "version__number"))
    holding = Deployment.objects.filter(pk__in=pins.values("deployment")).order_by("pk")
    for deployment in holding.select_for_update(no_key=True):
        deployment.deleted_pins.append({"slug": instance.slug, "version": numbers[deployment.pk]})
        deployment.save(update_fields=["deleted_pins"])


@receiver(find_users)
def _deployed_with(connectors: QuerySet[Connector], **_: Any) -> dict[UUID, list[Agent]]:
    users: dict[UUID, list[Agent]] = {}
    live = Pin.objects.filter(
        version__connector__in=connectors, deployment__agent__deployment=F("deployment")
    )
    for pin in live.select_related("deployment__agent"):
        users.setdefault(pin.version_id, []).append(pin.deployment.agent)
    return users
