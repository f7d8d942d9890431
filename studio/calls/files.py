"""Results too large to hand to a model. Each goes to its run's workspace, in Django's storage."""

import logging
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from connectors import jsontext, results
from connectors.invocation import Outcome
from studio.calls.models import Call

logger = logging.getLogger(__name__)

AS_TEXT = ".text"
READER = "studio__read_file"
NOTICE = "studioNotice"  # The key under which a cut result says so in its structuredContent.


def columns(call: Call, outcome: Outcome) -> dict[str, Any]:
    """The call's columns for its result: whole, or as a file and a preview."""
    assert outcome.result is not None
    text = results.whole_text(outcome.result)
    if outcome.whole_body is not None or len(text) > settings.STUDIO_MAX_INLINE_CHARACTERS:
        try:
            return _put_aside(call, outcome.result, text, outcome.whole_body)
        except Exception as error:  # Each storage has its own. The call has run: use its row.
            logger.error("The file of call %s could not be stored: %s", call.pk, error)
    return {"result_json": jsontext.dumps(outcome.result)}


def _put_aside(call: Call, result: dict[str, Any], text: str, body: bytes | None) -> dict[str, Any]:
    workspace, stem = f"runs/{call.run_id}/", f"{call.name}-{call.pk.hex}"
    if body is None:
        # Half a surrogate pair becomes a JSON escape, and reads back as it was.
        content = jsontext.readable(result).encode(errors="backslashreplace")
        path, whole = f"_tool_output/mcp/{stem}.json", f"It has {len(text):,} characters"
    else:
        content, whole = body, f"It has {len(body):,} bytes"
        path = f"_tool_output/webhook/{stem}.{'txt' if _is_text(body) else 'bin'}"
    name = default_storage.save(workspace + path, ContentFile(content))
    if body is None:  # So that each read need not parse the JSON again.
        default_storage.save(name + AS_TEXT, ContentFile(text.encode(errors="surrogatepass")))
    path, text = name.removeprefix(workspace), text[: results.PREVIEW_LENGTH]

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
    name, is_result = str(call.file.name), call.file_path.endswith(".json")
    with default_storage.open(name + AS_TEXT if is_result else name) as file:
        return file.read().decode(errors="surrogatepass" if is_result else "replace")


def url(call: Call) -> str:
    return f"{settings.STUDIO_URL}/api/v1/calls/{call.pk}/file"


def _is_text(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True
