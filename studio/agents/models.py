from typing import Any

from django.conf import settings
from django.contrib.auth.models import Group
from django.core import signing
from django.core.exceptions import ValidationError
from django.db import models
from django.db.models import Q
from django.urls import reverse

from approvals.models import Requester
from connectors.egress.urls import validate_url
from connectors.models import Connector, Version, validate_slug
from studio.accounts.models import BearerSecret, Person

ACCESS_SECONDS = 3600


def default_rate_limit() -> int:
    return settings.STUDIO_RATE_LIMIT


class Plan(models.Model):
    name = models.CharField(max_length=100)
    slug = models.CharField(max_length=40, unique=True, validators=[validate_slug])
    max_tools = models.PositiveIntegerField(
        help_text="MCP and webhook tools together. Lowering it pauses any agent that has more."
    )

    class Meta:
        ordering = ["max_tools"]

    def __str__(self) -> str:
        return self.name


class AgentQuerySet(models.QuerySet["Agent"]):
    def usable_by(self, person_id: Any) -> "AgentQuerySet":
        """Those that the person may pick when an MCP client signs them in."""
        person = Person.objects.filter(pk=person_id, is_active=True)
        theirs = Q(owner__in=person) | Q(users__in=person) | Q(user_groups__user__in=person)
        return self.filter(pk__in=Agent.objects.filter(theirs).values("pk"))

    def paused(self) -> "AgentQuerySet":
        return self.filter(deployment__paused=True)


class Agent(Requester):
    slug = models.CharField(
        max_length=40,
        unique=True,
        validators=[validate_slug],
        help_text="Names the agent in commands and in the configuration file.",
    )
    enabled = models.BooleanField(
        "switched on", default=True, help_text="While off, its keys are refused and no call runs."
    )
    plan = models.ForeignKey(
        Plan,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="agents",
        help_text="Without one, it can have any number of tools.",
    )
    rate_limit = models.PositiveIntegerField(
        default=default_rate_limit, help_text="Calls a minute for each key. 0 means no limit."
    )
    search_tools = models.BooleanField(
        "find tools by search",
        default=False,
        help_text="For hundreds of tools: list only one to search them and one to call them.",
    )
    callback_url = models.CharField(
        "callback URL",
        max_length=2000,
        blank=True,
        validators=[validate_url],
        help_text="Gets a signed message each time that one of its calls ends.",
    )
    users = models.ManyToManyField(
        Person,
        blank=True,
        related_name="+",
        help_text="They and the owner can use this agent from an MCP client by signing in.",
    )
    user_groups = models.ManyToManyField(
        Group, blank=True, related_name="+", help_text="So can the members of these."
    )
    deployment = models.ForeignKey(
        "Deployment", models.SET_NULL, null=True, editable=False, related_name="+"
    )

    objects = AgentQuerySet.as_manager()  # type: ignore[misc]

    class Meta:
        ordering = ["name"]

    def get_absolute_url(self) -> str:
        return reverse("admin:agents_agent_change", args=[self.pk])

    @property
    def is_paused(self) -> bool:
        return bool(self.deployment and self.deployment.paused)


class Attachment(models.Model):
    """A connector that the agent will have from its next deployment."""

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="attachments")
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="attachments")
    tools = models.JSONField(null=True)  # The server's names for the tools it gets; null for all.

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint("agent", "connector", name="attached_once")]

    def __str__(self) -> str:
        return f"{self.agent}: {self.connector}"


class Deployment(models.Model):
    agent = models.ForeignKey(Agent, models.CASCADE, related_name="deployments")
    number = models.PositiveIntegerField()
    deployed_by = models.ForeignKey(Person, models.SET_NULL, null=True, related_name="+")
    note = models.CharField(max_length=200, blank=True)
    paused = models.BooleanField(default=False)  # It was over the plan's limit.
    # The slug and version of each pin that went when its connector was deleted.
    deleted_pins = models.JSONField(default=list)
    deployed_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint("agent", "number", name="deployment_number")]

    def __str__(self) -> str:
        return f"Deployment {self.number}"

    @property
    def deleted_text(self) -> str:
        return ", ".join(f"{pin['slug']} v{pin['version']}" for pin in self.deleted_pins)


class Pin(models.Model):
    """One connector version in a deployment."""

    deployment = models.ForeignKey(Deployment, models.CASCADE, related_name="pins")
    version = models.ForeignKey(Version, models.CASCADE, related_name="pins")
    tools = models.JSONField(null=True)  # As on Attachment.

    class Meta:
        verbose_name = "deployed version"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.deployment}: {self.version}"


class Key(BearerSecret):
    PREFIX = "csa_"
    TOKEN_PREFIX = "cso_"

    agent = models.ForeignKey(Agent, models.CASCADE, related_name="keys")
    person = models.ForeignKey(Person, models.PROTECT, null=True, blank=True, related_name="+")
    may_name_person = models.BooleanField(default=False)
    for_playground = models.BooleanField(default=False)  # It gets the undeployed set-up.
    by_sign_in = models.BooleanField(default=False)  # A client holds access tokens for it.

    class Meta:
        ordering = ["-created_at"]
        default_permissions = ()

    def clean(self) -> None:
        if self.person and self.may_name_person:
            raise ValidationError("A key made for one person cannot also act for others.")

    def access_token(self) -> str:
        """Stored nowhere. It stands for this key for an hour."""
        return self._signer.sign(f"{self.TOKEN_PREFIX}{self.pk}")

    def has_issued(self, token: str) -> bool:
        try:
            return self.by_sign_in and bool(self._signer.unsign(token, ACCESS_SECONDS))
        except signing.BadSignature:
            return False

    @classmethod
    def clients_of(cls, person: Person) -> models.QuerySet["Key"]:
        """Those of the MCP clients that this person has signed in."""
        return cls.objects.filter(person=person.pk, by_sign_in=True, revoked_at=None)

    @property
    def _signer(self) -> signing.TimestampSigner:
        return signing.TimestampSigner(sep=".", salt=self.digest)
