"""The built-in tool with which a model reads and searches a large result."""

import json
import re
from itertools import islice

from connectors.failures import Failure
from connectors.kinds.invocation import Outcome
from connectors.tools import Tool, results
from studio.agents.callers import Caller
from studio.calls.models import Call
from studio.calls.results import files

USUAL_LENGTH, MAX_LENGTH = 8000, 20_000
MAX_MATCHES, CONTEXT = 20, 150
TOOL = Tool(
    {
        "name": files.READER,
        "description": "Read or search the rest of a result that was too large to return whole.",
        "inputSchema": {
            "type": "object",
            "properties": {
                "path": {"type": "string", "description": "The path that the cut result named."},
                "offset": {
                    "type": "integer",
                    "minimum": 0,
                    "description": "The character to start at.",
                },
                "length": {
                    "type": "integer",
                    "minimum": 1,
                    "description": f"Characters: {USUAL_LENGTH} by default, {MAX_LENGTH} at most.",
                },
                "search": {
                    "type": "string",
                    "maxLength": 200,
                    "description": "Find this text instead, ignoring case, from the offset on.",
                },
            },
            "required": ["path"],
            "additionalProperties": False,
        },
        "annotations": {"readOnlyHint": True},
    },
    enabled=True,
    ask=False,
)


def size(caller: Caller, call: Call) -> int:
    """Of the file that the call would read."""
    source = _source(caller, call)
    return source.file_size if source else 0


def _source(caller: Caller, call: Call) -> Call | None:
    # A call for one person reads only their files, even with a key that reaches everyone's.
    theirs = Call.objects.reached_by(caller.key).filter(person=call.person_id).files()
    path = json.loads(call.arguments_json)["path"]
    named = re.search(r"-([0-9a-f]{32})\w*\.\w+\Z", path, re.ASCII)
    return theirs.filter(pk=named[1]).first() if named else None


def read(caller: Caller, call: Call) -> Outcome:
    arguments, source = json.loads(call.arguments_json), _source(caller, call)
    try:
        text = files.text_of(source) if source else None
    except FileNotFoundError:
        text = None
    if text is None:
        return Outcome(
            failure=Failure("not_found", "There is no such file. Use the path exactly as given.")
        )
    offset = min(int(arguments.get("offset", 0)), len(text))
    if arguments.get("search"):
        return Outcome(results.of_text(_search(text, arguments["search"], offset)))
    end = min(offset + min(int(arguments.get("length", USUAL_LENGTH)), MAX_LENGTH), len(text))
    onward = f"Go on with offset {end}." if end < len(text) else "That is the end."
    result = results.of_text(text[offset:end])
    note = f"[Characters {offset} to {end} of {len(text)}. {onward}]"
    result["content"].append({"type": "text", "text": note})
    return Outcome(result)


def _search(text: str, wanted: str, offset: int) -> str:
    pattern = re.compile(re.escape(wanted), re.IGNORECASE)
    matches = list(islice(pattern.finditer(text, offset), MAX_MATCHES + 1))
    lines = [
        f"At offset {match.start()}: "
        + text[max(0, match.start() - CONTEXT) : match.end() + CONTEXT]
        for match in matches[:MAX_MATCHES]
    ]
    if len(matches) > MAX_MATCHES:
        lines.append(f"[There are more. Search again with offset {matches[-1].start()}.]")
    return "\n\n".join(lines) or "No match."
