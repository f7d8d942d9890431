"""What the set-up page saves, and what it says of that."""

import pytest
from django.contrib.auth.models import Permission

from connectors.models import Connector
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.setup_page import SetupPage
from tests.support.world import World, as_person, new_person, unique


@pytest.mark.parametrize("name", ["1Password", "顧客管理", "Studio", "a__b -- " + "c" * 60])
def test_any_name_gives_a_free_slug(host, staff, name):
    for _ in range(2):
        page = SetupPage(staff, "/admin/connectors/connector/add/?kind=webhook")
        assert "Created" in page.save(name=name, description="Ours.", url=host.add(Receiver).url)
    for connector in Connector.objects.filter(name=name):
        connector.clean_fields()


def test_studios_own_version_does_not_stop_a_save(studio, server, staff):
    listed, server.tools = server.tools, []
    world = World(server)
    page, server.tools = SetupPage(staff, world.page), listed
    world.refresh()
    assert "Saved v3" in page.save(guide="Typed meanwhile.")
    saved = world.connector.latest
    assert (saved.guide, saved.enabled_tools) == ("Typed meanwhile.", ["read", "write"])


def test_another_persons_version_is_shown_and_saved_over_only_knowingly(world, staff):
    page = SetupPage(staff, world.page)
    world.change(tools={"write": {"enabled": False}})
    assert "write: switches changed" in page.save(guide="Mine.")
    world.change(timeout=7)
    assert "Time limit: 30 s → 7 s" in page.save(save_over="2")
    assert world.connector.latest.number == 3
    assert "Saved v4" in page.save(save_over="3")


def test_an_old_tab_does_not_put_a_name_back(world, staff):
    page = SetupPage(staff, world.page)
    world.change(name="Renamed")
    assert "Saved the name and description" in page.save(description="Mine.")
    assert (world.connector.name, world.connector.description) == ("Renamed", "Mine.")


def test_a_second_save_says_that_it_is_saved(world, staff):
    page = SetupPage(staff, world.page)
    assert "Saved v2" in page.save(guide="Mine.")
    for again in (page, SetupPage(staff, world.page)):
        assert "Everything on this page is saved, as v2." in again.save()


def test_a_page_creates_one_connector(host, staff):
    page, name = SetupPage(staff, "/admin/connectors/connector/add/?kind=webhook"), unique("Desk")
    page.save(name=name, description="Ours.", url=host.add(Receiver).url)
    assert f"already created {name}" in page.save()
    assert Connector.objects.filter(name=name).count() == 1


def test_only_those_who_may_change_a_connector_see_a_key_in_its_url(studio, host, staff):
    receiver, key = host.add(Receiver), "Zk3vQ8xN1pLw7RtY5bHs2MdC"
    receiver.url += f"/{key}"
    world, viewer = WebhookWorld(receiver), new_person(is_staff=True)
    viewer.user_permissions.set(Permission.objects.filter(codename="view_connector"))
    for person in (viewer, staff):
        api, entry = as_person(person), f"staff/connectors/{world.slug}"
        shown = [api.get(path).raise_for_status().text for path in (entry, f"{entry}/versions/1")]
        shown.append(SetupPage(person, world.page).text)
        assert [key in text for text in shown] == [person == staff] * 3
