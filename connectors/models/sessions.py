import hashlib
from uuid import UUID

from django.db import models

from connectors.models.setup import Connector


class SessionEnd(models.TextChoices):
    """Why a conversation's session with a server is gone, as its next call's trace puts it."""

    FORGOTTEN = "forgotten", "The server had forgotten the earlier one."
    IDLE = "idle", "Studio had ended the earlier one, because it was idle."
    CLOSED = "closed", "Studio had ended the earlier one, because the client closed its own."
    OVER_LIMIT = "over_limit", "Studio had ended the earlier one, because the agent had too many."
    SIGN_IN = "sign_in", "The earlier one was opened with another sign-in."
    STREAM = "stream", "The earlier one ended with its event stream."
    LOST = "lost", "The earlier one was lost."


class ServerSession(models.Model):
    """One conversation's session with one MCP server. Its id and cookies are in the vault.

    The row stays for a while after the session has ended, so that the next call can say so.
    """

    id = models.CharField(primary_key=True, max_length=64)  # See `id_for`.
    conversation_id = models.UUIDField(db_index=True)
    agent_id = models.BigIntegerField()
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="+")
    expires_at = models.DateTimeField()  # Each call moves this on.

    # How it was opened, which is also how it is kept alive and ended.
    version_id = models.UUIDField()
    connection_id = models.UUIDField(null=True)
    binding = models.CharField(max_length=64, blank=True)  # See `Login.binding`.

    opening = models.CharField(max_length=32, blank=True)  # Random. Empty while none is open.
    generation = models.PositiveIntegerField(default=0)  # Counts what has been stored.
    ended_because = models.CharField(max_length=10, choices=SessionEnd, blank=True)
    # For SSE: the process that has the stream, and until when it is known to be alive.
    worker = models.CharField(max_length=16, blank=True, db_index=True)
    worker_until = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Session in conversation {self.conversation_id}"

    @staticmethod
    def id_for(conversation_id: UUID, address: str) -> str:
        """Not of the version, so that deploying an agent again leaves its sessions alone."""
        return hashlib.sha256(f"{conversation_id} {address}".encode()).hexdigest()

    @property
    def secret_name(self) -> str:
        return f"connector/{self.connector_id}/session/{self.pk}"
