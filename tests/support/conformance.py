"""What the official conformance suite needs in front of Studio and behind it."""

import asyncio
import base64
import json
import threading

import aiohttp
from aiohttp import web

from tests.support.upstream import Server, reply, text, tool

BYTES = base64.b64encode(b"some bytes").decode()
IMAGE = {"type": "image", "data": BYTES, "mimeType": "image/png"}
RESOURCE = {
    "type": "resource",
    "resource": {"uri": "test://r", "mimeType": "text/plain", "text": "Text"},
}
RESULTS = {
    "test_simple_text": text("Text"),
    "test_image_content": {"content": [IMAGE]},
    "test_audio_content": {"content": [{"type": "audio", "data": BYTES, "mimeType": "audio/wav"}]},
    "test_embedded_resource": {"content": [RESOURCE]},
    "test_multiple_content_types": {"content": [*text("Text")["content"], IMAGE, RESOURCE]},
    "test_error_handling": text("It failed", isError=True),
    "test_tool_with_progress": text("Done"),
    "json_schema_2020_12_tool": text("Done"),
    "routed": text("Done"),
    "greet": None,
    "slow_compute": text("Done"),
    "failing_job": text("It failed", isError=True),
    "test_streaming_elicitation": text("Done"),
    "test_logging_tool": text("Done"),
}
SCHEMAS = {
    "routed": {
        "type": "object",
        "properties": {"region": {"type": "string", "x-mcp-header": "Region"}},
    },
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {"address": {"$anchor": "addressDef", "type": "object"}},
        "properties": {"address": {"$ref": "#/$defs/address"}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}


class Fixtures(Server):
    """The tools that the suite expects. The two writes ask, so their calls become tasks."""

    def __init__(self, url):
        super().__init__(url)
        self.tools = [
            tool(
                name,
                read_only=name not in ("slow_compute", "failing_job"),
                schema=SCHEMAS.get(name),
                description=name,
            )
            for name in RESULTS
        ]
        self.on["tools/call"] = self.call

    async def call(self, request, message):
        result = RESULTS[message["params"]["name"]]
        if message["params"]["name"] == "greet":
            result = text(f"Hello, {message['params']['arguments'].get('name')}!")
        if (token := message["params"]["_meta"].get("progressToken")) is None:
            return result
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await stream.prepare(request)
        for progress in (0, 50, 100):
            params = {"progressToken": token, "progress": progress, "total": 100}
            notice = {"jsonrpc": "2.0", "method": "notifications/progress", "params": params}
            await stream.write(f"data: {json.dumps(notice)}\n\n".encode())
            await asyncio.sleep(0.05)
        await stream.write(b"data: %s\n\n" % reply(message, result=result).body)
        return stream


class Doorway:
    """The suite sends no key and knows tools by their bare names. This adds the key and the
    connector's prefix. It also plays the person who allows a task's call, after a while."""

    def __init__(self, url, world):
        self.url, self.world = url, world

    async def handle(self, request):
        body, prefix = await request.read(), self.world.name("")
        headers = request.headers.copy()
        for name in RESULTS:
            body = body.replace(f'"name":"{name}"'.encode(), f'"name":"{prefix}{name}"'.encode())
        if headers.get("Mcp-Name", "").strip() in RESULTS:
            headers["Mcp-Name"] = prefix + headers["Mcp-Name"].strip()
        headers["Authorization"] = f"Bearer {self.world.api.secret}"
        headers.popall("Content-Length", None)
        headers.popall("Transfer-Encoding", None)
        url = f"{self.world.api.url}/mcp"
        async with aiohttp.request(request.method, url, data=body, headers=headers) as answer:
            kept = {
                k: v
                for k, v in answer.headers.items()
                if k.lower() in ("content-type", "mcp-session-id")
            }
            content = (await answer.read()).replace(prefix.encode(), b"")
        if b'"resultType":"task"' in content:
            seconds = json.loads(body)["params"].get("arguments", {}).get("seconds", 0)
            threading.Timer(
                min(seconds, 2), self.allow, [json.loads(content)["result"]["taskId"]]
            ).start()
        return web.Response(status=answer.status, headers=kept, body=content)

    def allow(self, task_id):
        self.world.decider.decide(self.world.api.get(f"calls/{task_id}").json(), "allow")
