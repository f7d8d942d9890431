"""Rows that Studio keeps for its own work, and that are no part of the record."""

from django.db import models
from django.utils import timezone

from approvals.models import Delivery
from studio.agents.models import Key
from studio.calls.models.call import Call


class Meter(models.Model):
    """A key's use in the current minute. Admission locks this row."""

    key = models.OneToOneField(Key, models.CASCADE, primary_key=True)
    minute_began = models.DateTimeField(default=timezone.now)
    calls_this_minute = models.PositiveIntegerField(default=0)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.calls_this_minute} calls since {self.minute_began}"


class Uncollected(models.Model):
    """A call over MCP whose outcome its client has not got. See `joining`.

    It is saved together with its call, so that it is there after a crash.
    """

    call = models.OneToOneField(Call, models.CASCADE, primary_key=True, related_name="+")
    conversation_id = models.UUIDField(db_index=True)
    likeness = models.CharField(max_length=32, blank=True, db_index=True)  # Empty: not joinable.
    # A `Hold`. One that is over but still named here was cut off by Studio stopping.
    held_by = models.CharField(max_length=40, blank=True)
    is_first_hold = models.BooleanField(default=False)  # That of the request that made the call.
    request_digest = models.CharField(max_length=64, blank=True)
    # While it is held or handed over: the key whose other sessions may come to join it.
    heir_id = models.BigIntegerField(null=True, db_index=True)
    client_name = models.CharField(max_length=100, blank=True)
    is_handed_over = models.BooleanField(default=False)  # Its session is closed.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Uncollected call {self.pk}"


class Origin(models.Model):
    """One row, which names the database that it was written in. See `restoring`."""

    identity = models.CharField(max_length=100)
    generation = models.PositiveBigIntegerField(default=0)  # On SQLite, it grows while Studio runs.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.identity


class Callback(Delivery):
    call = models.ForeignKey(Call, models.CASCADE, related_name="+")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Callback for {self.call_id}"
