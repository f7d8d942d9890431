import json

import pytest
from django.core.exceptions import ValidationError

from connectors import actions
from connectors.importing import files
from tests.support.ports import EXEMPT
from tests.support.processes import apart, command
from tests.support.world import unique


def imported(**server):
    done = files.install(json.dumps({"mcpServers": {unique("Our CRM"): server}}).encode(), by=None)
    if done.skipped:
        return done.skipped[0]
    version = done.connectors[0].latest
    return version.url, version.transport, version.signin, actions.stored_secrets(version)


HOST = f"127.0.0.1:{EXEMPT['closed']}"  # Workers will look for the tools.
URL, SSE = f"http://{HOST}/mcp", f"http://{HOST}/sse"


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        ({"url": URL}, (URL, "http", "none", {})),
        ({"url": SSE}, (SSE, "sse", "none", {})),
        ({"type": "streamable-http", "serverUrl": f" {URL} "}, (URL, "http", "none", {})),
        (
            {"url": URL, "headers": {"X-Key": "k", "Accept": "*/*"}},
            (URL, "http", "headers", {"X-Key": "k"}),
        ),
        (
            {"url": URL, "headers": {"Authorization": "Bearer ${input:token}"}},
            (URL, "http", "headers", {}),
        ),
        ({"url": URL, "headers": {"X-Key": "${env:HOME}"}}, (URL, "http", "headers", {})),
        ({"url": f"{URL}?tavilyApiKey=k"}, (URL, "http", "query", {"tavilyApiKey": "k"})),
        (
            {"url": f"http://u:p@{HOST}/mcp"},
            (URL, "http", "headers", {"Authorization": "Basic dTpw"}),
        ),
        ({"url": f"${{BASE:-http://{HOST}}}/mcp"}, (URL, "http", "none", {})),
        (
            {"url": URL, "auth": {"CLIENT_ID": "i", "CLIENT_SECRET": "s"}},
            (URL, "http", "oauth", {"client_id": "i", "client_secret": "s"}),
        ),
        ({"url": URL, "oauth": {}}, (URL, "http", "oauth", {})),
        ({"url": f"{URL}?id=4f9Xk2Lm8Qp1Zr7T", "headers": {"A": "b"}}, "Keep one"),
        ({"url": URL, "oauth": {}, "headers": {"A": "b"}}, "Keep one"),
        ({"command": "npx", "args": ["server"]}, "local (stdio)"),
        ({"command": "npx", "args": ["mcp-remote", URL]}, "bridges to a remote"),
        ({"url": "${input:url}"}, "placeholder"),
        ({"type": "ws", "url": "wss://a.test"}, "http and sse"),
        ({"url": f"{URL}?key=k", "headers": {"A": "b"}}, "Keep one"),
    ],
)
def test_each_way_of_writing_a_server(server, expected):
    result = imported(**server)
    assert expected in result if isinstance(expected, str) else result == expected


@pytest.mark.parametrize(
    "shape",
    [
        '// Ours\n{"servers": {%s,}, /* asked for */ "inputs": [],}',
        '{"editor.fontSize": 12, "mcp": {"servers": {%s}}}',
        '{"projects": {"/home/a": {"mcpServers": {%s}}}}',
        '"mcpServers": {%s}',
        "{%s}",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_each_way_of_keeping_the_file_and_importing_it_twice(shape, encoding):
    name = unique("crm")
    content = (shape % f'"{name}": {{"url": "{URL}"}}').replace("\n", "\r\n").encode(encoding)
    assert [connector.slug for connector in files.install(content, by=None).connectors] == [name]
    assert files.install(content, by=None).skipped == [f"{name}: It is already here, as {name}."]


def test_two_accounts_on_one_server_are_two_connectors():
    name = unique("github")
    names = (f"{name}-work", f"{name} staging", name)
    servers = {each: {"url": URL, "headers": {"A": each}} for each in names}
    assert len(files.install(json.dumps({"servers": servers}).encode(), by=None).connectors) == 3


def test_a_broken_file_names_the_line_and_quotes_nothing():
    with pytest.raises(ValidationError, match="Line 3") as error:
        files.install(b'{\n// x\n"servers": {"a": {"url": "canary" "b": 1}}}', by=None)
    assert "canary" not in str(error.value)


@pytest.mark.once
def test_the_command_finds_the_tools_and_prints_no_secret(tmp_path, server):
    servers = {
        "CRM": {"url": server.url, "headers": {"X-Key": "canary"}},
        "files": {"command": "x", "env": {"A": "canary"}},
    }
    done = command("import", "-", stdin=json.dumps({"mcpServers": servers}), **apart(tmp_path))
    assert done.stdout.splitlines() == [
        "connector crm: imported. 2 of its 2 tools are on. Review them.",
        "Skipped files: It is a local (stdio) program, and Studio runs none.",
    ]
    assert server.received("tools/list")[0][0]["X-Key"] == "canary"
    assert b"canary" not in b"".join(file.read_bytes() for file in tmp_path.glob("studio.sqlite3*"))
