"""For an agent with many tools: one tool that finds them, and one that calls them."""

import json
import re
from typing import Any

from connectors import jsontext, results, text
from connectors.invocation import Outcome
from connectors.revision import Snapshot
from connectors.tools import Tool
from studio.agents.callers import Caller
from studio.agents.toolset import Entry, Toolset
from studio.calls.models import Call
from studio.fulltext import Index

USUAL_COUNT, MAX_COUNT = 5, 20
MAX_GUIDE_LENGTH = 1000
SEARCH = Tool(
    {
        "name": "studio__search_tools",
        "description": "Find tools, with their input schemas, by what they do. It matches words, "
        "so name the thing and the action, add synonyms, and try other words if nothing fits.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "query": {"type": "string", "maxLength": 1000},
                "limit": {"type": "integer", "minimum": 1, "maximum": MAX_COUNT},
            },
            "required": ["query"],
            "additionalProperties": False,
        },
        "annotations": {"readOnlyHint": True},
    },
    enabled=True,
    ask=False,
)
CALL = Tool(
    {
        "name": "studio__call_tool",
        "description": f"Call a tool that {SEARCH.name} found, or one that a result told you to "
        "call. Some wait for a person's approval.",
        "inputSchema": {
            "type": "object",
            "properties": {"name": {"type": "string"}, "arguments": {"type": "object"}},
            "required": ["name"],
            "additionalProperties": False,
        },
    },
    enabled=True,
    ask=False,
)


def unwrap(name: str, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The call that is really meant, so that the gate, the rules and the record see only that."""
    while name == CALL.name and not CALL.schema.objection(jsontext.dumps(arguments)):
        name, arguments = arguments["name"], arguments.get("arguments", {})
    return name, arguments


def search(caller: Caller, call: Call) -> Outcome:
    arguments = json.loads(call.arguments_json)
    entries, index = caller.snapshot.get(_indexed, caller.toolset)
    query, limit = arguments["query"].strip(), int(arguments.get("limit", USUAL_COUNT))
    ranked = [entries[position] for position in index.search(_words(query), limit)]
    if (named := caller.toolset.entries.get(query)) and named.usable:
        ranked = [named, *(entry for entry in ranked if entry is not named)][:limit]
    found = {
        "tools": [
            {
                "name": e.name,
                "description": e.tool.description,
                "input_schema": e.tool.definition["inputSchema"],
            }
            for e in ranked
        ],
        "guides": {
            e.pinned.connector.slug: text.excerpt(guide, MAX_GUIDE_LENGTH)
            for e in ranked
            if (guide := caller.toolset.guide(e.pinned))
        },
    }
    return Outcome(results.of_text(jsontext.readable(found), structuredContent=found))


def _indexed(_: Snapshot, toolset: Toolset) -> tuple[list[Entry], Index]:
    entries = toolset.usable()
    return entries, Index(map(_searchable, entries), body_weight=0.4)


def _searchable(entry: Entry) -> tuple[str, str]:
    """A description's first line is usually a summary, and says as much as the name."""
    summary, _, rest = entry.tool.description.strip().partition("\n")
    connector, title = entry.pinned.connector, entry.tool.definition.get("title") or ""
    properties = entry.tool.definition["inputSchema"].get("properties")
    parameters = " ".join(properties) if isinstance(properties, dict) else ""
    return (
        f"{_words(entry.tool.name)} {title} {summary[:150]}",
        f"{connector.slug} {connector.name} {summary[150:]} {rest[:2000]} {_words(parameters)}",
    )


def _words(names: str) -> str:
    """With camelCase also taken apart."""
    apart = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", names)
    return names if apart == names else f"{names} {apart}"
