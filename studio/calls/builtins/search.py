"""For an agent with many tools: one tool that finds them, and one that calls them."""

import json
import re
from typing import Any

from connectors.kinds.invocation import Outcome
from connectors.lib import jsontext, text
from connectors.lib.config_cache import Snapshot
from connectors.lib.fulltext import Index
from connectors.tools import Tool, results
from studio.agents.callers import Caller
from studio.agents.toolset import AgentTool, Toolset
from studio.calls.models import Call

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
    usable, index = caller.snapshot.get(_indexed, caller.toolset)
    query, limit = arguments["query"].strip(), int(arguments.get("limit", USUAL_COUNT))
    ranked = [usable[position] for position in index.search(_words(query), limit)]
    if (named := caller.toolset.tools.get(query)) and named.usable:
        ranked = [named, *(agent_tool for agent_tool in ranked if agent_tool is not named)][:limit]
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


def _indexed(_: Snapshot, toolset: Toolset) -> tuple[list[AgentTool], Index]:
    usable = toolset.usable()
    return usable, Index(map(_searchable, usable), body_weight=0.4)


def _searchable(agent_tool: AgentTool) -> tuple[str, str]:
    """A description's first line is usually a summary, and says as much as the name."""
    summary, _, rest = agent_tool.tool.description.strip().partition("\n")
    connector, title = agent_tool.pinned.connector, agent_tool.tool.definition.get("title") or ""
    properties = agent_tool.tool.definition["inputSchema"].get("properties")
    parameters = " ".join(properties) if isinstance(properties, dict) else ""
    return (
        f"{_words(agent_tool.tool.name)} {title} {summary[:150]}",
        f"{connector.slug} {connector.name} {summary[150:]} {rest[:2000]} {_words(parameters)}",
    )


def _words(names: str) -> str:
    """With camelCase also taken apart."""
    apart = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", names)
    return names if apart == names else f"{names} {apart}"
