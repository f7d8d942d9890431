"""The one executor: claim, gate again, sign in, send, store."""

from connectors.lib import loop
from studio.calls.executor import claiming, performing


def execute(call_ids: list[str]) -> None:
    """Each call goes its own way on the event loop, so a slow one holds back no other."""
    if jobs := claiming.claim(call_ids):
        loop.spawn(performing.perform_all(jobs), must_finish=True)
