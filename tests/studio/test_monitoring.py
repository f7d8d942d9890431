import json
from datetime import timedelta

import httpx
import pytest
from aiohttp import web
from django.utils import timezone
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from prometheus_client.parser import text_string_to_metric_families

from connectors import health, tasks
from connectors.models import Discovery
from tests.support.mcp import Mcp
from tests.support.ports import eventually, free_port
from tests.support.processes import Process, apart, command
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.signin import browser_of
from tests.support.upstream import text, tool
from tests.support.world import Api

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
TRACEPARENT = f"00-{TRACE}-{PARENT}-01"


@pytest.mark.once
def test_a_call_shows_in_metrics_traces_and_logs_without_its_data(tmp_path, host, server):
    collector, hook, port, metrics = (
        host.add(Receiver),
        host.add(Receiver),
        free_port(),
        free_port(),
    )
    collector.answer = lambda _: web.Response()
    home = apart(tmp_path, STUDIO_LOG_FORMAT="json", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url)
    webhook = {"slug": "hook", "kind": "webhook", "url": hook.url, "ask": False}
    file = {
        "connectors": [{"slug": "crm", "name": "CRM", "url": server.url}, webhook],
        "agents": [{"slug": "desk", "connectors": ["crm", "hook"]}],
    }
    command("apply", "-", stdin=json.dumps(file), **home)
    api = Api(command("key", "desk", **home).stdout.strip(), f"http://127.0.0.1:{port}")

    with Process("start", "--port", port, "--metrics", metrics, **home).wait_for("is ready") as it:
        read = api.call("crm__read", {"a": "private"}, {"traceparent": TRACEPARENT}).json()
        Mcp(api).result("tools/call", {"name": "hook", "_meta": {"traceparent": TRACEPARENT}})
        server.on["tools/call"] = lambda *_: text("private", isError=True)
        api.call("crm__read", headers={"traceparent": "private"})
        api.call("private")
        api.call("crm__write")
        assert httpx.get(f"{api.url}/metrics").status_code == 404
        scraped = httpx.get(f"http://127.0.0.1:{metrics}/metrics").text

    samples = {
        (sample.name, *(value for _, value in sorted(sample.labels.items()))): sample.value
        for family in text_string_to_metric_families(scraped)
        for sample in family.samples
    }
    assert samples["studio_calls_total", "", "CRM", "succeeded"] == 1
    assert samples["studio_calls_total", "tool_error", "CRM", "failed"] == 1
    assert samples["studio_calls_total", "unknown_tool", "", "refused"] == 1
    assert samples["studio_server_seconds_count", "CRM"] == 2
    assert samples["studio_responses_total", "404"] == 1
    assert (
        samples["studio_open_calls", "waiting"] == samples["studio_connector_up", "CRM", "crm"] == 1
    )

    lines = [json.loads(line) for line in it.output.splitlines() if line.startswith("{")]
    [line] = [line for line in lines if line["call_id"] == read["id"]]
    assert (line["status"], line["tool"], line["trace_id"]) == ("succeeded", "crm__read", TRACE)

    exports = [ExportTraceServiceRequest.FromString(body) for _, body in collector.requests]
    spans = {
        span.name: span
        for export in exports
        for span in export.resource_spans[0].scope_spans[0].spans
        if span.trace_id.hex() == TRACE
    }
    passed_on = {
        "crm__read": server.calls[0]["_meta"]["traceparent"],
        "hook": hook.requests[0][0].headers["traceparent"],
    }
    for name, traceparent in passed_on.items():
        request, sending = spans[f"tools/call {name}"], spans[f"send {name}"]
        assert (request.parent_span_id.hex(), sending.parent_span_id) == (PARENT, request.span_id)
        assert traceparent == f"00-{TRACE}-{sending.span_id.hex()}-01"
    assert "private" not in f"{scraped} {it.output} {exports}"


def check_is_due(*worlds):
    """Returns when the first world's server has been looked at."""
    long_ago = timezone.now() - timedelta(days=400)
    rows = Discovery.objects.filter(connector__in=[world.connector for world in worlds])
    rows.update(checked_at=long_ago)
    tasks.plan_checks()
    eventually(rows.filter(connector=worlds[0].connector, checked_at__gt=long_ago).exists)


def test_scheduled_checks_find_failures_and_changed_tools(world, host, staff, settings):
    settings.STUDIO_CHECK_SECONDS = 365 * 24 * 3600
    webhook, browser = WebhookWorld(host.add(Receiver)), browser_of(staff)
    world.server.tools.append(tool("later"))
    check_is_due(world, webhook)
    assert health.of(world.connector).label == "Tools changed"
    assert world.name("later") not in world.api.tools()

    world.server.on["*"] = lambda *_: web.Response(status=401)
    check_is_due(world)
    assert health.of(world.connector).label == "Credentials rejected"
    assert "later" in browser.get(world.page).text

    del world.server.on["*"]
    world.change()
    assert not world.connector.discovery.has_news
    assert webhook.server.requests == []
