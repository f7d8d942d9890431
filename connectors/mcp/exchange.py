"""One request to an MCP server, and what became of it."""

from dataclasses import dataclass, field
from typing import Any

import anyio

from connectors.failures import Failure
from connectors.invocation import Progress


@dataclass
class Exchange:
    arguments_json: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    on_progress: Progress | None = None

    sent: bool = False
    request_id: int | None = None
    answer: dict[str, Any] = field(default_factory=dict)  # The whole JSON-RPC response.
    size: int = 0  # Of the answer, in bytes.
    failure: Failure | None = None
    waiting: anyio.CancelScope = field(default_factory=anyio.CancelScope)

    def fail(self, failure: Failure) -> None:
        """End the wait from outside, for a failure that cannot travel through the SDK."""
        self.failure = failure
        self.waiting.cancel()


class SessionLost(Failure):
    """The server has forgotten the session, so it did not run the request."""

    def __init__(self) -> None:
        super().__init__("server_error", "The server keeps dropping its sessions.")
