"""What an old version says when it is restored, published or read, and what the log says of it."""

import json

import pytest
from django.contrib.auth.models import Permission

from connectors.audit import log
from connectors.models import LibraryEntry
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.signin import browser_of
from tests.support.world import World, as_person, new_person, unique


@pytest.fixture
def webhook(studio, host):
    world = WebhookWorld(host.add(Receiver), name=unique("Desk"), description="The first.")
    world.change(description="The second.")
    return world


@pytest.mark.parametrize("through", ["page", "api"])
def test_restoring_a_webhook_restores_its_description(webhook, staff, through):
    api, path = as_person(staff), f"staff/connectors/{webhook.slug}"
    assert api.get(f"{path}/versions/1").json()["connector"]["description"] == "The first."
    if through == "page":
        browser_of(staff).post(webhook.page.replace("change", "versions"), {"restore": 1})
    else:
        api.post(f"{path}/versions/1/restore")
    assert "The first." in browser_of(staff).get(webhook.page).text
    webhook.change(timeout=5)  # A later save must not bring the newer one back.
    webhook.deploy()
    assert webhook.api.tools()[webhook.slug]["description"] == "The first."
    assert api.get(path).json()["description"] == "The first."


def test_a_webhook_that_had_no_description_gets_none(studio, host, staff):
    world = WebhookWorld(host.add(Receiver), description="")
    world.change(description="The second.")
    as_person(staff).post(f"staff/connectors/{world.slug}/versions/1/restore")
    assert (world.connector.description, world.change().changes) == ("", [])


def test_publishing_an_old_webhook_version_publishes_its_description(webhook, staff):
    browser_of(staff).post(webhook.page.replace("change", "versions"), {"publish": 1})
    entry = LibraryEntry.objects.get(name=webhook.connector.name)
    published = json.loads(entry.document)["connector"]
    assert (entry.description, published["description"]) == ("The first.", "The first.")


def test_restoring_another_servers_version_leaves_nothing_to_review(world, host, staff):
    other = host.add()
    other.tools[1] = other.tools[1] | {"name": "erase"}
    world.change(url=other.url)
    as_person(staff).post(f"staff/connectors/{world.slug}/versions/1/restore")
    world.refresh()
    assert [tool.name for tool in world.connector.latest.tools if not tool.gone] == [
        "read",
        "write",
    ]


def logged(world):
    return "\n".join(log.about(world.connector).values_list("details", flat=True)).splitlines()


def test_the_log_has_the_old_and_the_new_value(world):
    long = "Look the customer up first. " * 40
    world.change(
        name="Sales", description="Ours.", enabled=False, timeout=5, guide=f"{long}Be kind."
    )
    world.change(
        guide=f"{long}Be brief.", headers={"X-Region": "eu"}, tools={"read": {"ask": True}}
    )
    world.change(headers={})
    lines = logged(world)
    assert {
        "name: CRM → Sales",
        "description: (none) → Ours.",
        "switched on: True → False",
        "Time limit: 30 s → 5 s",
        "Headers: (none) → X-Region: eu",
        "Headers: X-Region: eu → (none)",
        "read: switches changed: On, does not ask → On, asks first",
    } <= set(lines)
    [edit] = [line for line in lines if "Be brief." in line]
    assert edit.startswith("Guide: …") and "Be kind. → …" in edit and len(edit) < 200


def test_the_log_and_an_auditor_get_nothing_that_may_be_a_secret(studio, server, staff):
    first, second = (
        f"{server.url}/{key}" for key in ("T0a9Zk3pQ9vX2mL7aRt8", "B7x2Qw9Lp4Zk1Vn8Hs3d")
    )
    server.url = first
    world = World(server)
    world.change(url=second, headers={"X-Session": "canary"}, query={"login": "canary"})
    lines = logged(world)
    hidden = first.replace("T0a9Zk3pQ9vX2mL7aRt8", "[secret]")
    assert {f"URL: {hidden} → {hidden}", "Headers: (none) → X-Session: [secret]"} <= set(lines)
    auditor, page = new_person(is_staff=True), world.page.replace("change", "versions")
    auditor.user_permissions.add(Permission.objects.get(codename="view_connector"))
    compared = browser_of(auditor).get(page).text
    assert hidden in compared and second in browser_of(staff).get(page).text
    assert not any(secret in f"{lines}{compared}" for secret in ("canary", "T0a9Zk", "B7x2Qw"))
