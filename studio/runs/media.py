"""The images and audio of a call's result."""

import base64
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from connectors.tools import results

# These cannot hold a script, as SVG can.
SHOWN = ("image/png", "image/jpeg", "image/gif", "image/webp")


@dataclass(frozen=True)
class Medium:
    kind: str  # The media type that the server gave.
    picture: bytes = b""  # Empty unless a page may show it.


def of(result: dict[str, Any]) -> list[Medium]:
    return [_read(block) for block in results.blocks(result) if results.is_media(block)]


def text_beside(result: dict[str, Any]) -> str:
    rest = [block for block in results.blocks(result) if not results.is_media(block)]
    return results.summary(result | {"content": rest})


def _read(block: dict[str, Any]) -> Medium:
    holder = block["resource"] if isinstance(block.get("resource"), dict) else block
    kind = str(holder.get("mimeType") or block.get("type")).lower()
    if kind in SHOWN:
        with suppress(TypeError, ValueError):
            return Medium(kind, base64.b64decode(holder.get("data") or holder.get("blob") or ""))
    return Medium(kind)
