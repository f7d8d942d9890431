import hashlib
import uuid
from functools import cached_property
from typing import Any, Self

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from connectors.lib import jsontext, slugs
from connectors.tools import Choices, Tool

# No doubled or trailing underscore, so "<slug>__<tool>" can be read only one way.
validate_slug = RegexValidator(
    r"^[A-Za-z][A-Za-z0-9]*([_-][A-Za-z0-9]+)*\Z",
    "Use letters and digits, starting with a letter, with single hyphens or underscores between.",
)
MAX_TIMEOUT = 3600
STORED = "sha256:"  # Starts the name of a `Document`.


def default_timeout() -> int:
    return settings.STUDIO_REQUEST_SECONDS


def validate_connector_slug(slug: str) -> None:
    validate_slug(slug)
    if slug == slugs.RESERVED:
        raise ValidationError("Studio's built-in tools use this slug. Choose another.")


class ConnectorQuerySet(models.QuerySet["Connector"]):
    def with_health(self) -> "ConnectorQuerySet":
        """All that `connectors.health` needs, in one query and without the long columns."""
        rows = self.select_related("current", "discovery")
        return rows.defer("current__tools_json", "current__guide", "discovery__listing_json")


class Connector(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    slug = models.CharField(max_length=40, unique=True, validators=[validate_connector_slug])
    kind = models.CharField(max_length=10, default="mcp")  # See `connectors.kinds`.
    name = models.CharField(max_length=100)
    description = models.TextField(blank=True)
    enabled = models.BooleanField("switched on", default=True)
    current = models.ForeignKey("Version", models.SET_NULL, null=True, related_name="+")
    tools_reviewed = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = ConnectorQuerySet.as_manager()

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    def propose(self, **changes: Any) -> "Version":
        """An unsaved version: the newest one, or the defaults, with these changes."""
        return Version(connector=self, **(self.current.state() if self.current else {}) | changes)

    @property
    def latest(self) -> "Version":
        """The newest version. A connector is created together with its first."""
        assert self.current is not None
        self.current.connector = self  # So that saving a proposal made from it updates this one.
        return self.current


class Endpoint(models.Model):
    """Where a server is and how to sign in to it, without the secrets."""

    class Transport(models.TextChoices):
        HTTP = "http", "Streamable HTTP"
        SSE = "sse", "SSE"

    connector_id: uuid.UUID
    kind: str
    ENDPOINT_FIELDS = (
        "url",
        "transport",
        "timeout",
        "allow_http",
        "signin",
        "signin_options",
        "webhook",
        "document",
        "headers",
        "query",
    )

    url = models.CharField("URL", max_length=2000)
    transport = models.CharField(max_length=10, choices=Transport, default=Transport.HTTP)
    timeout = models.PositiveIntegerField(
        default=default_timeout, validators=[MinValueValidator(1), MaxValueValidator(MAX_TIMEOUT)]
    )
    allow_http = models.BooleanField(default=False)
    signin = models.CharField(max_length=30, default="none")
    signin_options = models.JSONField(default=dict)
    headers = models.JSONField(default=dict)  # This and the next: see `connectors.targets.extras`.
    query = models.JSONField(default=dict)
    webhook = models.JSONField(null=True)  # See `webhook.definition`. Null for the other kinds.
    # For OpenAPI: the document's URL, or the name of a stored `Document`.
    document = models.CharField(max_length=2000, blank=True)

    class Meta:
        abstract = True

    @property
    def document_url(self) -> str:
        return "" if self.document.startswith(STORED) else self.document

    @property
    def needs_privacy(self) -> bool:
        return self.signin != "none" and not self.allow_http

    @cached_property
    def address(self) -> str:
        """Names all that decides which server answers, apart from the sign-in."""
        parts = [self.connector_id, self.url, self.transport, self.headers, self.query]
        return hashlib.sha256(jsontext.canonical(parts).encode()).hexdigest()

    def endpoint(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.ENDPOINT_FIELDS}


class Version(Endpoint):
    """A saved state of a connector. It never changes; an unsaved one is a proposal."""

    STATE_FIELDS = (*Endpoint.ENDPOINT_FIELDS, "guide", "tools_json", "presets")

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    connector = models.ForeignKey(Connector, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    guide = models.TextField(blank=True)
    tools_json = models.TextField(default="[]")
    # Switches that a file set before the server's tools were known, by tool name.
    presets = models.JSONField(default=dict)
    enabled_tools = models.JSONField(default=list)  # Their names, for pages that list many.
    note = models.CharField(max_length=200, blank=True)
    saved_by = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    saved_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        ordering = ["-number"]
        default_permissions = ()
        constraints = [models.UniqueConstraint("connector", "number", name="version_number")]

    def __str__(self) -> str:
        return f"v{self.number}"

    @cached_property
    def kind(self) -> str:  # type: ignore[override]
        return self.connector.kind

    @cached_property
    def tools(self) -> list[Tool]:
        return [Tool(**entry) for entry in jsontext.loads(self.tools_json)]

    @property
    def secret_name(self) -> str:
        """Versions with one address share a secret, so replacing it reaches all."""
        address = hashlib.sha256(self.url.encode()).hexdigest()[:32]
        return f"connector/{self.connector_id}/{address}"

    def state(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.STATE_FIELDS}

    def propose(self, tools: list[Tool] | None = None, **changes: Any) -> Self:
        if tools is not None:
            changes["tools_json"] = jsontext.dumps([tool.stored() for tool in tools])
        return type(self)(connector=self.connector, **self.state() | changes)

    def with_tools(self, tools: list[Tool], choices: Choices) -> Self:
        """While it has no tools, the `choices` of switches wait for them."""
        return self.propose(tools, presets={} if tools else choices)


class Document(models.Model):
    """An OpenAPI document that was given as a file."""

    name = models.CharField(max_length=80, primary_key=True)
    content = models.BinaryField()  # JSON, compressed.
    kept_at = models.DateTimeField()

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.name


class Revision(models.Model):
    """One row; see `connectors.lib.config_cache`."""

    stamp = models.CharField(max_length=32)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return self.stamp
