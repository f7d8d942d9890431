import re
from fnmatch import fnmatchcase

from django.conf import settings
from django.contrib.auth.models import Group
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models
from django.utils import timezone

from approvals import conditions
from approvals.models.approval import Approval, Requester, new_id
from connectors.lib.people import Person


class Effect(models.TextChoices):
    ALLOW = "allow"
    ASK = "ask"
    DENY = "deny"


class Rule(models.Model):
    """See `approvals.rules`."""

    requester = models.ForeignKey(
        Requester,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="rules",
        verbose_name="agent",
        help_text="Without one, it holds for the whole organisation.",
    )
    tool = models.CharField(
        max_length=100,
        validators=[
            RegexValidator(
                r"^[\w*?-]+\Z",
                "Write one name as agents see it, with * for any text.",
                flags=re.ASCII,
            )
        ],
        help_text="As agents see it, such as crm__refund. Use * for any text, as in crm__*.",
    )
    when = models.TextField(
        blank=True,
        max_length=2000,
        validators=[conditions.validate],
        help_text="A condition in CEL, such as args.amount > 500. It can use args, tool, "
        "person.username, person.email, person.groups, agent.slug and agent.name. Empty is always.",
    )
    then = models.CharField(max_length=5, choices=Effect, default=Effect.ASK)
    reason = models.CharField(
        max_length=200, blank=True, help_text="Approvers and the agent can read it."
    )
    group = models.ForeignKey(
        Group,
        models.PROTECT,
        null=True,
        blank=True,
        related_name="+",
        help_text="Only its members can allow the call.",
    )
    approvers = models.PositiveSmallIntegerField(
        default=1,
        validators=[MinValueValidator(1), MaxValueValidator(10)],
        help_text="How many different people must allow it.",
    )
    exclude_person = models.BooleanField(
        default=False, help_text="The person that the run is for cannot allow it."
    )
    # The tools that it no longer allows, because asking was turned on for them.
    suspended_for = models.JSONField(default=list, editable=False)

    SETTINGS = ("tool", "when", "then", "reason", "group", "approvers", "exclude_person")

    class Meta:
        ordering = ["pk"]
        permissions = [("change_organisation_rules", "Can change the organisation's rules")]

    def __str__(self) -> str:
        return f"Rule {self.pk}"

    def clean(self) -> None:
        if self.then != Effect.ASK and (self.group or self.approvers != 1 or self.exclude_person):
            raise ValidationError(
                {"then": "Only a rule that asks can say who must allow the call."}
            )

    def is_about(self, tool_name: str) -> bool:
        return fnmatchcase(tool_name, self.tool)


class GrantQuerySet(models.QuerySet["Grant"]):
    def lasting(self) -> "GrantQuerySet":
        return self.filter(revoked_at=None, expires_at__gt=timezone.now())

    def open_to(self, user: Person) -> "GrantQuerySet":
        """Whoever could have made one may see and revoke it."""
        theirs = Approval.objects.open_to(user).filter(pk=models.OuterRef("approval"))
        return self.filter(models.Exists(theirs))


class Grant(models.Model):
    """A person's word that calls like the one they allowed need not ask for a while."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    # It has the agent, the tool, the connector's version and the person that the calls are for.
    approval = models.OneToOneField(Approval, models.CASCADE, related_name="grant")
    run_id = models.UUIDField(null=True)  # Set if it is for one run.
    granted_by = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(db_index=True)
    revoked_at = models.DateTimeField(null=True)
    suspended = models.BooleanField(default=False)

    objects = GrantQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        default_permissions = ("view", "change")

    def __str__(self) -> str:
        return f"{self.approval.tool_name} for {self.approval.requester}"

    @property
    def has_ended(self) -> bool:
        return self.revoked_at is not None or self.expires_at <= timezone.now()
