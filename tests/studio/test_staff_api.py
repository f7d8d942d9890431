import re

import pytest
from django.contrib.auth.models import Group

from connectors.audit.models import Entry
from studio.api.staff.urls import urlpatterns
from tests.support.ports import eventually
from tests.support.world import Api, as_person, error_of, new_person, unique

SIGNIN = {"method": "headers", "credentials": [{"key": "token", "value": "canary-${HOME}"}]}


@pytest.fixture
def ask(studio, staff):
    http = as_person(staff).http
    return lambda method, path, body=None: http.request(method, f"staff/{path}", json=body)


def test_from_nothing_to_an_agents_first_call(ask, server, staff):
    crm, agent, plan = unique("crm"), unique("agent"), unique("plan")
    made = ask("POST", "connectors", {"slug": crm, "url": server.url, "signin": SIGNIN})
    assert (made.status_code, "canary" in made.text) == (201, False)
    assert error_of(ask("POST", "connectors", {"slug": crm, "url": server.url})) == (
        409,
        "slug_taken",
    )
    read = eventually(lambda: (got := ask("GET", f"connectors/{crm}").json())["tools"] and got)
    assert (
        ask("PATCH", f"connectors/{crm}", read).json()["status"]["version"]
        == read["status"]["version"]
    )

    ask("POST", "plans", {"slug": plan, "max_tools": 1})
    entry = {"slug": agent, "plan": plan, "connectors": [crm]}
    assert error_of(ask("POST", "agents", entry)) == (409, "plan_limit")
    ask("PATCH", f"plans/{plan}", {"max_tools": 2})
    assert ask("POST", "agents", entry).json()["status"]["deployment"] is None
    key = ask("POST", f"agents/{agent}/keys", {"label": "CI"}).json()
    assert error_of(Api(key["secret"]).call(f"{crm}__read")) == (409, "not_deployed")
    assert ask("POST", f"agents/{agent}/deployments", {}).json()["number"] == 1
    assert Api(key["secret"]).call(f"{crm}__read").json()["status"] == "succeeded"
    assert server.received("tools/call")[0][0]["Authorization"] == "canary-${HOME}"

    ask("POST", f"agents/{agent}/keys/{key['id']}/revoke")
    assert error_of(Api(key["secret"]).get("tools")) == (401, "key_revoked")
    for path in (f"plans/{plan}", f"agents/{agent}"):
        assert error_of(ask("DELETE", path)) == (409, "in_use")
    assert ask("DELETE", f"connectors/{crm}").status_code == 204
    theirs = Entry.objects.filter(who=staff.username, via="api").values_list("action", flat=True)
    assert {"created", "saved", "changed", "deployed", "deleted"} <= set(theirs)


def test_versions_rollback_and_changed_tools(ask, world):
    connector, agent = f"connectors/{world.slug}", f"agents/{world.agent_slug}"
    assert "Did you mean read" in ask("PATCH", connector, {"tools": {"raed": {}}}).text
    ask("PATCH", connector, {"tools": {"read": {"enabled": False}}})
    assert error_of(world.call("read")) == (403, "tool_disabled")
    assert ask("POST", f"{connector}/versions/1/restore").json()["number"] == 3
    listed = ask("GET", f"{connector}/versions").json()["results"]
    assert [(v["number"], v["agents"]) for v in listed] == [
        (3, []),
        (2, []),
        (1, [world.agent_slug]),
    ]
    assert (
        ask("GET", f"{connector}/versions/2").json()["connector"]["tools"]["read"]["enabled"]
        is False
    )
    ask("POST", f"{agent}/deployments", {})

    world.server.tools[0]["description"] = "Changed."
    ask("POST", f"{connector}/refresh")
    [change] = eventually(lambda: ask("GET", f"{connector}/changes").json()["results"])
    assert world.status("read") == "waiting"
    assert (
        ask("POST", f"{connector}/changes", {"digests": [change["digest"]]}).json()["results"] == []
    )
    assert world.status("read") == "succeeded"
    assert ask("POST", f"{agent}/deployments", {"like": 1}).json()["connectors"][0]["version"] == 1


def test_a_body_can_never_name_a_file(ask, tmp_path):
    (file := tmp_path / "api.json").write_text('{"openapi": "3.1.0", "paths": {"/a": {"get": {}}}}')
    entry = {"slug": unique("a"), "kind": "openapi", "url": "https://a.test", "document": str(file)}
    assert error_of(ask("POST", "connectors", entry)) == (400, "invalid_request")


@pytest.mark.parametrize(
    ("group", "is_staff"), [("Auditors", True), ("Approvers", True), ("Connector editors", False)]
)
def test_the_admins_permissions_hold(world, ask, group, is_staff):
    person, plan = new_person(is_staff=is_staff), unique("plan")
    person.groups.add(Group.objects.get(name=group))
    ask("POST", "plans", {"slug": plan, "max_tools": 1})
    http, slugs = as_person(person).http, {"c": world.slug, "a": world.agent_slug, "p": plan}
    for route in (str(pattern.pattern) for pattern in urlpatterns):
        path = "staff/" + re.sub("<int.*?>", "1", route).replace("<slug:slug>", slugs[route[0]])
        assert http.get(path).status_code in (200 if group == "Auditors" else 403, 405), path
        for method in ("POST", "PATCH", "DELETE"):
            assert http.request(method, path, json={}).status_code in (403, 405), path


def test_an_empty_answer_leaves_nothing_on_the_connection(ask):
    ask("POST", "plans", {"slug": (plan := unique("plan")), "max_tools": 1})
    deleted = ask("DELETE", f"plans/{plan}")
    assert (deleted.status_code, deleted.headers.get("Content-Length", "0")) == (204, "0")
    assert ask("GET", "plans").status_code == 200
