"""A bare MCP client, for seeing exactly what `/mcp` sends."""

import itertools
import json
import socket
from contextlib import contextmanager

MODERN = "2026-07-28"
TASKS = {"extensions": {"io.modelcontextprotocol/tasks": {}}}


class Mcp:
    def __init__(self, api, *, modern=True, capabilities=None, name="Tests"):
        self.http, self.url, self.modern = api.http, f"{api.url}/mcp", modern
        self.capabilities, self.ids = capabilities or {}, itertools.count(1)
        self.headers = {"Accept": "application/json, text/event-stream"}
        if not modern:
            info = {"name": name, "version": "1"}
            hello = self.post(
                "initialize", {"protocolVersion": "2025-06-18", "clientInfo": info}
            ).raise_for_status()
            self.headers["Mcp-Session-Id"] = hello.headers["Mcp-Session-Id"]
        self.headers["MCP-Protocol-Version"] = MODERN if modern else "2025-06-18"

    def post(self, method, params=None, headers=None, **options):
        return self.http.send(self._request(method, params, headers, **options))

    def close(self):
        return self.http.delete(self.url, headers=self.headers)

    @contextmanager
    def abandoned(self, name, arguments):
        """Makes a call, and hangs up at the end of the block without having read the answer."""
        request = self._request("tools/call", {"name": name, "arguments": arguments})
        headers = b"".join(b"%s: %s\r\n" % header for header in request.headers.raw)
        with socket.create_connection((request.url.host, request.url.port)) as connection:
            connection.sendall(b"POST /mcp HTTP/1.1\r\n%s\r\n%s" % (headers, request.content))
            yield

    def _request(self, method, params=None, headers=None, **options):
        params, headers = dict(params or {}), self.headers | (headers or {})
        if self.modern:
            params["_meta"] = params.get("_meta", {}) | {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": self.capabilities,
            }
            headers |= {
                "Mcp-Method": method,
                "Mcp-Name": params.get("name") or params.get("taskId", ""),
            }
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        if not method.startswith("notifications/"):
            message["id"] = next(self.ids)
        return self.http.build_request(
            "POST", self.url, content=json.dumps(message), headers=headers, **options
        )

    def result(self, method, params=None, **options):
        answer = self.post(method, params, **options).json()
        assert "result" in answer, answer
        return answer["result"]

    def call(self, name, arguments=None, **options):
        return self.result("tools/call", {"name": name, "arguments": arguments or {}}, **options)


def text_of(result):
    return result["content"][0]["text"]


def about(result):
    return result["_meta"]["connector-studio/call"]


def is_joined(result):
    return result.get("_meta", {}).get("connector-studio/call", {}).get("joined", False)
