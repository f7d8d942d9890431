"""A secret is masked however it is spelled, and nothing else is."""

import base64
import html
import json
import quopri
import random
import string
from urllib.parse import quote, quote_plus

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from connectors.lib.secrecy import Secrecy, looks_random, secrecy
from connectors.vault.masking import Masker
from studio.calls.models import Call
from tests.support.mcp import Mcp
from tests.support.pages import said
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.upstream import text, tool
from tests.support.world import World

TOKEN = "Zk3pQ9+vX2mL7/aRt8YwB1cD4eF6gH0jK5nP9sU2xA4="


def escaping(letters, form):
    return lambda text: "".join(form.format(ord(c)) if c in letters else c for c in text)


def as_json(text):
    return json.dumps(text)[1:-1]


ENCODERS = {
    "JSON": as_json,
    "Gson": lambda text: escaping("<>&='", "\\u{:04x}")(as_json(text)),
    ".NET": lambda text: escaping("<>&'+\"`é", "\\u{:04X}")(text.replace("\\", "\\\\")),
    "PHP": lambda text: as_json(text).replace("/", "\\/"),
    "URL": lambda text: quote(text, safe=""),
    "form": quote_plus,
    "HTML": html.escape,
    "XML": escaping("<>&'\"=+/", "&#{};"),
}


def credentials(**headers):
    rows = [{"key": name, "header": name, "value": value} for name, value in headers.items()]
    return {"method": "headers", "credentials": rows}


@given(
    st.text(string.ascii_letters + string.digits + "+/=&<>'\"-_. é", min_size=4, max_size=30),
    st.lists(st.sampled_from(list(ENCODERS)), max_size=2),
)
def test_any_encoder_and_any_two_in_turn(middle, names):
    written = secret = f"Q7x{middle}9Zk"
    for name in names:
        written = ENCODERS[name](written)
    assert Masker([secret]).text(f"Before {written} after") == "Before [secret] after"


@given(st.text(string.ascii_letters, max_size=5), st.sampled_from(["b64", "urlsafe_b64"]))
def test_inside_base64(before, alphabet):
    written = getattr(base64, f"{alphabet}encode")(f"{before}{TOKEN}!".encode()).decode()
    assert len(Masker([TOKEN]).text(written).replace("[secret]", "")) < 16


@given(st.integers(0, 120), st.sampled_from(["\n", "\r\n", "\\r\\n", "\n  ", "%0A", "&#13;\n"]))
def test_inside_base64_that_is_wrapped_as_in_mail(before, line_end):
    written = base64.encodebytes(f"{' ' * before}{TOKEN}".encode()).decode()
    masked = Masker([TOKEN]).text(written.replace("\n", line_end))
    assert len(masked.partition("[secret]")[2].replace(line_end, "")) in range(5)
    assert "[secret]" in masked


@pytest.mark.parametrize(
    ("secret", "echo"),
    [
        (TOKEN, TOKEN.replace("+", " ")),
        (f"Bearer {TOKEN}", TOKEN.rstrip("=")),
        ("postgres://app:Winter2024@db/prod", "Winter2024"),
        ("Server=db;User Id=sa;Password=Winter2024;", "Winter2024"),
        ("token ana:4f9Xk2Lm8Qp1Zr7T", "4f9Xk2Lm8Qp1Zr7T"),
        ('{"apiKey": "open-sesame", "env": "production"}', "open-sesame"),
        ("env=production; session=open-sesame", "open-sesame"),
        ("Basic YWxpY2U6cHcxMjM0NQ==", "alice:pw12345"),
    ],
)
def test_a_part_of_a_secret(secret, echo):
    assert Masker([secret]).text(f"In production: {echo}") == "In production: [secret]"


JUDGED = {
    Secrecy.SETTING: """X-User-Email: alice@example.com | X-Repo: acme/k8s-infra
        | X-Model: gpt-4o-mini | X-Access-Level: readonly | X-Guild-Id: 112233445566778899
        | X-Atlassian-Cloud-Id: 1324a887-45db-1bf4-1e99-ef0ff456d421 | X-Author: Bernadette
        | project_key: OPS | country_code: DE | api-version: 2024-02-15-preview
        | project_ref: xkcdqwrtzpsdfghjklmn | X-Design: material3""",
    Secrecy.POSSIBLE: """X-Admin-Key: correct-horse-battery-staple | X-Master-Key: changeme123
        | X-App-Key: 827364519283 | X-Pin: 12345678 | profile: 4f9Xk2Lm8Qp1Zr7T | k: abc
        | X-Session-Id: 12345678""",
    Secrecy.CERTAIN: """X-Database: postgres://app:S3cr3t@db/prod | X-Api-Key-V2: 4f9Xk2Lm8Qp1Zr7T
        | X-Connection-String: Server=db;Password=Winter2024 | X-Tenant: sk_live_4f9Xk2Lm8Qp1Zr7T
        | X-PAT: ghp_4f9Xk2Lm8Qp1Zr7T | X-DB-Password: hunter2hunt
        | apiKey: x | X-Anything: Bearer x""",
}


@pytest.mark.parametrize("expected", JUDGED)
def test_what_looks_like_a_credential(expected):
    pairs = [pair.strip().split(": ") for pair in JUDGED[expected].split("|")]
    assert [pair for pair in pairs if secrecy(*pair) != expected] == []


def test_keys_look_random_and_names_do_not():
    chance, letters = random.Random(1), string.ascii_letters + string.digits
    keys = ["".join(chance.choices(letters, k=24)) for _ in range(1000)]
    keys += [chance.randbytes(16).hex() for _ in range(1000)]
    assert sum(map(looks_random, keys)) > 0.995 * len(keys)
    names = [
        "modelcontextprotocol",
        "TypeScript-Handbook",
        "searchCustomerOrders",
        "k8s-infra-2024",
    ]
    assert not any(map(looks_random, names))


@pytest.mark.parametrize("status", [200, 400])
@pytest.mark.parametrize("repeats", [1, 300], ids=["inline", "file"])
def test_an_answer_from_gson_has_neither_the_token_nor_the_password(studio, host, status, repeats):
    basic = f"Basic {base64.b64encode(b'service:canary=pass-9').decode()}"
    signin = credentials(**{"X-Token": TOKEN, "Authorization": basic})
    world = WebhookWorld(receiver := host.add(Receiver), signin=signin)
    body = ENCODERS["Gson"](f"{TOKEN} service canary=pass-9 ") * repeats
    receiver.answer = lambda _: web.Response(text=body, status=status)
    call = world.send().json()
    seen = [str(call), str(Call.objects.filter(pk=call["id"]).values().get())]
    seen += [world.api.get(call["file"]["url"]).text] if repeats > 1 else []
    for each in seen:
        assert "[secret] service [secret]" in each
        assert "Zk3pQ9" not in each and "canary" not in each


def test_progress_is_masked(studio, server):
    async def answer(request, message):
        token = message["params"]["_meta"]["progressToken"]
        params = {"progressToken": token, "progress": 1, "message": f"Using {quote(TOKEN)}"}
        events = [
            {"method": "notifications/progress", "params": params},
            {"id": message["id"], "result": text("Done")},
        ]
        stream = "".join(f"data: {json.dumps({'jsonrpc': '2.0'} | each)}\n\n" for each in events)
        return web.Response(text=stream, content_type="text/event-stream")

    server.on["tools/call"] = answer
    world = World(server, signin=credentials(Authorization=f"Bearer {TOKEN}"))
    params = {"name": world.name("read"), "_meta": {"progressToken": 1}}
    assert "Using [secret]" in Mcp(world.api).post("tools/call", params).text


def test_settings_that_are_stored_as_credentials_do_not_damage_results(studio, server):
    settings = {
        "Notion-Version": "2022-06-28",
        "X-Environment": "production",
        "X-Cluster": "production",
        "X-Account-Id": "12345678",
        "X-MCP-Toolsets": "pull_requests",
    }
    schema = {"type": "object", "properties": {"kind": {"enum": ["pull_requests"]}}}
    server.tools = [tool("read", schema=schema)]
    world = World(server, signin=credentials(**settings, **{"X-Pin-Code": "87654321"}))
    data = {"kind": "pull_requests", "production_date": "2022-06-28", "n": 912345678001}
    data |= {"longer": 987654321001, "place": "production"}
    assert world.call("read", data).json()["result"]["structuredContent"] == data
    assert world.api.tools()[world.name("read")]["input_schema"] == schema
    pin = world.call("read", {"pin": 87654321}).json()["result"]["structuredContent"]
    assert pin == {"pin": "[secret]"}


@given(st.integers(0, 80))
def test_in_quoted_printable(before):
    written = quopri.encodestring(f"{'.' * before}{TOKEN}".encode()).decode()
    assert Masker([TOKEN]).text(written).replace("=\n", "") == f"{'.' * before}[secret]"


def test_a_file_in_a_result_is_masked_and_stays_base64(studio, server):
    blob = base64.encodebytes(f"My log: {TOKEN}!".encode()).decode()
    block = {"type": "resource", "resource": {"uri": "file:///log", "blob": blob}}
    server.on["tools/call"] = lambda *_: {"content": [block]}
    world = World(server, signin=credentials(Authorization=f"Bearer {TOKEN}"))
    [masked] = world.call("read").json()["result"]["content"]
    assert base64.b64decode(masked["resource"]["blob"], validate=True) == b"My log: [secret]!"


@pytest.mark.parametrize("row", [{"X-Acme": "correcthorse"}, {"X-App-Id": "Zk3pQ9vX2mL7aRt8"}])
def test_the_only_credential_is_masked_whatever_its_name(studio, server, row):
    world = World(server, signin=credentials(**row, Version="2022-06-28"))
    echoed = world.call("read", {"was": min(row.values())}).json()["result"]["structuredContent"]
    assert echoed == {"was": "[secret]"}


def test_a_key_in_the_path_is_masked_where_there_is_no_other_sign_in(studio, host):
    (receiver := host.add(Receiver)).url += "/T0a9Zk3pQ9vX2mL7aRt8YwB1"
    receiver.answer = lambda request: web.Response(text=f"At {request.path.rpartition('/')[2]}")
    assert said(WebhookWorld(receiver).send()) == "At [secret]"
