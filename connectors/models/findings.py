"""What servers were found to offer, for a saved connector or for a draft of one."""

import uuid
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db import models
from django.utils.crypto import salted_hmac

from connectors import failures
from connectors.lib import jsontext
from connectors.models.setup import Connector, Endpoint, Version


class Findings(models.Model):
    """What came of asking a server for its tools."""

    checked_at = models.DateTimeField(null=True)
    listing_json = models.TextField(blank=True)
    skipped = models.JSONField(default=list)  # Why each unusable tool was left out.
    error_code = models.CharField(max_length=40, blank=True)
    error_detail = models.TextField(blank=True)

    class Meta:
        abstract = True

    @cached_property
    def listing(self) -> list[dict[str, Any]] | None:
        return jsontext.loads(self.listing_json) if self.listing_json else None

    @property
    def error_label(self) -> str:
        return failures.label(self.error_code)


class Discovery(Findings):
    """The latest look at a saved connector's server. Agents get none of it until it is saved."""

    connector = models.OneToOneField(Connector, models.CASCADE, primary_key=True)
    # The first version with the present address and credential. Earlier ones say nothing of it.
    since_version = models.PositiveIntegerField(default=0)
    call_failed_at = models.DateTimeField(null=True)  # Set if the error is that of a call.
    retry_at = models.DateTimeField(null=True)  # When the sweep should look again.
    has_news = models.BooleanField(default=False)  # The listing differs from the saved tools.
    changed = models.JSONField(default=dict)  # By name, the digests that await review.
    changed_elsewhere = models.JSONField(default=dict)  # The same for each earlier URL.

    class Meta:
        verbose_name = "connection check"
        default_permissions = ()

    def __str__(self) -> str:
        return self.error_code or "connected"


class Draft(Endpoint, Findings):
    """What staff typed on the set-up page, kept for a while so that a worker can test it."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    connector_id = models.UUIDField()  # The connector's, or the one that it will get.
    kind = models.CharField(max_length=10, default="mcp")
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    # Set when nothing differs from this version, so the outcome speaks for the connector.
    same_as = models.ForeignKey(Version, models.SET_NULL, null=True, related_name="+")
    secrets_digest = models.CharField(max_length=64, blank=True)  # It outlives the secrets.
    created_at = models.DateTimeField(auto_now_add=True)
    started = models.BooleanField(default=False)  # A test of a webhook must be sent only once.
    tool_json = models.TextField(blank=True)  # For a webhook: what to send, and what came back.
    arguments_json = models.TextField(blank=True)
    reply = models.TextField(blank=True)
    # For a guide: what to write it from, the text so far, and what to tell its reader.
    guide_request = models.JSONField(null=True)
    guide = models.TextField(blank=True)
    guide_notes = models.JSONField(null=True)  # Null until the guide is finished.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Draft {self.pk}"

    @property
    def secret_name(self) -> str:
        return f"draft/{self.pk}"

    @staticmethod
    def digest_of(secrets: dict[str, str]) -> str:
        return salted_hmac("draft", jsontext.canonical(secrets), algorithm="sha256").hexdigest()
