"""Studio's own tools. Their calls are gated, run by a worker and recorded like any other."""

from collections.abc import Callable

from connectors.egress import budget
from connectors.kinds.invocation import Outcome
from connectors.lib import loop
from connectors.tools import Tool
from studio.agents.callers import Caller
from studio.calls.builtins import reader, search
from studio.calls.models import Call

SERVER_NAME = "Studio"
RUNNERS: dict[str, Callable[[Caller, Call], Outcome]] = {
    reader.TOOL.name: reader.read,
    search.SEARCH.name: search.search,
}
# A call still named CALL could not be unwrapped, and so is refused for its arguments.
TOOLS: dict[str, Tool] = {tool.name: tool for tool in (reader.TOOL, search.SEARCH, search.CALL)}


async def run(caller: Caller, call: Call) -> Outcome:
    if call.name == reader.TOOL.name:
        await budget.take(budget.parsed, await loop.in_thread(reader.size, caller, call))
    return await loop.in_thread(RUNNERS[call.name], caller, call, slow=True)
