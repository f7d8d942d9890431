"""A real HTTP server on loopback whose MCP servers a test can script."""

import asyncio
import inspect
import json
import secrets
import threading

from aiohttp import web

MODERN = "2026-07-28"
CACHING = {"ttlMs": 0, "cacheScope": "private"}


def tool(name, *, read_only=True, schema=None, **more):
    annotations = {"annotations": {"readOnlyHint": True}} if read_only else {}
    return {"name": name, "inputSchema": schema or {"type": "object"}, **annotations, **more}


def text(content, **more):
    return {"content": [{"type": "text", "text": content}], **more}


def reply(message, **body):
    return web.json_response({"jsonrpc": "2.0", "id": message["id"], **body})


class Server:
    """Has a tool `read` and a tool `write`, which answer with their arguments.

    `on[method]` replaces an answer: it gets the request and its message, and returns a result, a
    whole response, or None for the usual answer. `on["*"]` comes before all of them.
    """

    transport = "http"

    def __init__(self, url, *, legacy=False, streams=False):
        self.url, self.legacy, self.streams = url, legacy, streams
        self.tools = [tool("read", description="Reads."), tool("write", read_only=False)]
        self.on = {}
        self.requests = []  # (headers, message, raw body)
        self.sessions = set()
        self.without_session = {"status": 404}

    @property
    def calls(self):
        return [message["params"] for _, message, _ in self.received("tools/call")]

    def received(self, method):
        return [entry for entry in self.requests if entry[1].get("method") == method]

    def open_sessions(self):
        return len(self.sessions)

    def forget_sessions(self):
        self.sessions.clear()

    async def handle(self, request):
        body = await request.read()
        message = json.loads(body) if body else {}
        method, session = message.get("method"), request.headers.get("Mcp-Session-Id")
        if (
            self.legacy
            and method not in ("initialize", "server/discover")
            and session not in self.sessions
        ):
            return web.Response(**self.without_session)
        if request.method == "DELETE":
            self.sessions.discard(session)
            return web.Response()
        self.requests.append((request.headers, message, body))
        result = None
        for hook in filter(None, [self.on.get("*"), self.on.get(method)]):
            if result is None:
                result = hook(request, message)
                result = await result if inspect.isawaitable(result) else result
        if isinstance(result, web.StreamResponse):
            return result
        if "id" not in message:
            return web.Response(status=202)
        if self.legacy and method == "server/discover":
            return web.Response(status=400, text="Send initialize first")

        headers = {}
        if method == "initialize":
            self.sessions.add(headers.setdefault("Mcp-Session-Id", secrets.token_hex(8)))
        result = self._usual(method, message.get("params", {})) if result is None else result
        result = result if self.legacy else {"resultType": "complete", **result}
        answer = json.dumps({"jsonrpc": "2.0", "id": message["id"], "result": result})
        if self.streams:
            events = f"event: message\ndata: {answer}\n\n"
            return web.Response(text=events, content_type="text/event-stream", headers=headers)
        return web.Response(text=answer, content_type="application/json", headers=headers)

    def _usual(self, method, params):
        capabilities = {"capabilities": {"tools": {}}}
        if method == "server/discover":
            return {"supportedVersions": [MODERN], **capabilities, **CACHING}
        if method == "initialize":
            info = {"name": "mock", "version": "1"}
            return {"protocolVersion": "2025-06-18", "serverInfo": info, **capabilities}
        if method == "tools/list":
            return {"tools": self.tools, **CACHING}
        if method == "ping":
            return {}
        return text(f"{params['name']} ran", structuredContent=params.get("arguments"))


class Host:
    """Serves any number of handlers, each under a path of its own."""

    def __init__(self, port, tls=None):
        self.base = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        self.servers = {}
        self.loop = asyncio.new_event_loop()
        app = web.Application(client_max_size=2**26)
        app.router.add_route("*", "/{name}/{rest:.*}", self._route)

        async def start():
            await (runner := web.AppRunner(app, access_log=None)).setup()
            await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()

        # Never on this thread, where Playwright may be running a loop already.
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        asyncio.run_coroutine_threadsafe(start(), self.loop).result()

    def add(self, kind=Server, **options):
        name = secrets.token_hex(6)
        self.servers[name] = kind(f"{self.base}/{name}/mcp", **options)
        return self.servers[name]

    async def _route(self, request):
        # The name comes first, or after a well-known prefix.
        server = next(
            (self.servers[part] for part in request.path.split("/") if part in self.servers), None
        )
        return await server.handle(request) if server else web.Response(status=404)


class SseServer(Server):
    """The older transport: answers go on one long stream."""

    transport = "sse"

    def __init__(self, url):
        super().__init__(url)
        self.open_streams, self._connections = {}, {}

    def open_sessions(self):
        return sum(not self._connections[session].is_closing() for session in self.open_streams)

    def forget_sessions(self):
        self.open_streams.clear()

    async def handle(self, request):
        if request.method == "GET":
            if hook := self.on.get("GET"):
                return hook(request, {})
            stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await stream.prepare(request)
            self._connections[session := secrets.token_hex(4)] = request.transport
            events = self.open_streams[session] = asyncio.Queue()
            await stream.write(f"event: endpoint\ndata: messages?session={session}\n\n".encode())
            while (event := await events.get()) is not None:
                await stream.write(b"data: %s\n\n" % event)
            return stream
        if (events := self.open_streams.get(request.query["session"])) is None:
            return web.Response(status=404)
        # Like many servers, this one accepts a request only once it has dealt with it.
        answer = await super().handle(request)
        if answer.status != 200 or answer.prepared:
            return answer
        events.put_nowait(answer.body)
        return web.Response(status=202)
