"""The way in for the executor, whatever the kind of connector."""

from connectors import delivery
from connectors.invocation import Invocation, Outcome
from connectors.mcp import calling, client, streams
from connectors.signin import pool
from connectors.target import Target


async def send(target: Target, invocation: Invocation) -> Outcome:
    kind = delivery.deliver if target.login.is_plain_http else calling.call_tool
    return await kind(target, invocation)


async def close_all() -> None:
    await streams.close_all()
    await client.finish_courtesies()
    await pool.close_all()
