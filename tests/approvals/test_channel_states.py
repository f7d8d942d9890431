"""A channel is called failing for as long as the last message that it tried to send failed."""

from aiohttp import web
from django.utils import timezone

from approvals.models import Channel
from tests.approvals.test_notifications import add_channel
from tests.support.inbox import words
from tests.support.ports import eventually
from tests.support.receiver import Receiver
from tests.support.signin import browser_of
from tests.support.world import new_person

LIST = "/admin/approvals/channel/"


def test_a_retry_with_nothing_to_say_leaves_a_channel_failing(world, host):
    slack, admin = host.add(Receiver), browser_of(new_person(is_staff=True, is_superuser=True))
    slack.answer = lambda _: web.Response(status=404)
    channel, call = add_channel(world, slack.url, kind="slack"), world.waiting_call()
    eventually(Channel.objects.filter(pk=channel.pk).exclude(last_error="").exists)
    world.decider.decide(call, "deny")
    channel.notices.update(due_at=timezone.now())
    eventually(channel.notices.filter(due_at=None).exists)
    assert f"{channel} Slack incoming webhook Failing" in words(admin.get(LIST))

    typed = {"name": channel.name, "requesters": world.agent.pk, "enabled": "on"}
    page = admin.post(f"{LIST}{channel.pk}/change/", typed, follow=True)
    assert f"{channel} Slack incoming webhook Failing" in words(page)
    typed["url"] = host.add(Receiver).url
    page = admin.post(f"{LIST}{channel.pk}/change/", typed, follow=True)
    assert f"{channel} Slack incoming webhook On" in words(page)


def test_a_test_mail_needs_an_address_and_says_nothing_of_the_channel_without_one(world):
    channel = add_channel(world, "", kind="email")
    admin = browser_of(new_person(is_staff=True, is_superuser=True))
    page = admin.post(LIST, {"action": "send_test", "_selected_action": channel.pk}, follow=True)
    assert "No test was sent. A test goes to your own email address" in words(page)
    assert f"{channel} Email to those who decide On" in words(page)
    assert not channel.notices.exists()
