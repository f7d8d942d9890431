import asyncio
import hmac
import json
import re
import threading
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st
from standardwebhooks import Webhook

from connectors.webhooks import signing
from studio.config.document import Invalid
from tests.connectors.test_transport import ANY_JSON, ANY_TEXT, hang_up, never_answer, outcome
from tests.support.mcp import Mcp, text_of
from tests.support.processes import apart, command
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.world import apply, error_of


@pytest.fixture
def receiver(studio, host):
    return host.add(Receiver)


def verify(request, body, signed):
    secret, stamp = signing.secret(), request.headers["X-Agent-Studio-Timestamp"]
    expected = hmac.new(secret.encode(), f"{stamp}.".encode() + body, "sha256").hexdigest()
    assert (request.headers["X-Agent-Studio-Signature"], len(stamp)) == (expected, 13)
    Webhook(signing.for_libraries(secret)).verify(signed, dict(request.headers), json_parse=False)


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
def test_a_request_has_its_body_and_both_signatures(receiver, method):
    world = WebhookWorld(receiver, method=method)
    assert text_of(world.send().json()["result"]) == "Ticket 7"
    [(request, body)] = receiver.requests
    sent = json.loads(body)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", sent.pop("sentAt"))
    assert sent == {"tool": world.slug, "agent": "Help desk", "args": {"email": "a@example.com"}}
    assert (request.method, request.content_type) == (method, "application/json")
    verify(request, body, body)


def test_a_get_carries_each_argument_as_one_value_and_signs_the_query(receiver):
    receiver.url += "?team=blue"
    world = WebhookWorld(receiver, method="GET")
    awkward = "../x?team=red&y=#1 +%41\r\nHost: é"
    world.call("", {"email": awkward, "extra": {"a": [1, None]}})
    [(request, body)] = receiver.requests
    assert list(request.query.items()) == [
        ("team", "blue"),
        ("email", awkward),
        ("extra", '{"a":[1,null]}'),
    ]
    assert body == b""
    verify(request, body, request.rel_url.raw_query_string)
    assert error_of(world.call("", {"email": "", "team": "red"})) == (400, "invalid_arguments")
    assert outcome(world.send("x" * 100_000)) == ("failed", "invalid_arguments")
    with pytest.raises(Invalid, match="already sets team"):
        world.change(parameters=[{"name": "team"}])


def test_any_arguments_arrive_unchanged(receiver):
    world = WebhookWorld(receiver)

    @settings(max_examples=30)
    @given(ANY_TEXT, st.dictionaries(ANY_TEXT, ANY_JSON, max_size=3))
    def arrives(email, extra):
        world.call("", arguments := {"email": email, "extra": extra})
        assert json.dumps(json.loads(receiver.requests[-1][1])["args"]) == json.dumps(arguments)

    arrives()


def test_a_webhook_is_a_write_that_asks_unless_it_only_reads(receiver):
    slug = WebhookWorld(receiver).slug + "-get"
    world = WebhookWorld(receiver)
    apply(connectors=[{"slug": slug, "kind": "webhook", "url": receiver.url, "method": "get"}])
    world.deploy(connectors=[slug])
    assert world.api.tools()[slug]["asks"] is True

    reading = WebhookWorld(receiver, read_only=True)
    reading.change(read_only=False)
    call = reading.send().json()
    assert (call["status"], receiver.requests) == ("waiting", [])
    assert reading.allow(call)["status"] == "succeeded"
    reading.change(tools={reading.slug: {"enabled": False}})
    assert error_of(reading.send()) == (403, "tool_disabled")


@pytest.mark.parametrize(
    ("answer", "expected", "says"),
    [
        ({"status": 204}, ("succeeded", None), "HTTP 204"),
        (
            {
                "body": "Zürich".encode("latin-1"),
                "content_type": "text/plain",
                "charset": "latin-1",
            },
            ("succeeded", None),
            "Zürich",
        ),
        (
            {"status": 401, "text": '{"ok": true}'},
            ("failed", "credentials_rejected"),
            '{"ok": true}',
        ),
        (
            {"status": 422, "text": "No such queue"},
            ("failed", "tool_error"),
            "(HTTP 422). It said: No such queue",
        ),
        ({"status": 500}, ("failed", "server_error"), "HTTP 500"),
        ({"status": 504}, ("unknown", "outcome_unknown"), "may have run"),
        (
            {"status": 302, "text": "127.0.0.1", "headers": {"Location": "/"}},
            ("failed", "redirect"),
            "moved",
        ),
    ],
)
def test_answers(receiver, answer, expected, says):
    world = WebhookWorld(receiver)
    receiver.answer = lambda _: web.Response(**answer)
    assert outcome(world.send()) == expected
    result = Mcp(world.api).call(world.slug, {"email": ""})
    assert says in text_of(result)
    assert result.get("isError", False) == (expected[0] != "succeeded")
    assert len(receiver.requests) == 2


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
@pytest.mark.parametrize("fault", [lambda request: hang_up(request, None), never_answer])
def test_a_write_without_an_answer_is_not_sent_again(receiver, method, fault):
    world = WebhookWorld(receiver, method=method, timeout=1)
    world.send()  # HTTP clients like to retry on a connection that they have used before.
    receiver.answer = fault
    assert outcome(world.send()) == ("unknown", "outcome_unknown")
    assert len(receiver.requests) == 2


@pytest.mark.parametrize("body", ["é".encode() * 4001, bytes(range(256))])
def test_a_long_or_binary_answer_is_kept_whole(receiver, body):
    world = WebhookWorld(receiver)
    receiver.answer = lambda _: web.Response(body=body)
    call = world.send().json()
    assert text_of(call["result"]) in ("é" * 4000, "The answer is 256 bytes that are not text.")
    assert world.api.get(call["file"]["url"]).content == body


def test_an_echoed_secret_is_masked(receiver):
    signin = {
        "method": "headers",
        "credentials": [{"key": "token", "value": "Bearer canary-token"}],
    }
    world = WebhookWorld(receiver, signin=signin)
    receiver.answer = lambda request: web.Response(
        text=f"{request.headers['Authorization']} {signing.secret()} " * 300
    )
    call = world.send().json()
    assert world.api.get(call["file"]["url"]).text == "[secret] [secret] " * 300


@pytest.mark.parametrize("ask", [False, True])
def test_without_waiting_the_agent_is_told_and_the_trace_gets_the_outcome(receiver, ask):
    released = threading.Event()

    async def hold(_):
        await asyncio.to_thread(released.wait, 60)
        return web.Response(text="Late")

    world, receiver.answer = WebhookWorld(receiver, wait=False, ask=ask), hold
    call = world.send().json()
    if ask:
        assert (call["status"], call["result"]) == ("waiting", None)
        world.decider.decide(call, "allow")
    else:
        assert "queued" in text_of(call["result"])
    assert "queued" in text_of(Mcp(world.api).call("studio__wait_for_call", {"id": call["id"]}))
    released.set()
    assert world.api.ended(call)["status"] == "succeeded"
    assert world.api.get(f"runs/{call['run']}/trace").json()["results"][0]["result"] == "Late"


def test_a_new_signing_secret_signs_the_very_next_request(receiver):
    world = WebhookWorld(receiver)
    world.send()
    apply(organisation={"signing_secret": "sécret from a file"})
    world.send()
    assert signing.secret() == "sécret from a file"
    verify(*receiver.requests[1], receiver.requests[1][1])


def test_the_receiver_in_the_manual_accepts_our_requests_and_no_others(receiver, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/webhooks.md").read_text()
    monkeypatch.setenv("STUDIO_WEBHOOK_SECRET", signing.for_libraries(signing.secret()))
    example = {"__name__": "example"}
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], example)
    receiver.answer = example["escalate"]
    world = WebhookWorld(receiver)
    assert text_of(world.send().json()["result"]) == "Ticket opened for a@example.com"
    signing.rotate()
    assert outcome(world.send()) == ("failed", "credentials_rejected")


@pytest.mark.once
def test_a_webhook_survives_export_and_apply(tmp_path, receiver):
    file = """
    organisation: {signing_secret: "${WEBHOOK_SECRET}"}
    connectors:
      - {slug: t, kind: webhook, url: "URL", wait: false, parameters: [{name: n}]}
    """.replace("URL", receiver.url)
    home = apart(tmp_path, WEBHOOK_SECRET="the signing secret")
    assert command("apply", "-", stdin=file, **home).returncode == 0
    exported = command("export", **home).stdout
    assert "signing_secret: ${WEBHOOK_SECRET}" in exported and "wait: false" in exported
    assert command("apply", "-", stdin=exported, **home).stdout == "Nothing to change.\n"


def test_an_error_page_does_not_give_away_the_address(receiver):
    world = WebhookWorld(receiver)
    receiver.answer = lambda request: web.Response(
        status=404, text=f"Cannot POST {request.path} at {request.host}"
    )
    result = Mcp(world.api).call(world.slug, {"email": ""})
    assert text_of(result).endswith("Cannot POST [server] at [server]")
    assert result["_meta"]["connector-studio/call"]["code"] == "tool_error"
