"""Results too large to hand to a model. Each goes to its run's workspace, in Django's storage."""

import logging
from contextlib import suppress
from typing import Any

from django.conf import settings
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from connectors.kinds.invocation import Outcome
from connectors.lib import jsontext
from connectors.lib.text import excerpt
from connectors.tools import results
from studio.calls.models import Call, Status
from studio.calls.results import storage

logger = logging.getLogger(__name__)

MOST_MEDIA = 4 * 2**20  # Of images and audio in one result that pass whole.
SMALL = 2**17
AS_TEXT = ".text"
WHOLE = b"\xff"  # Ends a text copy that is not still being written. UTF-8 never has this byte.
READER = "studio__read_file"
NOTICE = "studioNotice"  # The key under which a cut result says so in its structuredContent.


def columns(call: Call, outcome: Outcome) -> dict[str, Any]:
    """The call's columns for its result: whole, or as a file and a preview."""
    assert outcome.result is not None
    result = outcome.result
    is_surely_short = 2 * outcome.size < min(SMALL, settings.STUDIO_MAX_INLINE_CHARACTERS)
    if is_surely_short and outcome.whole_body is None:
        return {"result_json": jsontext.dumps(result)}
    if outcome.size > settings.STUDIO_MAX_INLINE_CHARACTERS and result.get("structuredContent"):
        # Written once, for both the text and the file.
        result = result | {
            "structuredContent": jsontext.Raw(jsontext.readable(result["structuredContent"]))
        }
    text = results.whole_text(result)
    is_long = len(text) > settings.STUDIO_MAX_INLINE_CHARACTERS or outcome.whole_body is not None
    if is_long or (outcome.size > MOST_MEDIA and _media_size(result) > MOST_MEDIA):
        try:
            return _put_aside(call, result, text, outcome.whole_body)
        except Exception as error:  # Each storage has its own. The call has run: try its row.
            logger.error("The file of call %s could not be stored: %s", call.pk, error)
    if outcome.whole_body is not None and not outcome.failure:
        result = results.of_text(outcome.whole_body.decode(errors="backslashreplace"))
    written = jsontext.dumps(result if outcome.whole_body else outcome.result)
    # SQLite writes a row twice: to its log, and then to the database.
    if len(written) < SMALL or storage.database_has_room(2 * len(written) + storage.KEPT_FREE):
        return {"result_json": written}
    return {} if outcome.failure else _not_stored(call, outcome, text)


def _not_stored(call: Call, outcome: Outcome, text: str) -> dict[str, Any]:
    said = (
        f"The server answered, but Studio could not store its {outcome.size:,} bytes. The call has "
        f"run, so check before repeating it. The answer began: {text[: results.PREVIEW_LENGTH]}"
    )
    return call.ending(Status.FAILED, "result_not_stored", excerpt(said, len(said)))


def _media_size(result: dict[str, Any]) -> int:
    return len(jsontext.dumps(list(filter(results.is_media, results.blocks(result)))))


def _put_aside(call: Call, result: dict[str, Any], text: str, body: bytes | None) -> dict[str, Any]:
    workspace, stem = f"runs/{call.run_id}/", f"{call.name}-{call.pk.hex}"
    if body is None:
        # Half a surrogate pair becomes a JSON escape, and reads back as it was.
        content = jsontext.readable(_prewritten(result)).encode(errors="backslashreplace")
        path, whole = f"_tool_output/mcp/{stem}.json", f"It has {len(text):,} characters"
    else:
        content, whole = body, f"It has {len(body):,} bytes"
        path = f"_tool_output/webhook/{stem}.{'txt' if _is_text(body) else 'bin'}"
    name = default_storage.save(workspace + path, ContentFile(content))
    path, text = name.removeprefix(workspace), text[: results.PREVIEW_LENGTH]

    note = (
        f"[This is only the start of the result. {whole}, and is kept as {path}. To read on or "
        f"search, call {READER} with that path. A program can download it, whole or by Range, "
        f"from {url(call)} with the same key.]"
    )
    media = list(filter(results.is_media, results.blocks(result)))
    if _media_size(result) > MOST_MEDIA:
        media, note = [], f"{note} [Its images and audio are only in that file.]"
    # Model APIs refuse an empty text.
    preview: dict[str, Any] = {
        "content": [{"type": "text", "text": said} for said in (text, note) if said] + media
    }
    if "structuredContent" in result:
        preview["structuredContent"] = {NOTICE: f"{text}\n\n{note}"}
    if "isError" in result:
        preview["isError"] = result["isError"] is True
    return {"file": name, "file_size": len(content), "result_json": jsontext.dumps(preview)}


def _prewritten(result: dict[str, Any]) -> dict[str, Any]:
    blocks = [
        block | {"text": jsontext.prewritten(block["text"])} if results.is_text(block) else block
        for block in results.blocks(result)
    ]
    return result | {"content": blocks} if blocks else result


def text_of(call: Call) -> str:
    """The text that the preview is the start of."""
    name = str(call.file.name)
    if not call.file_path.endswith(".json"):
        return _read(name).decode(errors="replace")
    with suppress(FileNotFoundError):
        if (kept := _read(name + AS_TEXT)).endswith(WHOLE):
            return kept.removesuffix(WHOLE).decode(errors="surrogatepass")
    text = results.whole_text(jsontext.loads(_read(name)))
    # So that each read need not parse the JSON again. Most results are never read at all.
    with suppress(OSError):  # The disk is full.
        content = ContentFile(text.encode(errors="surrogatepass") + WHOLE)
        if (copy := default_storage.save(name + AS_TEXT, content)) != name + AS_TEXT:
            default_storage.delete(copy)  # Another read got there first.
    return text


def _read(name: str) -> bytes:
    with default_storage.open(name) as file:
        return file.read()


def url(call: Call) -> str:
    return f"{settings.STUDIO_URL}/api/v1/calls/{call.pk}/file"


def _is_text(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True
