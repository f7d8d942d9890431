"""The table of an MCP server's tools on the set-up page."""

from typing import Any

from django.conf import settings
from django.http import QueryDict

from connectors import compare, tools
from connectors.models import Findings, Version
from connectors.tools import Tool


def context(
    current: Version | None, findings: Findings | None, posted: QueryDict
) -> dict[str, Any]:
    """For drawing the table: the saved tools, what the server last listed, and the page's ticks."""
    saved, merged = (current.tools if current else []), _merged(current, findings, [])
    listed = _ticked(merged, posted, set())
    changed = tools.changed(saved, findings.listing if findings else None)
    decided = {tool.name for tool in saved if not tool.held}
    return {
        "tools": listed,
        "new_tools": {tool.name for tool in listed} - decided if saved else set(),
        "changes": [
            (new, compare.side_by_side(old, new), new.digest in posted.getlist("accept"))
            for old in saved
            if (new := changed.get(old.name))
        ],
        "changed_tools": changed,
        "offered_count": sum(not tool.gone for tool in listed),
        "enabled_limit": settings.STUDIO_MAX_ENABLED_TOOLS,
        "skipped": findings.skipped if findings else [],
    }


def chosen(current: Version | None, findings: Findings | None, posted: QueryDict) -> list[Tool]:
    """For saving. A tool that is new, and not as the page showed it, has been seen by nobody."""
    saved = {tool.name: tool for tool in current.tools} if current else {}
    merged = _merged(current, findings, posted.getlist("accept"))
    # The page's tick is from before a read became a write.
    must_ask = {new.key for new in merged if new.ask and not saved.get(new.name, new).ask}
    listed = _ticked(merged, posted, must_ask)
    if "shown" not in posted:
        return listed
    seen = set(posted.getlist("shown"))
    kept = [
        tool
        if f"{tool.key}:{tool.digest}" in seen or (tool.name in saved and not saved[tool.name].held)
        else saved.get(tool.name)
        for tool in listed
    ]
    return [tool for tool in kept if tool]


def shown_keys(posted: QueryDict) -> set[str]:
    return set(filter(str.isalnum, (value.partition(":")[0] for value in posted.getlist("shown"))))


def _merged(current: Version | None, findings: Findings | None, accepted: list[str]) -> list[Tool]:
    saved, presets = (current.tools, current.presets) if current else ([], {})
    return tools.merge(
        saved, findings.listing if findings else None, choices=presets, accepted=accepted
    )


def _ticked(merged: list[Tool], posted: QueryDict, must_ask: set[str]) -> list[Tool]:
    shown = shown_keys(posted)
    enabled, ask = set(posted.getlist("enabled")), set(posted.getlist("ask"))
    ask |= must_ask
    return [
        Tool(tool.definition, tool.key in enabled, tool.key in ask, tool.gone)
        if tool.key in shown
        else tool
        for tool in merged
    ]
