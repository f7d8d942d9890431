"""Sending files, alone or in a multipart form."""

import base64
from collections.abc import Iterator
from typing import Any

import httpx2

from connectors import jsontext

MULTIPART = "multipart/form-data"
Part = tuple[str, tuple[str | None, bytes, str | None]]


def content(file: Any) -> bytes:
    """Raises a ValueError that an agent can act on."""
    if not isinstance(file, dict) or ("text" in file) == ("base64" in file):
        raise ValueError("A file needs either text or base64.")
    if "text" in file:
        return file["text"].encode()
    try:
        return base64.b64decode("".join(file["base64"].split()), validate=True)
    except ValueError:
        raise ValueError("A file's base64 is not valid.") from None


def multipart(fields: Any, operation: dict[str, Any]) -> tuple[str, bytes]:
    """The content type, with its boundary, and the body."""
    if not isinstance(fields, dict) or not (parts := list(_parts(fields, operation))):
        raise ValueError("The body is sent as a form, and must be an object with a value in it.")
    request = httpx2.Request("POST", "/", files=parts)
    return request.headers["Content-Type"], request.read()


def _parts(fields: dict[str, Any], operation: dict[str, Any]) -> Iterator[Part]:
    for name, given in fields.items():
        is_json = operation.get("encoding", {}).get(name) == ["json", False]
        is_upload = name in operation["files"]
        for value in given if isinstance(given, list) and (is_upload or not is_json) else [given]:
            if value is None:
                continue
            if is_upload:
                data = content(value)
                yield name, (value.get("filename") or name, data, value.get("content_type"))
            elif is_json or isinstance(value, dict | list):
                yield name, (None, jsontext.dumps(value).encode(), "application/json")
            else:
                written = value if isinstance(value, str) else jsontext.dumps(value)
                yield name, (None, written.encode(), None)
