"""What an agent's page and the staff API say about saving, deploying, rolling back and pausing."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from importlib import import_module

import pytest
from django.apps import apps
from django.contrib.auth.models import Group
from django.db import connection

from connectors.audit import log
from connectors.models import Connector
from studio.agents.models import Agent, Plan
from studio.config.document import Invalid
from tests.support.signin import browser_of
from tests.support.world import World, apply, as_person, error_of, new_person, unique

CALLBACK = "https://agent.test/canary-path"


@pytest.fixture
def browser(staff):
    return browser_of(staff)


def form_of(browser, agent):
    """What the agent's page would post, untouched."""
    form = browser.get(agent.get_absolute_url()).context["adminform"].form
    shown = {name: form[name].value() for name in form.fields}
    posted = {name: v for name, v in shown.items() if v is not None and v is not False}
    return posted | {"connectors": list(form.attached), "initial-rate_limit": posted["rate_limit"]}


def save(browser, agent, form, button="_deploy"):
    return browser.post(agent.get_absolute_url(), form | {button: "1"}, follow=True).text


def roll_back(browser, world, **which):
    return browser.post(f"/admin/agents/agent/{world.agent.pk}/rollback/", which, follow=True).text


def logged(agent, action):
    return list(log.about(agent).filter(action=action).values_list("details", flat=True))


@pytest.fixture
def deleted(world):
    """Deployment 2 had v1 of the world's connector and one that is now deleted. 3 is in use."""
    apply(connectors=[{"slug": (slug := unique("gone")), "url": world.server.url}])
    world.deploy(connectors=[world.slug, slug])
    world.change(guide="Second.")
    world.deploy(connectors=[{"slug": world.slug, "tools": ["read"]}])
    Connector.objects.get(slug=slug).delete()
    return slug


def test_a_deployment_with_a_deleted_connector_comes_back_only_in_part(world, browser, deleted):
    refused = roll_back(browser, world, number=2)
    assert f"Deployment 2 had {deleted} v1, deleted since" in refused
    assert ("Rolled back" in refused, world.agent.deployment.number) == (False, 3)

    assert f"Rolled back to Deployment 2 without {deleted} v1" in roll_back(
        browser, world, rest_of=2
    )
    assert list(world.api.tools()) == [world.name("read"), world.name("write")]


def test_the_api_says_what_a_rollback_did(world, staff, deleted):
    api, path = as_person(staff), f"staff/agents/{world.agent_slug}/deployments"
    assert error_of(api.post(path, {"like": 2})) == (409, "connector_deleted")
    listed = api.get(path).json()["results"]
    assert [d["deleted_connectors"] for d in listed] == [[], [{"slug": deleted, "version": 1}], []]
    answers = [api.post(path, body).json() for body in ({"like": 3}, {"like": 2, "in_part": True})]
    assert [(each["number"], each["changed"]) for each in answers] == [(3, False), (4, True)]


def test_the_page_shows_what_earlier_deployments_hold(world, browser, deleted):
    world.deploy(connectors=[])
    page = browser.get(world.agent.get_absolute_url()).text
    for held in (f"{world.slug} v1", f"{world.slug} v2 (only read)", f"since: {deleted} v1"):
        assert held in page


def test_an_upgrade_finds_connectors_that_were_deleted_before_it(world, deleted):
    world.agent.deployments.update(deleted_pins=[])
    migration = import_module("studio.agents.migrations.0002_deleted_pins")
    migration.recall_from_the_audit_log(apps, None)
    found = world.agent.deployments.order_by("number")
    assert [each.deleted_text for each in found] == ["", f"{deleted} v1", ""]


def test_rolling_back_to_what_is_in_use_says_that_nothing_changed(world, browser):
    world.change(guide="Second.")
    world.deploy()
    assert "Rolled back to Deployment 1" in roll_back(browser, world, number=1)
    for number in (1, 3):
        page = roll_back(browser, world, number=number)
        assert "Nothing was changed" in page and "Rolled back" not in page
    assert world.agent.deployment.number == 3


def test_history_has_only_what_a_save_changed(world, browser):
    agent = world.agent
    before = log.about(agent).count()
    for button in ("_continue", "_deploy"):
        save(browser, agent, form_of(browser, agent), button)
    save(browser, agent, form_of(browser, agent) | {"name": "Renamed"})
    added = log.about(agent).order_by("pk")[before:]
    assert [entry.details for entry in added] == ["name: Help desk → Renamed"]


def test_a_stale_tab_that_asks_for_what_is_saved_reports_no_error(world, browser):
    form = form_of(browser, world.agent) | {"name": "Renamed", "connectors": []}
    for _ in range(2):
        page = save(browser, world.agent, form)
        assert "Renamed is deployed" in page and "errornote" not in page
    assert world.agent.deployment.number == 2


def test_tabs_that_save_at_once_deploy_once(world, staff):
    browsers = [browser_of(staff) for _ in range(4)]
    apply(connectors=[{"slug": (other := unique("other")), "url": world.server.url}])
    agent, wanted = world.agent, [world.connector.pk, Connector.objects.get(slug=other).pk]
    form = form_of(browsers[0], agent) | {"connectors": wanted}

    def press(browser):
        with closing(connection):
            return save(browser, agent, form)

    with ThreadPoolExecutor() as threads:
        assert all("Help desk is deployed" in page for page in threads.map(press, browsers))
    assert (world.agent.deployment.number, len(logged(agent, "deployed"))) == (2, 2)


def test_a_stale_tab_names_what_it_would_undo_and_can_then_be_saved(world, browser):
    form = form_of(browser, world.agent) | {"name": "Renamed"}
    world.deploy(enabled=False, rate_limit=7)
    refused = browser.post(world.agent.get_absolute_url(), form | {"_deploy": "1"})
    assert "differ from what is saved now: Name, Rate limit, Switched on." in refused.text
    assert (world.agent.name, world.agent.enabled) == ("Help desk", False)
    form["opened_as"] = refused.context["adminform"].form["opened_as"].value()
    assert "Renamed is deployed" in save(browser, world.agent, form)


@pytest.mark.parametrize("by", ["page", "api", "file"])
@pytest.mark.parametrize("change", ["lowering", "moving"])
def test_every_way_to_a_smaller_plan_says_that_it_paused(
    studio, server, staff, browser, change, by
):
    plan, small = unique("plan"), unique("small")
    apply(plans=[{"slug": plan, "max_tools": 2}, {"slug": small, "max_tools": 1}])
    agent = World(server, agent={"plan": plan}).agent
    kind, entry = {
        "lowering": ("plans", {"slug": plan, "max_tools": 1}),
        "moving": ("agents", {"slug": agent.slug, "plan": small}),
    }[change]
    if by == "api":
        answer = as_person(staff).http.patch(f"staff/{kind}/{entry['slug']}", json=entry)
        assert f"agent {agent.slug}: paused" in answer.json()["warnings"][0]
    elif by == "file" and change == "lowering":
        assert f"agent {agent.slug}: paused" in " ".join(apply(plans=[entry]).warnings)
    elif by == "file":  # A file also deploys the agents that it names.
        with pytest.raises(Invalid, match="That is 2 tools"):
            apply(agents=[entry])
        assert logged(agent, "paused") == []
        return
    elif change == "lowering":
        path = f"/admin/agents/plan/{agent.plan_id}/change/"
        page = browser.post(path, entry | {"name": plan}, follow=True).text
        assert f'{agent.get_absolute_url()}">Help desk</a> is paused until' in page
    else:
        form = form_of(browser, agent) | {"plan": Plan.objects.get(slug=small).pk}
        assert "Help desk</a> is paused until" in save(browser, agent, form, "_continue")

    [details] = logged(agent, "paused")
    assert "That is 2 tools" in details and "allows 1" in details
    assert ">Paused<" in browser.get("/admin/agents/agent/", {"q": agent.slug}).text


def test_first_tools_that_are_over_the_plan_show_as_a_pause(studio, server, browser):
    apply(plans=[{"slug": (plan := unique("plan")), "max_tools": 1}])
    offered, server.tools = server.tools, []
    world = World(server, agent={"plan": plan})
    server.tools = offered
    world.refresh()
    assert error_of(world.call("read")) == (409, "deployment_paused")
    assert len(logged(world.agent, "paused")) == 1
    assert ">Paused<" in browser.get("/admin/agents/agent/", {"q": world.agent_slug}).text


def test_only_those_who_may_change_an_agent_read_its_callback_url(world, staff):
    world.deploy(callback_url=CALLBACK)
    auditor = new_person(is_staff=True)
    auditor.groups.add(Group.objects.get(name="Auditors"))
    page = world.agent.get_absolute_url()
    for person, may_read in ((staff, True), (auditor, False)):
        read = [
            browser_of(person).get(page),
            as_person(person).get(f"staff/agents/{world.agent_slug}"),
        ]
        assert [(r.status_code, CALLBACK in r.text) for r in read] == [(200, may_read)] * 2
    guess = {"callback_url__startswith": "https://agent.test/c"}
    assert browser_of(auditor).get("/admin/agents/agent/", guess).status_code == 400


@pytest.mark.parametrize("name", ["1Password", "顧客管理"])
def test_any_name_will_do_when_the_slug_is_left_blank(browser, name):
    form = {"name": name, "slug": "", "grant_minutes": 0, "rate_limit": 0, "max_tools": 1}
    for model in (Agent, Plan, Agent, Plan):
        path = f"/admin/agents/{model._meta.model_name}/add/"
        assert browser.post(path, form).status_code == 302
        model.objects.filter(name=name).latest("pk").full_clean(exclude=["deployment"])
