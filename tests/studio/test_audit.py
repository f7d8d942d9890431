import csv
import io
import json

import httpx
import pytest
from django.conf import settings

from connectors.audit import log
from connectors.audit.models import Entry
from tests.support.processes import command
from tests.support.signin import browser_of
from tests.support.world import new_group, new_person, unique


@pytest.fixture
def administrator():
    return new_person(is_staff=True, is_superuser=True)


def last(**about):
    entry = Entry.objects.filter(**about).latest("pk")
    return entry.who, entry.via, entry.action, entry.details


def download(person, form, **query):
    cookies = {"sessionid": browser_of(person).cookies["sessionid"].value}
    url = f"{settings.STUDIO_URL}/admin/audit/entry/export/{form}/"
    return httpx.get(url, params=query, cookies=cookies).content.decode("utf-8-sig")


def test_pages_the_api_and_commands_are_recorded_alike(world, administrator):
    browser, name = browser_of(administrator), administrator.username
    browser.post(world.page.replace("change", "switch"), {"to": "off"})
    switched = last(subject_id=world.connector.pk)
    assert switched == (name, "page", "changed", "switched on: True → False")
    browser.post("/admin/accounts/organisation/", {"action": "reveal"})
    assert last(who=name)[2] == "revealed"

    signin = {"method": "headers", "credentials": [{"key": "token", "value": "canary-audit"}]}
    entry = {
        "slug": world.slug,
        "enabled": True,
        "signin": signin,
        "tools": {"read": {"ask": True}},
    }
    command("apply", "-", stdin=json.dumps({"connectors": [entry]}))
    who, via, action, details = last(subject_id=world.connector.pk)
    assert (who.startswith("shell:"), via, action) == (True, "command", "saved")
    assert "Credential: replaced" in details and "On, does not ask → On, asks first" in details

    call = world.waiting_call()
    world.decider.decide(call, "deny", note="No")
    decided = last(subject_id=call["approval"]["id"])
    assert decided == (world.approver.username, "api", "denied", "Agent: Help desk\nNote: No")

    world.change(url=f"{world.server.url}?key=canary-url")
    new_group(administrator).delete()
    assert f"among the groups of: {name}" in last(kind="group")[3]
    world.deploy(callback_url="https://agent.test/canary-path")
    world.deploy(approvers=[], callback_url="https://agent.test/canary-path")
    assert last(kind="agent", action="changed")[3] == f"approvers: removed {world.approver}"
    administrator.set_password("canary-password")
    administrator.save()
    assert last(kind="person", subject_id=administrator.pk)[3] == "password: changed"
    printed = command("audit").stdout
    assert len(printed.splitlines()) == Entry.objects.count()
    assert not any(secret in printed for secret in ("canary", "pbkdf2", world.api.secret))


def test_a_dry_run_leaves_no_entry(world):
    before = Entry.objects.count()
    command("apply", "--dry-run", "-", stdin=json.dumps({"people": [{"username": unique("a")}]}))
    assert Entry.objects.count() == before


def test_nobody_can_change_the_log(studio, administrator):
    browser, entry = browser_of(administrator), Entry.objects.latest("pk")
    for path in ("add/", f"{entry.pk}/change/", f"{entry.pk}/delete/"):
        assert browser.post(f"/admin/audit/entry/{path}", {"post": "yes"}).status_code == 403
    chosen = {"action": "delete_selected", "_selected_action": entry.pk, "post": "yes"}
    browser.post("/admin/audit/entry/", chosen)
    assert Entry.objects.filter(pk=entry.pk).exists()


def test_an_export_follows_the_search_and_is_safe_in_a_spreadsheet(studio, administrator):
    mark, texts = unique("mark"), ["=1+1", " +1", "-1", "@A1", "\t=1", 'a;=1,"b"\n=2', "Zürich"]
    for text in texts:
        log.record("changed", mark, [text])
    lines = download(administrator, "jsonl", q=mark).splitlines()
    assert [json.loads(line)["details"] for line in lines][:7] == texts
    cells = [
        row["details"]
        for row in csv.DictReader(io.StringIO(download(administrator, "csv", q=mark)))
    ]
    assert cells[:7] == ["'=1+1", "' +1", "'-1", "'@A1", "\t'=1", "a;'=1,\"b\"\n'=2", "Zürich"]
