"""The table of an MCP server's tools on the set-up page."""

from dataclasses import replace
from typing import Any

from django.conf import settings
from django.http import QueryDict

from connectors import tools
from connectors.models import Findings, Version
from connectors.tools import Tool


def context(
    current: Version | None, findings: Findings | None, posted: QueryDict
) -> dict[str, Any]:
    """For drawing the table: the saved tools, what the server last listed, and the page's ticks."""
    saved, merged = (current.tools if current else []), _merged(current, findings)
    # The page's tick is older than the news that a read has become a write.
    must_ask = {new.key for old, new in zip(saved, merged, strict=False) if new.ask and not old.ask}
    listed = _ticked(merged, posted, must_ask)
    decided = {tool.name for tool in saved if not tool.held}
    return {
        "tools": listed,
        "new_tools": {tool.name for tool in listed} - decided if saved else set(),
        "changed_tools": {
            new.name for old, new in zip(saved, merged, strict=False) if new.digest != old.digest
        },
        "offered_count": sum(not tool.gone for tool in listed),
        "enabled_limit": settings.STUDIO_MAX_ENABLED_TOOLS,
        "skipped": findings.skipped if findings else [],
    }


def chosen(current: Version | None, findings: Findings | None, posted: QueryDict) -> list[Tool]:
    """For saving. What the server added or changed since the page was drawn, nobody has seen."""
    listed = _ticked(_merged(current, findings), posted, set())
    if "shown" not in posted:
        return listed
    saved = {tool.key: tool for tool in current.tools} if current else {}
    seen = set(posted.getlist("shown"))
    return [
        tool
        if f"{tool.key}:{tool.digest}" in seen
        else replace(tool, definition=saved[tool.key].definition)
        for tool in listed
        if tool.key in saved or f"{tool.key}:{tool.digest}" in seen
    ]


def _merged(current: Version | None, findings: Findings | None) -> list[Tool]:
    saved, presets = (current.tools, current.presets) if current else ([], {})
    return tools.merge(saved, findings.listing if findings else None, choices=presets)


def _ticked(merged: list[Tool], posted: QueryDict, must_ask: set[str]) -> list[Tool]:
    shown = {value.partition(":")[0] for value in posted.getlist("shown")}
    enabled, ask = set(posted.getlist("enabled")), set(posted.getlist("ask"))
    ask |= must_ask
    return [
        Tool(tool.definition, tool.key in enabled, tool.key in ask, tool.gone)
        if tool.key in shown
        else tool
        for tool in merged
    ]
