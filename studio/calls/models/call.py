"""A call, and the states that it can be in."""

from typing import Any

from django.db import models
from django.urls import reverse
from django.utils import timezone

from approvals.models import Approval, new_id
from connectors.models import Version
from studio.accounts.models import Person
from studio.agents.models import Agent, Key
from studio.calls.messaging.holds import Hold, State
from studio.calls.models.run import ClientSession, Run, reach_of, view_of


class Status(models.TextChoices):
    WAITING = "waiting"
    QUEUED = "queued"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    REFUSED = "refused"
    DENIED = "denied"
    EXPIRED = "expired"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"


OPEN = (Status.WAITING, Status.QUEUED, Status.RUNNING)
ERRORS = models.Q(status__in=[Status.FAILED, Status.UNKNOWN])
UNEXPLAINED = models.Q(status=Status.UNKNOWN, finding="")


class CallQuerySet(models.QuerySet["Call"]):
    def files(self) -> "CallQuerySet":
        return self.exclude(file="").defer("arguments_json", "result_json")

    def open_to(self, person: Person) -> "CallQuerySet":
        return self.filter(view_of(person))

    def reached_by(self, key: Key) -> "CallQuerySet":
        return self.filter(reach_of(key), run__is_chat=key.for_playground)


class Call(models.Model):
    """One use of one tool. What is sent, where and for whom is fixed when the row is made."""

    id = models.UUIDField(primary_key=True, default=new_id, editable=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="calls")
    agent = models.ForeignKey(Agent, models.PROTECT, related_name="+")
    person = models.ForeignKey(Person, models.PROTECT, null=True, related_name="+", db_index=False)
    key = models.ForeignKey(Key, models.PROTECT, related_name="+", db_index=False)
    version = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")
    name = models.TextField()  # As the agent spelled it.
    # Copies, so that the record outlives the connector.
    connector_name = models.CharField("connector", max_length=100, blank=True)
    tool = models.TextField()
    # True only for a read that nobody was asked about. Anything else is sent at most once.
    repeatable = models.BooleanField(default=False)
    approval = models.ForeignKey(
        Approval, models.PROTECT, null=True, related_name="+", db_index=False
    )
    idempotency = models.CharField(max_length=64, blank=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    # The agent is told that it is queued, and does not wait for the outcome.
    detached = models.BooleanField(default=False)
    uses_own_account = models.BooleanField(default=False)  # The person's, not a shared one.
    wants_progress = models.BooleanField(default=False)
    ruling = models.TextField(blank=True)  # Which rule or grant decided, if any did.
    judged_under = models.CharField(max_length=32, blank=True)  # The configuration's stamp.
    calls_back = models.BooleanField(default=False)
    traceparent = models.CharField(max_length=55, blank=True)  # Of its span, if traces are on.
    conversation_id = models.UUIDField(null=True)  # Null if it ended before there were any.
    likeness = models.CharField(max_length=32, blank=True)  # The same for identical calls.

    status = models.CharField(max_length=10, choices=Status)
    attempts = models.PositiveSmallIntegerField(default=0)
    # While queued or running: when the sweep should take it to have been lost.
    overdue_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField("made", default=timezone.now)
    ended_at = models.DateTimeField(null=True)
    ms = models.PositiveIntegerField(default=0)  # Spent with the server.
    error_code = models.CharField(max_length=40, blank=True)
    error_message = models.TextField(blank=True)
    error_detail = models.TextField(blank=True)  # For staff only: it may name hosts.
    finding = models.TextField(blank=True)  # What staff found out about an `unknown` call.
    file = models.FileField(max_length=300, blank=True)  # The whole of a large result.
    file_size = models.PositiveBigIntegerField(default=0)
    session_note = models.TextField(blank=True)  # If its session with the server was replaced.
    arguments_json = models.TextField()
    result_json = models.TextField(blank=True)

    objects = CallQuerySet.as_manager()

    # Not stored. They tell admission how a new call arrived.
    is_write = False
    client_session: ClientSession | None = None
    hold: Hold | None = None  # Over MCP, the request that waits for it.
    holds_elsewhere: dict[str, State] | None = {}  # None while they can still be asked about.

    class Meta:
        default_permissions = ("view",)
        permissions = [("explain_call", "Can record what came of an unknown call")]
        # Partial, so that they hold only the few rows that they are about.
        indexes = [
            models.Index(
                "overdue_at", name="call_overdue", condition=models.Q(overdue_at__isnull=False)
            ),
            models.Index("created_at", name="call_unexplained", condition=UNEXPLAINED),
            models.Index(
                "likeness", "created_at", name="call_alike", condition=models.Q(repeatable=False)
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                "approval", name="call_approval", condition=models.Q(approval__isnull=False)
            ),
            models.UniqueConstraint(
                "idempotency", name="call_idempotency", condition=models.Q(idempotency__gt="")
            ),
        ]

    def __str__(self) -> str:
        return f"{self.connector_name} · {self.tool}" if self.connector_name else self.tool

    def get_absolute_url(self) -> str:
        return reverse("run", args=[self.run_id], query={"step": self.pk})

    @property
    def ended(self) -> bool:
        return self.status not in OPEN

    @property
    def handed_off(self) -> bool:
        return self.detached and self.status in (Status.QUEUED, Status.RUNNING)

    @property
    def file_path(self) -> str:
        """Where the file is in its run's workspace."""
        return str(self.file.name).removeprefix(f"runs/{self.run_id}/")

    def take(self, columns: dict[str, Any]) -> None:
        for column, value in columns.items():
            setattr(self, column, value)

    def ending(
        self, status: Status, code: str = "", message: str = "", detail: str = ""
    ) -> dict[str, object]:
        """The columns that end this call."""
        if message and self.connector_name:
            message = f"{self.connector_name} ({self.tool}): {message}"
        return {
            "status": status,
            "ended_at": timezone.now(),
            "overdue_at": None,
            "error_code": code,
            "error_message": message,
            "error_detail": detail,
        }

    def ending_unknown(self, cause: str, detail: str = "") -> dict[str, object]:
        advice = "The call may have run, so it is not sent again. Check before repeating it."
        return self.ending(Status.UNKNOWN, "outcome_unknown", f"{cause} {advice}", detail)
