"""The way in for the executor, whatever the kind of connector."""

from connectors.kinds import plain_http
from connectors.kinds.invocation import Invocation, Outcome
from connectors.kinds.mcp import calling, client, streams
from connectors.targets import pool
from connectors.targets.target import Target


async def send(target: Target, invocation: Invocation) -> Outcome:
    kind = plain_http.deliver if target.login.is_plain_http else calling.call_tool
    return await kind(target, invocation)


async def close_all() -> None:
    await streams.close_all()
    await client.finish_courtesies()
    await pool.close_all()
