"""Reading an MCP tool result."""

from typing import Any

from connectors.lib import jsontext

PREVIEW_LENGTH = 4000


def of_text(text: str, **more: Any) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], **more}


def blocks(result: dict[str, Any]) -> list[Any]:
    content = result.get("content")
    return content if isinstance(content, list) else []


def is_text(block: Any) -> bool:
    is_typed = isinstance(block, dict) and block.get("type") == "text"
    return is_typed and isinstance(block.get("text"), str)


def is_media(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    resource = block.get("resource")
    if isinstance(resource, dict) and "blob" in resource:
        return str(resource.get("mimeType")).startswith(("image/", "audio/"))
    return block.get("type") in ("image", "audio")


def summary(result: dict[str, Any]) -> str:
    """What a person would read of a result. Images and audio are only named."""
    if not blocks(result) and "structuredContent" in result:
        return jsontext.readable(result["structuredContent"])
    return "\n".join(f"[{b.get('type')}]" if is_media(b) else _text(b) for b in blocks(result))


def whole_text(result: dict[str, Any]) -> str:
    """All that a model would read of a result: everything but its images and audio."""
    parts = [_text(block) for block in blocks(result) if not is_media(block)]
    if result.get("structuredContent") is not None:
        parts.append(jsontext.readable(result["structuredContent"]))
    # Keys such as _meta are small as a rule, but must not be a way around the limit.
    rest = {k: v for k, v in result.items() if k not in ("content", "structuredContent", "isError")}
    if rest and len(written := jsontext.readable(rest)) > PREVIEW_LENGTH:
        parts.append(written)
    return "\n".join(parts)


def _text(block: Any) -> str:
    return block["text"] if is_text(block) else jsontext.readable(block)
