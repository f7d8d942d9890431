"""A server's tool, with the two switches that staff set on it."""

import hashlib
import re
from collections.abc import Container
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from django.conf import settings

from connectors.lib import jsontext
from connectors.tools.schemas import Schema

MAX_NAME_LENGTH = 64  # What model APIs accept.
# Switches by tool name, as a file gives them. `digest` limits `ask: False` to one definition.
Choices = dict[str, dict[str, Any]]
OTHERS = ""  # No tool has this name. In `Choices` it says that those not named are off.
REVIEWED = (
    "name",
    "title",
    "description",
    "inputSchema",
    "outputSchema",
    "annotations",
    "operation",
)


@dataclass(frozen=True)
class Tool:
    definition: dict[str, Any]  # As the server listed it.
    enabled: bool
    ask: bool
    gone: bool = False  # The server no longer offers it.
    held: bool = False  # It appeared later, and is off until someone decides.

    @property
    def name(self) -> str:
        return self.definition["name"]

    @property
    def description(self) -> str:
        return self.definition.get("description") or ""

    @property
    def key(self) -> str:
        """Stands for the name where only plain characters are safe."""
        return key_of(self.name)

    @cached_property
    def digest(self) -> str:
        """Of all that agents and approvers are told about the tool."""
        return key_of(jsontext.canonical([self.definition.get(key) or None for key in REVIEWED]))

    @property
    def read_only(self) -> bool:
        return _hint(self.definition, "readOnlyHint") is True

    @property
    def can_change_data(self) -> bool:
        """For the badge alone. Everywhere else, a tool that is not `read_only` is a write."""
        return not self.read_only and _hint(self.definition, "destructiveHint") is not False

    @cached_property
    def schema(self) -> Schema:
        return Schema(self.definition["inputSchema"])

    def stored(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def public_name(self, slug: str) -> str:
        """The name that agents use. It depends on no other tool, so it never shifts."""
        name = f"{slug}__{self.name}"
        cleaned = re.sub(r"[^A-Za-z0-9_-]", "_", name)
        if cleaned == name and len(name) <= MAX_NAME_LENGTH:
            return name
        return f"{cleaned[: MAX_NAME_LENGTH - 11]}_{self.key[:10]}"


def key_of(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]


def _hint(definition: dict[str, Any], name: str) -> Any:
    return (definition.get("annotations") or {}).get(name)


def count_enabled(tools: list[Tool]) -> int:
    return sum(tool.enabled and not tool.gone for tool in tools)


def changed(known: list[Tool], listing: list[dict[str, Any]] | None) -> dict[str, Tool]:
    """By name, the server's new definition of each tool that staff have reviewed."""
    reviewed = {tool.name: tool for tool in known if not tool.held}
    fresh = (
        replace(reviewed[d["name"]], definition=d) for d in listing or [] if d["name"] in reviewed
    )
    return {tool.name: tool for tool in fresh if tool.digest != reviewed[tool.name].digest}


def code_for(changes: dict[str, Tool]) -> str:
    """Names these definitions, so that someone can accept just what they have seen."""
    return key_of(" ".join(sorted(tool.digest for tool in changes.values())))


def merge(
    known: list[Tool],
    listing: list[dict[str, Any]] | None,
    *,
    choices: Choices | None = None,
    hold_new: bool = False,
    accepted: Container[str] = (),
) -> list[Tool]:
    """Lay a fresh listing, then `choices` of switches by tool name, over the known tools.

    Known tools keep their switches and their order. New ones start on while there is room,
    unless `hold_new` keeps those off that `choices` does not name. They also keep their reviewed
    definition, unless the digest of the new one is `accepted`.
    """
    choices = choices or {}
    offered = {definition["name"]: definition for definition in listing or []}
    tools: list[Tool] = []
    for tool in known:
        if listing is not None:
            definition = offered.pop(tool.name, None)
            fresh = replace(tool, definition=definition or tool.definition)
            is_known = tool.held or fresh.digest == tool.digest or fresh.digest in accepted
            # Whoever left asking off did so for a tool that could not change anything.
            ask = tool.ask or (is_known and tool.read_only and not fresh.read_only)
            tool = replace(fresh if is_known else tool, gone=not definition, ask=ask)
        if tool.held and tool.name in choices and choices[tool.name].get("enabled", True):
            tool = replace(tool, enabled=True, held=False)
        tools.append(_switched(tool, choices))
    if OTHERS in choices:
        hold_new = True
        tools = [tool if tool.name in choices else _held_back(tool) for tool in tools]

    room = settings.STUDIO_MAX_ENABLED_TOOLS - count_enabled(tools)
    room -= sum(choices.get(name, {}).get("enabled", False) for name in offered)
    for name, definition in offered.items():
        held = hold_new and name not in choices
        by_default = room > 0 and not held and "enabled" not in choices.get(name, {})
        room -= by_default
        ask = _hint(definition, "readOnlyHint") is not True
        tools.append(_switched(Tool(definition, enabled=by_default, ask=ask, held=held), choices))
    return tools


def _switched(tool: Tool, choices: Choices) -> Tool:
    choice = choices.get(tool.name, {})
    ask = choice.get("ask", tool.ask)
    if "digest" in choice and choice["digest"] != tool.digest:
        ask = ask or not tool.read_only
    return replace(tool, enabled=choice.get("enabled", tool.enabled), ask=ask)


def _held_back(tool: Tool) -> Tool:
    """Naming it again switches it on, unless staff had switched it off."""
    return replace(tool, enabled=False, held=True) if tool.enabled else tool
