"""`/mcp`: every tool that an agent may use, at one URL."""

from studio.api import authentication
from studio.mcp import calls, client_sessions, listing, protocol, tasks
from studio.mcp.server import Server

endpoint = Server(
    identify=authentication.agent,
    instructions=lambda caller: listing.instructions(caller.toolset),
    methods={"tools/list": listing.list_tools, "tools/call": calls.call_tool},
    modern_methods={
        "tasks/get": tasks.get,
        "tasks/update": tasks.update,
        "tasks/cancel": tasks.cancel,
    },
    extensions={protocol.TASKS: {}},
    on_cancelled=calls.cancel_request,
    check_session=client_sessions.check,
    close_session=client_sessions.close,
).view
