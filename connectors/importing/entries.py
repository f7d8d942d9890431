"""One connector as plain data: an entry of the configuration file, or a Library file."""

from collections.abc import Callable
from typing import Any

from rest_framework import serializers
from rest_framework.exceptions import ValidationError

from connectors import kinds, restoring, signin, tools
from connectors.egress.urls import validate_url
from connectors.lib import text
from connectors.lib.validation import StrictSerializer, optional_choice, pick
from connectors.models import (
    MAX_TIMEOUT,
    Connector,
    Version,
    validate_connector_slug,
)
from connectors.signin.base import Secrets
from connectors.targets import extras

ConfigEntry = dict[str, Any]


class Switches(StrictSerializer):
    enabled = serializers.BooleanField(required=False)
    ask = serializers.BooleanField(required=False)


class ConnectorEntry(StrictSerializer):
    slug = serializers.CharField(max_length=40, validators=[validate_connector_slug])
    kind = optional_choice(*kinds.KINDS)
    name = serializers.CharField(required=False, max_length=100)
    description = serializers.CharField(required=False, allow_blank=True)
    guide = serializers.CharField(required=False, allow_blank=True)
    enabled = serializers.BooleanField(required=False)
    # Needed for a new connector only; `propose` checks that.
    url = serializers.CharField(required=False, max_length=2000, validators=[validate_url])
    timeout = serializers.IntegerField(required=False, min_value=1, max_value=MAX_TIMEOUT)
    allow_http = serializers.BooleanField(required=False)
    signin = serializers.DictField(required=False)  # Its method reads the rest.
    tools = serializers.DictField(required=False, child=Switches())
    only_named_tools = serializers.BooleanField(required=False)
    headers = extras.HeadersField()
    query = extras.QueryField()

    def validate_tools(self, switches: dict[str, Any]) -> dict[str, Any]:
        if any(not name or text.excerpt(name) != name for name in switches):
            raise ValidationError(
                "A name is empty or too long, or has a character that cannot be stored."
            )
        return switches

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | _fields_of_all_kinds()


def _fields_of_all_kinds() -> dict[str, serializers.Field]:
    return {key: field for kind in kinds.KINDS.values() for key, field in kind.fields().items()}


def propose(entry: ConfigEntry, connector: Connector) -> tuple[Version, Secrets]:
    """The version that the entry asks for, and the secrets in it. The connector may be unsaved."""
    current, kind = connector.current, kinds.of(connector)
    if current is None and "url" not in entry:
        raise ValidationError({"url": "A new connector needs a URL."})
    if entry.get("kind", connector.kind) != connector.kind:
        raise ValidationError({"kind": "A connector's kind cannot change. Use another slug."})
    foreign = [key for key in _fields_of_all_kinds() if key not in kind.fields()]
    if misplaced := pick(entry, *foreign, *([] if kind.lists_tools else ["only_named_tools"])):
        raise ValidationError(
            dict.fromkeys(misplaced, f"This is not a key of kind {connector.kind}.")
        )
    proposed = connector.propose(
        **pick(entry, "url", "timeout", "allow_http", "guide", "headers", "query")
    )
    try:
        columns, entered = signin.read(entry.get("signin", {}), current, proposed.url)
    except ValidationError as error:
        raise ValidationError({"signin": error.detail}) from None
    proposed = proposed.propose(**columns)
    if entered and signin.personal_binding(proposed) and proposed.signin == "headers":
        raise ValidationError({"signin": "Each person enters their own values, so give none here."})
    return kind.propose(proposed, entry), entered


def choices(entry: ConfigEntry, presets: tools.Choices) -> tools.Choices:
    """The entry's switches, laid over those that wait for the server's tools to be known."""
    merged = dict(presets)
    for name, switches in entry.get("tools", {}).items():
        earlier = merged.get(name, {})
        merged[name] = (pick(earlier, "enabled") if "ask" in switches else earlier) | dict(switches)
    if entry.get("only_named_tools", tools.OTHERS in merged):
        return merged | {tools.OTHERS: {}}
    return {name: switches for name, switches in merged.items() if name != tools.OTHERS}


def details(entry: ConfigEntry) -> dict[str, Any]:
    """What the entry says about the connector itself, which has no versions."""
    return pick(entry, "name", "description", "enabled")


def new_connector(entry: ConfigEntry) -> Connector:
    connector = Connector(**{"name": entry["slug"]} | pick(entry, "slug", "kind", "name"))
    connector.tools_reviewed = not kinds.of(connector).lists_tools  # Its author wrote it.
    return connector


def describe(version: Version, reference: Callable[[str], str]) -> ConfigEntry:
    """The reverse of `propose`, with `reference(key)` in place of each secret."""
    connector = version.connector
    entry = {
        "slug": connector.slug,
        "kind": connector.kind,
        "name": connector.name,
        "description": restoring.description_in(version),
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
    kind = kinds.of(connector)
    entry |= kind.describe(version)
    if not kind.lists_tools:
        off = {tool.name: {"enabled": False} for tool in version.tools if not tool.enabled}
        return entry | ({"tools": off} if off else {})
    offered = [tool for tool in version.tools if not tool.gone]
    switches = {tool.name: {"enabled": tool.enabled, "ask": tool.ask} for tool in offered}
    return entry | ({"tools": switches} if switches else _describe_presets(version.presets))


def _describe_presets(presets: tools.Choices) -> ConfigEntry:
    # A file cannot say that a tool need not ask only as long as it is unchanged.
    switches = {
        name: pick(preset, "enabled") if "digest" in preset else preset
        for name, preset in presets.items()
        if name != tools.OTHERS
    }
    return {"tools": switches} | ({"only_named_tools": True} if tools.OTHERS in presets else {})
