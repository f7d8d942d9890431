"""What an agent is told about its tools. It never includes an address or a credential."""

from collections.abc import Container
from typing import Any

from connectors import failures, health
from connectors.models import Connector
from connectors.tools import Tool
from studio.agents.toolset import Toolset
from studio.calls.builtins import reader, search


def guides(toolset: Toolset) -> list[dict[str, Any]]:
    """With a search, guides come with its results."""
    return [
        {
            "connector": pinned.connector.slug,
            "name": pinned.connector.name,
            "description": pinned.connector.description,
            "guide": "" if toolset.by_search else toolset.guide(pinned),
        }
        for pinned in toolset.connectors
        if pinned.connector.enabled and not pinned.blocked
    ]


def unavailable(toolset: Toolset) -> list[dict[str, str]]:
    """The connectors that give the agent no tools at present, and why."""
    empty = [pinned.connector.pk for pinned in toolset.connectors if not pinned.tools]
    states = health.of_all(Connector.objects.with_health().filter(pk__in=empty)) if empty else []
    codes = {connector.pk: state.code for connector, state in states}
    found = []
    for pinned in toolset.connectors:
        connector = pinned.connector
        if not connector.enabled:
            code, why = "connector_disabled", "It is switched off."
        elif pinned.blocked:
            code, why = "blocked_by_policy", failures.blocked_by_policy(pinned.blocked).message
        elif not pinned.tools:
            code = codes.get(connector.pk) or "no_tools"
            why = _why_no_tools(code)
        else:
            continue
        found.append(
            {"connector": connector.slug, "code": code, "message": f"{connector.name}: {why}"}
        )
    return found


def _why_no_tools(code: str) -> str:
    if code == "not_connected":
        return failures.nobody_connected().message
    if code == "needs_credential":
        return failures.needs_credential("").message
    return "Its tools are not known yet. Studio keeps asking the server."


def guide_texts(toolset: Toolset) -> list[str]:
    return [
        "\n".join(filter(None, [f"# {g['name']} ({g['connector']})", g["description"], g["guide"]]))
        for g in guides(toolset)
    ]


def usable(toolset: Toolset) -> dict[str, Tool]:
    """By name, with the built-in tool that reads large results."""
    found = {entry.name: entry.tool for entry in toolset.usable()}
    return found | {reader.TOOL.name: reader.TOOL} if found else found


def listed(toolset: Toolset) -> dict[str, Tool]:
    found = usable(toolset)
    return (
        {t.name: t for t in (search.SEARCH, search.CALL)} if found and toolset.by_search else found
    )


def tools(toolset: Toolset, form: str | None, asking: Container[str] = ()) -> list[dict[str, Any]]:
    return [_describe(name, tool, form, name in asking) for name, tool in listed(toolset).items()]


def _describe(name: str, tool: Tool, form: str | None, asks: bool) -> dict[str, Any]:
    named = {"name": name, "description": tool.description}
    schema = tool.definition["inputSchema"]
    if form == "openai":
        return {"type": "function", "function": {**named, "parameters": schema}}
    if form == "anthropic":
        return {**named, "input_schema": schema}
    return {**named, "input_schema": schema, "asks": asks}
