"""One connector as plain data: an entry of the configuration file, or a Library file."""

from collections.abc import Callable
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from connectors import signin, tools
from connectors.egress.urls import validate_url
from connectors.kinds.webhook import definition
from connectors.lib import text
from connectors.lib.validation import StrictSerializer, pick
from connectors.models import (
    MAX_TIMEOUT,
    STORED,
    Connector,
    Document,
    Endpoint,
    Version,
    validate_connector_slug,
)
from connectors.signin.base import Secrets
from connectors.targets import extras

ConfigEntry = dict[str, Any]
NOT_FOR = {
    "mcp": [*definition.DEFAULTS, "ask", "document"],
    "webhook": ["transport", "document", "only_named_tools"],
    "openapi": [*definition.DEFAULTS, "ask", "transport"],
}


def _choice(*choices: str) -> serializers.ChoiceField:
    message = f'"{{input}}" is not known. Use {" or ".join(choices)}.'
    return serializers.ChoiceField(
        choices, required=False, error_messages={"invalid_choice": message}
    )


def validate_document(source: str) -> None:
    if not source.startswith(STORED):
        validate_url(source)
    elif not Document.objects.filter(pk=source).exists():
        raise ValidationError("This deployment does not have that document. Give its file or URL.")


class Switches(StrictSerializer):
    enabled = serializers.BooleanField(required=False)
    ask = serializers.BooleanField(required=False)


class ConnectorEntry(StrictSerializer):
    slug = serializers.CharField(max_length=40, validators=[validate_connector_slug])
    kind = _choice(*Connector.Kind.values)
    name = serializers.CharField(required=False, max_length=100)
    description = serializers.CharField(required=False, allow_blank=True)
    guide = serializers.CharField(required=False, allow_blank=True)
    enabled = serializers.BooleanField(required=False)
    # Needed for a new connector only; `propose` checks that.
    url = serializers.CharField(required=False, max_length=2000, validators=[validate_url])
    document = serializers.CharField(
        required=False, max_length=2000, validators=[validate_document]
    )
    transport = _choice(*Endpoint.Transport.values)
    timeout = serializers.IntegerField(required=False, min_value=1, max_value=MAX_TIMEOUT)
    allow_http = serializers.BooleanField(required=False)
    signin = serializers.DictField(required=False)  # Its method reads the rest.
    tools = serializers.DictField(required=False, child=Switches())
    only_named_tools = serializers.BooleanField(required=False)
    ask = serializers.BooleanField(required=False)
    headers = extras.HeadersField()
    query = extras.QueryField()

    def validate_tools(self, switches: dict[str, Any]) -> dict[str, Any]:
        if any(not name or text.excerpt(name) != name for name in switches):
            raise ValidationError(
                "A name is empty or too long, or has a character that cannot be stored."
            )
        return switches

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | definition.Options().get_fields()


def propose(entry: ConfigEntry, connector: Connector) -> tuple[Version, Secrets]:
    """The version that the entry asks for, and the secrets in it. The connector may be unsaved."""
    current = connector.current
    if current is None and "url" not in entry:
        raise ValidationError({"url": "A new connector needs a URL."})
    if current is None and connector.kind == Connector.Kind.OPENAPI and "document" not in entry:
        raise ValidationError({"document": "An OpenAPI connector needs its document."})
    if entry.get("kind", connector.kind) != connector.kind:
        raise ValidationError({"kind": "A connector's kind cannot change. Use another slug."})
    if misplaced := pick(entry, *NOT_FOR[connector.kind]):
        raise ValidationError(
            dict.fromkeys(misplaced, f"This is not a key of kind {connector.kind}.")
        )
    proposed = connector.propose(
        **pick(entry, "url", "transport", "timeout", "allow_http", "guide", "document"),
        **pick(entry, "headers", "query"),
    )
    try:
        columns, entered = signin.read(entry.get("signin", {}), current, proposed.url)
    except ValidationError as error:
        raise ValidationError({"signin": error.detail}) from None
    proposed = proposed.propose(**columns)
    if entered and signin.personal_binding(proposed) and proposed.signin == "headers":
        raise ValidationError({"signin": "Each person enters their own values, so give none here."})
    if connector.is_webhook:
        options = pick(entry, *definition.DEFAULTS)
        description = entry.get("description", connector.description) or entry.get(
            "name", connector.name
        )
        proposed = definition.propose(proposed, options, description, ask=entry.get("ask"))
    return proposed, entered


def choices(entry: ConfigEntry, presets: tools.Choices) -> tools.Choices:
    """The entry's switches, laid over those that wait for the server's tools to be known."""
    merged = dict(presets)
    for name, switches in entry.get("tools", {}).items():
        earlier = merged.get(name, {})
        merged[name] = (pick(earlier, "enabled") if "ask" in switches else earlier) | dict(switches)
    if entry.get("only_named_tools", tools.OTHERS in merged):
        return merged | {tools.OTHERS: {}}
    return {name: switches for name, switches in merged.items() if name != tools.OTHERS}


def new_connector(entry: ConfigEntry) -> Connector:
    connector = Connector(**{"name": entry["slug"]} | pick(entry, "slug", "kind", "name"))
    connector.tools_reviewed = connector.is_webhook  # Its author wrote its one tool.
    return connector


def describe(version: Version, reference: Callable[[str], str]) -> ConfigEntry:
    """The reverse of `propose`, with `reference(key)` in place of each secret."""
    connector = version.connector
    entry = {
        "slug": connector.slug,
        "kind": connector.kind,
        "name": connector.name,
        "description": connector.description,
        "guide": version.guide,
        "enabled": connector.enabled,
        "url": version.url,
        "timeout": version.timeout,
        "allow_http": version.allow_http,
        "signin": {
            "method": version.signin,
            **signin.METHODS[version.signin].write(version.signin_options, reference),
        },
    }
    entry |= {key: getattr(version, key) for key in ("headers", "query") if getattr(version, key)}
    if version.webhook:
        [tool] = version.tools
        off = {} if tool.enabled else {"tools": {tool.name: {"enabled": False}}}
        return (
            entry
            | {key: version.webhook[key] for key in definition.DEFAULTS}
            | {"ask": tool.ask}
            | off
        )
    offered = [tool for tool in version.tools if not tool.gone]
    switches = {tool.name: {"enabled": tool.enabled, "ask": tool.ask} for tool in offered}
    own = {"document": version.document} if version.document else {"transport": version.transport}
    return entry | own | ({"tools": switches} if switches else _describe_presets(version.presets))


def _describe_presets(presets: tools.Choices) -> ConfigEntry:
    # A file cannot say that a tool need not ask only as long as it is unchanged.
    switches = {
        name: pick(preset, "enabled") if "digest" in preset else preset
        for name, preset in presets.items()
        if name != tools.OTHERS
    }
    return {"tools": switches} | ({"only_named_tools": True} if tools.OTHERS in presets else {})
