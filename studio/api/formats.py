"""JSON in and out, without changing a value on the way."""

from collections.abc import Iterable
from typing import IO, Any

from django.conf import settings
from rest_framework.negotiation import BaseContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer

from connectors.lib import jsontext
from studio.refusal import Refusal


def read_json(body: bytes) -> Any:
    try:
        value = jsontext.loads(body)
    except ValueError as error:
        raise Refusal("malformed_json", f"The body is not valid JSON: {error}.") from None
    limit = settings.STUDIO_MAX_REQUEST_DEPTH
    if body.count(b"{") + body.count(b"[") > limit and jsontext.depth(value) > limit:
        raise Refusal("request_too_deep", f"The body is nested more than {limit} deep, the limit.")
    return value


class ExactJSONParser(BaseParser):
    media_type = "application/json"

    def parse(
        self, stream: IO[bytes], media_type: str | None = None, parser_context: Any = None
    ) -> Any:
        return read_json(stream.read())


class ExactJSONRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: str | None = None, renderer_context: Any = None
    ) -> bytes:
        return b"" if data is None else jsontext.dumps(data).encode()  # A 204 has no body.


class AlwaysJSON(BaseContentNegotiation):
    """Whatever the headers say. `curl -d` calls its JSON a form."""

    def select_parser(self, request: Any, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(
        self, request: Any, renderers: Iterable[BaseRenderer], format_suffix: str | None = None
    ) -> tuple[BaseRenderer, str]:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
