"""OpenTelemetry spans for a call. Without an OTLP endpoint, the SDK is never imported.

The provider is not made the global one, because other libraries' spans quote addresses and what
servers said.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

from django.conf import settings
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from studio.calls.models import Call

_format = TraceContextTextMapPropagator()
_untraced = nullcontext()


def of_request(call: Call, parent: Any) -> AbstractContextManager[None]:
    """Continues the caller's `traceparent`. The row keeps this span's, for the worker."""
    if not settings.STUDIO_TRACES:
        return _untraced
    return _span(f"tools/call {_known_name(call)}".strip(), trace.SpanKind.SERVER, call, parent)


def of_sending(call: Call) -> AbstractContextManager[None]:
    if not settings.STUDIO_TRACES:
        return _untraced
    return _span(f"send {call.name}", trace.SpanKind.CLIENT, call, call.traceparent)


def note(status: str, code: str) -> None:
    """What came of the call. Never the message, which can quote arguments or results."""
    if settings.STUDIO_TRACES:
        span = trace.get_current_span()
        span.set_attribute("studio.call.status", str(status))
        if code:
            span.set_attribute("error.type", code)
            span.set_status(trace.StatusCode.ERROR)


@contextmanager
def _span(name: str, kind: trace.SpanKind, call: Call, parent: Any) -> Iterator[None]:
    context = _format.extract({"traceparent": parent} if isinstance(parent, str) else {})
    attributes = {"studio.call.id": str(call.pk), "gen_ai.tool.name": _known_name(call)}
    with tracer().start_as_current_span(
        name, context, kind, attributes, record_exception=False, set_status_on_exception=False
    ):
        carrier: dict[str, str] = {}
        _format.inject(carrier)
        call.traceparent = carrier.get("traceparent", "")
        yield


def _known_name(call: Call) -> str:
    """An agent can ask for a tool by any text, which is not for a monitoring system."""
    return call.name if call.connector_name else ""


@cache
def tracer() -> trace.Tracer:
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.name": settings.STUDIO_SERVICE_NAME})
    provider = TracerProvider(resource=resource)  # It sends what is left when the process exits.
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider.get_tracer("connector-studio")
