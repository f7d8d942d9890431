import email
import email.policy
import json

import pytest
from aiohttp import web
from aiosmtpd.controller import Controller
from django.utils import timezone
from standardwebhooks import Webhook

from approvals.models import Channel
from connectors.webhooks import signing
from studio.calls.models import Callback
from tests.support import ports
from tests.support.ports import eventually
from tests.support.receiver import Receiver
from tests.support.signin import browser_of
from tests.support.world import new_group, new_person, unique


@pytest.fixture
def mailbox():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

        def of(self, person):
            return [mail for mail in self if mail["To"] == person.email]

    controller = Controller(received := Mailbox(), hostname="127.0.0.1", port=ports.SMTP)
    controller.start()
    yield received
    controller.stop()


def with_address(**fields):
    return new_person(email=f"{unique('a')}@example.com", **fields)


def add_channel(world, url, **fields):
    typed = {"name": unique("Channel"), "url": url, "requesters": world.agent.pk, "enabled": "on"}
    answer = browser_of(new_person(is_staff=True, is_superuser=True)).post(
        "/admin/approvals/channel/add/", typed | fields
    )
    assert answer.status_code == 302, answer.text
    return Channel.objects.get(name=typed["name"])


def verified(receiver):
    checker = Webhook(signing.for_libraries(signing.secret()))
    return [checker.verify(body, dict(request.headers)) for request, body in receiver.requests]


def test_mail_goes_to_those_who_decide_and_a_burst_is_one_message(world, mailbox):
    ana, member, quiet = with_address(), with_address(), with_address(wants_email=False)
    world.deploy(approvers=[ana.username, quiet.username, world.approver.username])
    world.rules({"when": "has(args.big)", "then": "ask", "group": new_group(member).name})
    first = world.waiting_call({"card": "private"})
    [mail] = eventually(lambda: mailbox.of(ana))
    assert mail["Subject"] == "A call is waiting for approval"
    assert first["approval"]["url"] in mail.get_content() and "private" not in mail.get_content()

    burst = [world.waiting_call({"n": n}) for n in range(21)]
    world.decider.decide(burst[0], "deny")
    world.waiting_call({"big": 1})
    eventually(lambda: len(mailbox.of(ana)) > 1 and mailbox.of(member))
    [_, mail] = mailbox.of(ana)
    assert mail["Subject"] == "20 calls are waiting for approval"
    assert "5 more in the inbox" in mail.get_content()
    assert mailbox.of(member)[0]["Subject"] == "A call is waiting for approval"
    assert mailbox.of(quiet) == []


def test_slack_and_a_signed_webhook_are_told_and_a_failure_is_tried_again(world, host):
    slack, hook = host.add(Receiver), host.add(Receiver)
    add_channel(world, slack.url, kind="slack", with_arguments="on")
    channel = add_channel(world, f"{hook.url}?token=canary-channel", kind="webhook")
    hook.answer = lambda _: web.Response(status=500)
    call = world.waiting_call({"text": "<!channel> private"})

    failing = Channel.objects.filter(pk=channel.pk, last_error__contains="HTTP 500")
    eventually(failing.exists)
    hook.answer = lambda _: web.Response()
    channel.notices.update(due_at=timezone.now())
    eventually(lambda: slack.requests and not failing.exists())
    assert len({request.headers["webhook-id"] for request, _ in hook.requests}) == 1
    [listed] = verified(hook)[-1]["approvals"]
    assert (listed["url"], "arguments" in listed) == (call["approval"]["url"], False)

    [(_, body)] = slack.requests
    blocks = [block["text"] for block in json.loads(body)["blocks"]]
    assert [b["type"] for b in blocks if "<!channel> private" in b["text"]] == ["plain_text"]
    assert any(call["approval"]["url"] in block["text"] for block in blocks)
    admin = browser_of(new_person(is_staff=True, is_superuser=True))
    for path in (f"/admin/approvals/channel/{channel.pk}/change/", "/admin/audit/entry/"):
        assert "canary" not in admin.get(path).text


def test_an_agent_gets_a_signed_callback_for_each_ending(world, host):
    receiver = host.add(Receiver)
    world.deploy(callback_url=receiver.url)
    read, denied = world.call("read", {"a": "private"}).json(), world.waiting_call()
    world.decider.decide(denied, "deny")
    refused = world.call("missing").json()
    eventually(lambda: len(receiver.requests) == 3)
    told = {event["id"]: event["status"] for event in verified(receiver)}
    assert told == {read["id"]: "succeeded", denied["id"]: "denied", refused["id"]: "refused"}
    assert "private" not in str(receiver.requests)


def test_a_callback_obeys_the_network_rules(world, staff):
    world.deploy(callback_url=f"http://127.0.0.1:{ports.free_port()}/")
    call = world.call("read").json()
    eventually(Callback.objects.filter(call=call["id"], error__contains="will not connect").exists)
    assert "The last callback failed" in browser_of(staff).get(world.agent.get_absolute_url()).text
