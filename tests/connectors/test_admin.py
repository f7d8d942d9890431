from django.contrib.auth.models import Permission
from django.test import Client

from connectors.models import Connector
from tests.support.world import new_person


def test_the_server_checks_what_the_page_checks(world, staff):
    client, before = Client(), Connector.objects.count()
    client.force_login(staff)
    fields = {
        "name": "No guide",
        "url": world.server.url,
        "transport": "http",
        "timeout": 5,
        "signin": "none",
    }
    assert (
        b"This field is required" in client.post("/admin/connectors/connector/add/", fields).content
    )
    assert Connector.objects.count() == before

    viewer = new_person(is_staff=True)
    client.force_login(viewer)
    assert client.get(world.page).status_code == 403
    viewer.user_permissions.set(
        Permission.objects.filter(codename__in=["view_connector", "view_agent"])
    )
    agent = f"/admin/agents/agent/{world.agent.pk}"
    assert client.get(world.page).status_code == client.get(f"{agent}/change/").status_code == 200
    for action in ("change", "test", "switch", "versions"):
        assert client.post(world.page.replace("change", action), fields).status_code == 403
    assert client.post(f"{agent}/keys/").status_code == 403
