"""Results too large to hand to a model. Each goes to its run's workspace, in Django's storage."""

from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from connectors import jsontext, results
from connectors.invocation import Outcome
from studio.calls.models import Call

READER = "studio__read_file"
NOTICE = "studioNotice"  # The key under which a cut result says so in its structuredContent.


def is_large(outcome: Outcome) -> bool:
    if outcome.whole_body is not None:
        return True
    return len(results.whole_text(outcome.result or {})) > settings.STUDIO_MAX_INLINE_CHARACTERS


def put_aside(call: Call, outcome: Outcome) -> dict[str, Any]:
    """Store the whole result, and return the call's columns with a preview in its place."""
    assert outcome.result is not None
    result, text = outcome.result, results.whole_text(outcome.result)
    if outcome.whole_body is None:
        folder, ending = "mcp", "json"
        # Half a surrogate pair becomes a JSON escape, and reads back as it was.
        content = jsontext.readable(result).encode(errors="backslashreplace")
        text, whole = text[: results.PREVIEW_LENGTH], f"It has {len(text):,} characters"
    else:
        content = outcome.whole_body
        folder, ending = "webhook", "txt" if _is_text(content) else "bin"
        whole = f"It has {len(content):,} bytes"
    path = f"_tool_output/{folder}/{call.name}-{call.pk.hex}.{ending}"
    name = default_storage.save(f"runs/{call.run_id}/{path}", ContentFile(content))
    path = name.removeprefix(f"runs/{call.run_id}/")

    note = (
        f"[This is only the start of the result. {whole}, and is kept as {path}. To read on or "
        f"search, call {READER} with that path. A program can download it, whole or by Range, "
        f"from {url(call)} with the same key.]"
    )
    preview = results.of_text(text)
    preview["content"] += [
        {"type": "text", "text": note},
        *filter(results.is_media, results.blocks(result)),
    ]
    if "structuredContent" in result:
        preview["structuredContent"] = {NOTICE: f"{text}\n\n{note}"}
    if "isError" in result:
        preview["isError"] = result["isError"] is True
    return {"file": name, "file_size": len(content), "result_json": jsontext.dumps(preview)}


def text_of(call: Call) -> str:
    """The text that the preview is the start of."""
    with default_storage.open(str(call.file.name)) as file:
        content = file.read()
    if call.file_path.endswith(".json"):
        return results.whole_text(jsontext.loads(content))
    return content.decode(errors="replace")


def url(call: Call) -> str:
    return f"{settings.STUDIO_URL}/api/v1/calls/{call.pk}/file"


def _is_text(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True
