"""Runs, the conversations that fill them, and who may see them."""

from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from django.db import models
from django.urls import reverse
from django.utils import timezone

from approvals.models import new_id
from studio.accounts.models import Person
from studio.agents.models import Agent, Key

AUTOMATIC_RUN_IDLE = timedelta(minutes=30)


def reach_of(key: Key) -> models.Q:
    """A key sees what was done for its own person, or for nobody if it has none."""
    own_agent = models.Q(agent=key.agent_id)
    return own_agent if key.may_name_person else own_agent & models.Q(person=key.person_id)


def view_of(person: Person) -> models.Q:
    """People see what was done for them. Staff who may view calls see it all."""
    return (
        models.Q()
        if person.is_staff and person.has_perm("calls.view_call")
        else models.Q(person=person)
    )


class RunQuerySet(models.QuerySet["Run"]):
    def open_to(self, person: Person) -> "RunQuerySet":
        return self.filter(view_of(person))

    def reached_by(self, key: Key) -> "RunQuerySet":
        return self.filter(reach_of(key), is_chat=key.for_playground)


class Run(models.Model):
    """The calls of one conversation or job, up to a limit."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="runs")  # Its calls protect it.
    person = models.ForeignKey(Person, models.PROTECT, null=True, related_name="runs")
    label = models.CharField(max_length=200, blank=True)
    automatic = models.BooleanField(default=False)
    conversation_id = models.UUIDField(null=True)  # Of an automatic run. Any other is its own.
    is_chat = models.BooleanField(default=False)  # In the playground.
    call_count = models.PositiveIntegerField("calls", default=0)
    created_at = models.DateTimeField("started", default=timezone.now)
    last_call_at = models.DateTimeField("last call", default=timezone.now)

    objects = RunQuerySet.as_manager()

    class Meta:
        default_permissions = ("view",)

    def __str__(self) -> str:
        return self.label or f"Run {str(self.pk)[-8:]}"

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.pk])


@dataclass(frozen=True)
class ClientSession:
    """An MCP client's session with Studio."""

    id: str
    client_name: str
    opened: UUID | None = None  # Ordered by time together with calls' ids.


class Conversation(models.Model):
    """The calls of an MCP client's session, or else of a key, that name no run.

    They go into one automatic run after another. Admission locks this row.
    """

    id = models.UUIDField(primary_key=True)  # See `conversations.id_for`.
    key = models.ForeignKey(Key, models.CASCADE, related_name="+", db_index=False)
    client_name = models.CharField(max_length=100, blank=True)  # Empty for a key's own.
    automatic_run = models.ForeignKey(Run, models.SET_NULL, null=True, related_name="going_on_in")
    closed_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.client_name or f"Conversation of key {self.key_id}"
