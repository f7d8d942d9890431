"""Prometheus metrics, on a port of their own so that no proxy publishes them by accident."""

from collections.abc import Iterator
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import Count
from django.dispatch import receiver
from prometheus_client import REGISTRY, Counter, Histogram, start_http_server
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from approvals.models import Approval
from connectors import health
from connectors.models import Connector
from studio.api import handler
from studio.calls import endings
from studio.calls.models import UNEXPLAINED, Call, Status

CALLS = Counter("studio_calls", "Calls that ended.", ["connector", "status", "code"])
SERVER_SECONDS = Histogram(
    "studio_server_seconds",
    "How long the server took over a call.",
    ["connector"],
    buckets=(0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 30),
)
RESPONSES = Counter("studio_responses", "Answers of the API and the MCP endpoint.", ["status"])


def serve(host: str, port: int, *, with_totals: bool) -> None:
    if with_totals:
        REGISTRY.register(Totals())
    start_http_server(port, host)


@receiver(endings.ended)
def _count_calls(calls: list[Call], **_: Any) -> None:
    for call in calls:
        CALLS.labels(call.connector_name, call.status, call.error_code).inc()
        if call.ms or call.status == Status.SUCCEEDED:  # Otherwise no worker timed it.
            SERVER_SECONDS.labels(call.connector_name).observe(call.ms / 1000)


@receiver(handler.answered)
def _count_response(status: int, **_: Any) -> None:
    RESPONSES.labels(status).inc()


class Totals(Collector):
    """Read from the rows, so they cover every process. Only the scheduler reports them."""

    def collect(self) -> Iterator[GaugeMetricFamily]:
        try:
            yield from (self._open_calls(), self._unexplained(), self._connectors())
        except DatabaseError:
            pass  # The process's own figures are still worth having.
        finally:
            connection.close()  # Each scrape has a new thread.

    def _open_calls(self) -> GaugeMetricFamily:
        under_way = Call.objects.filter(overdue_at__isnull=False).values_list("status")
        counts = dict(under_way.annotate(Count("pk")))
        counts[Status.WAITING] = Approval.objects.waiting().count()
        gauge = GaugeMetricFamily("studio_open_calls", "Calls not yet ended.", labels=["status"])
        for status in (Status.WAITING, Status.QUEUED, Status.RUNNING):
            gauge.add_metric([status], counts.get(status, 0))
        return gauge

    def _unexplained(self) -> GaugeMetricFamily:
        about = "Calls with an unknown outcome that nobody has looked into."
        return GaugeMetricFamily(
            "studio_unexplained_calls", about, Call.objects.filter(UNEXPLAINED).count()
        )

    def _connectors(self) -> GaugeMetricFamily:
        about = "1 unless the connector's set-up is at fault, or its last check or call failed."
        gauge = GaugeMetricFamily("studio_connector_up", about, labels=["connector", "slug"])
        for row, state in health.of_all(Connector.objects.with_health().filter(enabled=True)):
            gauge.add_metric([row.name, row.slug], not state.code)
        return gauge
