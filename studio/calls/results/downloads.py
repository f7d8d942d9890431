"""Sending a call's file, whole or by range."""

import asyncio
import re
from collections.abc import AsyncIterator
from pathlib import PurePosixPath
from uuid import UUID

from django.contrib.auth.decorators import login_required
from django.core.files.storage import default_storage
from django.http import Http404, HttpRequest, HttpResponse, StreamingHttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils.http import content_disposition_header
from django.views.decorators.http import require_safe

from connectors.lib.people import person_of
from studio.calls.models import Call

CHUNK_BYTES = 2**20
KINDS = {".json": "application/json", ".txt": "text/plain; charset=utf-8"}


@require_safe
@login_required
def for_person(request: HttpRequest, call_id: UUID) -> HttpResponseBase:
    return respond(
        request, get_object_or_404(Call.objects.open_to(person_of(request)).files(), pk=call_id)
    )


def respond(request: HttpRequest, call: Call) -> HttpResponseBase:
    if not default_storage.exists(name := str(call.file.name)):
        raise Http404
    size, path = call.file_size, PurePosixPath(name)
    wanted = _range(request.headers.get("Range", ""), size)
    if wanted is not None and not wanted:
        return HttpResponse(status=416, headers={"Content-Range": f"bytes */{size}"})
    part = wanted or range(size)
    response = StreamingHttpResponse(
        _chunks(name, part),
        KINDS.get(path.suffix, "application/octet-stream"),
        headers={
            "Accept-Ranges": "bytes",
            "Content-Length": len(part),
            "Content-Disposition": content_disposition_header(True, path.name),
        },
    )
    if wanted:
        response.status_code = 206
        response["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
    return response


def _range(header: str, size: int) -> range | None:
    """None for no range, several, or one that makes no sense: HTTP then allows the whole file."""
    match = re.fullmatch(r"bytes=(\d{0,20})-(\d{0,20})", header.strip())
    first, last = match.groups() if match else ("", "")
    if not first:
        return range(max(0, size - int(last)), size) if last else None
    if last and int(last) < int(first):
        return None
    return range(min(int(first), size), min(int(last) + 1, size) if last else size)


async def _chunks(name: str, part: range) -> AsyncIterator[bytes]:
    with await asyncio.to_thread(default_storage.open, name) as file:
        await asyncio.to_thread(file.seek, part.start)  # On S3, this is what fetches it.
        for start in part[::CHUNK_BYTES]:
            yield await asyncio.to_thread(file.read, min(CHUNK_BYTES, part.stop - start))
