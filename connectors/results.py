"""What a tool gave back."""

from dataclasses import dataclass
from typing import Any

from connectors import jsontext
from connectors.failures import Failure


@dataclass(frozen=True)
class Outcome:
    """An MCP tool result, a failure, or both when the tool itself reported the error."""

    result: dict[str, Any] | None = None
    failure: Failure | None = None


def as_text(result: dict[str, Any]) -> str:
    """What a person would read of a result. Images and the like are only named."""
    content = result.get("content")
    blocks = (
        [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    )
    if not blocks and "structuredContent" in result:
        return jsontext.dumps(result["structuredContent"])
    return "\n".join(
        str(block.get("text", "")) if block.get("type") == "text" else f"[{block.get('type')}]"
        for block in blocks
    )
