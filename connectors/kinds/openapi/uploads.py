"""Sending files, alone or in a multipart form. Each ValueError is one that an agent can act on."""

import base64
from collections.abc import Iterator
from typing import Any

import httpx

from connectors.kinds.openapi import media
from connectors.lib import jsontext

SEPARATORS = {"form": ",", "spaceDelimited": " ", "pipeDelimited": "|"}
Part = tuple[str, tuple[str | None, bytes, str | None]]


def whole(file: Any, operation: dict[str, Any]) -> tuple[str, bytes]:
    """The content type and the body."""
    data = _content(file)
    return _type_of(file) or operation["body"], data


def multipart(fields: Any, operation: dict[str, Any]) -> tuple[str, bytes]:
    """The content type, with its boundary, and the body."""
    if not isinstance(fields, dict) or not (parts := list(_parts(fields, operation))):
        raise ValueError("The body is sent as a form, and must be an object with a value in it.")
    request = httpx.Request("POST", "/", files=parts)
    return request.headers["Content-Type"], request.read()


def _parts(fields: dict[str, Any], operation: dict[str, Any]) -> Iterator[Part]:
    for name, given in fields.items():
        style, explode = operation.get("encoding", {}).get(name) or ("form", True)
        kind = operation["part_types"].get(name)
        takes_files = name in operation["files"] or name not in operation.get(
            "named_fields", [name]
        )
        values = given if isinstance(given, list) and (takes_files or style != "json") else [given]
        values = [value for value in values if value is not None]
        if len(values) > 1 and not (explode or takes_files) and style in SEPARATORS:
            values = [SEPARATORS[style].join(map(jsontext.as_text, values))]
        for value in values:
            if takes_files and isinstance(value, dict):
                data = _content(value)
                yield name, (value.get("filename") or name, data, _type_of(value) or kind)
            elif style == "json" or isinstance(value, dict | list):
                json_kind = kind if style == "json" and kind else "application/json"
                yield name, (None, jsontext.dumps(value).encode(), json_kind)
            else:
                yield name, (None, jsontext.as_text(value).encode(), None if takes_files else kind)


def _content(file: Any) -> bytes:
    if not isinstance(file, dict) or ("text" in file) == ("base64" in file):
        raise ValueError("A file needs either text or base64.")
    if "text" in file:
        return file["text"].encode()
    try:
        return base64.b64decode("".join(file["base64"].split()), validate=True)
    except ValueError:
        raise ValueError("A file's base64 is not valid.") from None


def _type_of(file: dict[str, Any]) -> str | None:
    if (kind := file.get("content_type")) and not media.is_exact(kind):
        raise ValueError("A file's content_type must be one media type, such as image/png.")
    return kind
