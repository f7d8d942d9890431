"""What the executor hands to a connector of any kind, and what it gets back."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from connectors.failures import Failure
from connectors.models import ServerSession
from connectors.tools import Tool

Progress = Callable[[dict[str, Any]], None]


@dataclass
class SessionOwner:
    """Whose session with a server a call goes to. Two conversations never share one."""

    conversation_id: UUID
    agent_id: int
    version_id: UUID
    session_row: ServerSession | None = None  # As it was when the call was claimed.


@dataclass(frozen=True)
class Invocation:
    id: str
    tool: Tool
    arguments_json: str
    agent_name: str
    owner: SessionOwner | None = None  # An MCP call needs one, for its session.
    # If not, it is sent again only when the server provably did not run it.
    repeatable: bool = False
    on_progress: Progress | None = None
    connection_id: UUID | None = None  # The person's, where the sign-in is personal.


@dataclass(frozen=True)
class Outcome:
    """An MCP tool result, a failure, or both when the tool itself reported the error."""

    result: dict[str, Any] | None = None
    failure: Failure | None = None
    size: int = 0  # About how many bytes the server sent.
    whole_body: bytes | None = None  # A webhook's answer, if `result` has only part of it.
    session_note: str = ""  # Says so if the conversation's session had to be replaced.
