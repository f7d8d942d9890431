"""Finding calls and runs, and following counts and links to them."""

import base64
import html
import re
from datetime import timedelta

import pytest
from aiohttp import web
from django.contrib.auth.models import Group
from django.utils import timezone

from connectors.audit.models import Entry
from connectors.lib import sql
from studio.calls.models import Call, Run, Status
from tests.support.pages import new_run
from tests.support.pictures import PICTURE
from tests.support.ports import eventually
from tests.support.signin import browser_of
from tests.support.world import as_person, new_person, unique


@pytest.fixture
def browser(staff):
    return browser_of(staff)


class Lists:
    """One person's calls, each in a run of its own, as the three lists find them."""

    def __init__(self, world, staff):
        self.world, self.person = world, new_person()
        self.api = world.new_key(person=self.person)
        self.staffs, self.own = browser_of(staff), browser_of(self.person)

    def call(self, tool):
        return self.api.call(self.world.name(tool), run=new_run(self.api)).json()

    def assert_finds(self, *calls, **query):
        def listed(model):
            theirs = query | {"person__id__exact": self.person.pk}
            return self.staffs.get(f"/admin/calls/{model}/", theirs).context["cl"].result_list

        found = (listed("call"), listed("run"), self.own.get("/runs/", query).context["page"])
        wanted = [sorted(call[key] for call in calls) for key in ("id", "run", "run")]
        assert [sorted(str(row.pk) for row in rows) for rows in found] == wanted, query


@pytest.fixture
def lists(world, staff):
    return Lists(world, staff)


def link(page, text):
    return html.unescape(re.search(rf'<a href="([^"]*)"[^>]*>{text}</a>', page)[1])


def copy(call, count, **changes):
    """Later calls like that one."""
    row = Call.objects.filter(pk=call["id"]).values().get() | changes
    del row["id"], row["created_at"]
    sql.insert(made := [Call(**row) for _ in range(count)])
    return made


def test_search_by_id_and_tool(lists, world):
    read, write = lists.call("read"), lists.call("write")
    run, call = write["run"], write["id"]
    for q in (call, call.upper(), call[-12:], call[-17:], run, f"Run {run[-8:]}", "WRITE"):
        lists.assert_finds(write, q=q)
    lists.assert_finds(write, q=write["approval"]["id"])
    lists.assert_finds(read, q=f" {world.name('read')} ")
    lists.assert_finds(read, write, q=world.slug)
    for q in ("%", "read write", "0" * 32):
        lists.assert_finds(q=q)
    assert not browser_of(new_person()).get("/runs/", {"q": call}).context["page"]


def test_filter_by_date(lists):
    old, new = lists.call("read"), lists.call("read")
    then = timezone.localtime().replace(hour=23, minute=59, second=59) - timedelta(days=3)
    Call.objects.filter(pk=old["id"]).update(created_at=then)
    Run.objects.filter(pk=old["run"]).update(created_at=then)
    day, next_day = then.date(), then.date() + timedelta(days=1)
    lists.assert_finds(old, since=day, until=day)
    lists.assert_finds(new, since=next_day, until="")
    lists.assert_finds(until=day - timedelta(days=1))


def test_an_approver_is_anyone_who_allowed_or_denied(lists, world):
    first, second, denier = people = [new_person() for _ in range(3)]
    world.deploy(approvers=[person.username for person in people])
    world.rules({"then": "ask", "approvers": 2})
    allowed, denied, _ = (lists.call("write") for _ in range(3))
    for person, call, decision in (
        (first, allowed, "allow"),
        (second, allowed, "allow"),
        (first, denied, "allow"),
        (denier, denied, "deny"),
    ):
        assert as_person(person).decide(call, decision).status_code == 200
    lists.assert_finds(allowed, denied, approver=first.pk)
    lists.assert_finds(allowed, approver=second.pk)
    lists.assert_finds(denied, approver=denier.pk)
    lists.assert_finds(approver=lists.person.pk)


@pytest.mark.parametrize("value", ["\0", "9" * 30, "2027-02-30", "9999-12-31", "0001-01-01"])
def test_a_filter_that_makes_no_sense_is_no_server_error(value):
    browser = browser_of(new_person(is_staff=True, is_superuser=True))
    for path in ("/admin/calls/call/", "/admin/calls/run/", "/runs/"):
        for name in ("q", "since", "until", "approver", "connector", "outcome"):
            assert browser.get(path, {name: value}).status_code in (200, 302)
    assert browser.get("/admin/audit/entry/", {"who": value}).status_code == 200


def test_the_home_page_counts_calls_that_wait_for_someone_else(world, staff, browser):
    call = world.waiting_call()
    page = browser.get("/admin/").text
    assert "for someone else" in page and "Nothing is failing" not in page
    listed = browser.get(link(page, r"\d+ calls?")).context["cl"]
    assert str(listed.result_list[0].pk) == call["id"]

    world.deploy(approvers=[staff.username])
    assert (
        call["approval"]["id"] in browser.get(link(browser.get("/admin/").text, "1 from you")).text
    )


def test_each_count_links_to_the_calls_that_it_counted(world, browser):
    read = world.call("read").json()
    copy(read, 11, status=Status.UNKNOWN)
    copy(read, 1, status=Status.UNKNOWN, finding="It ran.")
    [old] = copy(read, 1)
    Call.objects.filter(pk=old.pk).update(created_at=timezone.now() - timedelta(hours=25))
    world.server.on["tools/call"] = lambda *_: web.Response(status=500)
    world.call("read")

    def counts(path):
        """Those on the page, if each is the length of its list."""
        links = r'href="(/admin/calls/call/\?.*?)".*?>\D*([\d,]+)'
        found = re.findall(links, browser.get(path).text)
        shown = [int(count.replace(",", "")) for _, count in found]
        listed = [browser.get(html.unescape(to)).context["cl"].result_count for to, _ in found]
        return shown if shown == listed else []

    assert counts(f"/admin/calls/call/recent/{world.connector.pk}/") == [14, 13]
    # Other tests' calls can end between two requests.
    assert len(eventually(lambda: counts("/admin/"))) >= 3
    Call.objects.filter(run=read["run"]).update(finding="Off the home page again.")


def test_the_link_to_any_call_of_a_long_run_opens_that_call(world, browser):
    made = copy(world.call("read").json(), 520, status=Status.REFUSED)
    for call in (made[498], made[499], made[510]):  # The 500th, the 501st and a later one.
        page = browser.get(call.get_absolute_url())
        assert page.context["step"].call == call
    assert "Calls 501 to 521" in page.text
    path = page.request["PATH_INFO"]
    assert f'href="?step={made[498].pk}">Earlier steps' in page.text
    assert f'href="?step={made[499].pk}">Later steps' in browser.get(path).text
    elsewhere = world.new_key().call(world.name("read")).json()
    for step in (elsewhere["id"], "nonsense"):
        assert browser.get(path, {"step": step}).status_code == 404


def test_an_open_run_page_learns_of_the_first_of_two_approvals(world, browser):
    world.deploy(approvers=[world.approver.username, new_person().username])
    world.rules({"then": "ask", "approvers": 2})
    call = world.waiting_call()
    path = f"/runs/{call['run']}/"
    seen = {"seen": re.search(r'name="seen" value="(.*?)"', browser.get(path).text)[1]}
    assert "inspector" not in browser.get(path, seen, headers={"HX-Request": "true"}).text
    world.decider.decide(call, "allow")
    assert world.approver.username in browser.get(path, seen, headers={"HX-Request": "true"}).text


def test_only_raster_images_are_served_and_only_to_those_who_may_see_the_call(world, browser):
    data = base64.b64encode(PICTURE).decode()
    content = [
        {"type": "image", "mimeType": "image/png", "data": data},
        {"type": "image", "mimeType": "image/svg+xml", "data": data},
        {"type": "image", "mimeType": "image/png", "data": "x"},
        {"type": "resource", "resource": {"uri": "a:b", "mimeType": "image/png", "blob": data}},
    ]
    world.server.on["tools/call"] = lambda *_: {"content": content}
    call = world.call("read").json()
    page = browser.get(f"/runs/{call['run']}/").text
    assert "[image]" not in page and "image/svg+xml that Studio does not show" in page
    addresses = [f"/runs/calls/{call['id']}/images/{number}/" for number in range(1, 6)]
    assert re.findall(r'<img src="(/runs/.*?)"', page) == [addresses[0], addresses[3]]
    answers = [browser.get(address) for address in addresses]
    assert [answer.status_code for answer in answers] == [200, 404, 404, 200, 404]
    assert (answers[0].content, answers[0]["Content-Type"]) == (PICTURE, "image/png")
    assert answers[0]["X-Content-Type-Options"] == "nosniff"
    assert browser_of(new_person()).get(addresses[0]).status_code == 404


def test_the_audit_log_filters_by_person_and_links_to_calls(world):
    world.deploy(grant_minutes=5)
    call = world.waiting_call()
    world.decider.decide(call, "allow", grant=5)
    auditor = new_person(is_staff=True)
    auditor.groups.add(Group.objects.get(name="Auditors"))
    browser, name = browser_of(auditor), world.approver.username
    assert f'href="?who={name}"' in browser.get("/admin/audit/entry/").text
    page = browser.get("/admin/audit/entry/", {"who": name})
    assert [entry.action for entry in page.context["cl"].result_list] == ["granted", "allowed"]
    address = f'href="/runs/{call["run"]}/?step={call["id"]}"'
    assert page.text.count(address) == 2
    entry = Entry.objects.get(who=name, action="allowed")
    assert address in browser.get(f"/admin/audit/entry/{entry.pk}/change/").text
    assert not browser.get("/admin/audit/entry/", {"who": unique("x")}).context["cl"].result_list
