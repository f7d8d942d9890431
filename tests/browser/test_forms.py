"""Every form survives a double click, Back, Reload and a dropped connection."""

import re

import pyotp
import pytest
from playwright.sync_api import expect

from studio.accounts.models import Person, SecondFactor
from studio.agents.models import Key
from tests.support import crawling
from tests.support.ports import eventually
from tests.support.receiver import Receiver, WebhookWorld
from tests.support.world import new_group, new_person, unique

pytestmark = pytest.mark.once
BUTTONS = """button[hx-post],
    :is(form[method=post i], form[hx-post]) :is(button:not([type=button]), [type=submit])"""
TYPED = """form:is([method=post i], [method=dialog]):not([data-disposable], #changelist-form)
    :is(textarea, [type=text]):not([data-disposable], [data-disposable] *, .selector-filter *)"""
WOULD_ASK = "() => !dispatchEvent(new Event('beforeunload', {cancelable: true}))"


@pytest.fixture
def administrator():
    return new_person(is_staff=True, is_superuser=True)


@pytest.fixture
def hook(studio, host):
    return WebhookWorld(host.add(Receiver))


def test_on_every_page_a_double_click_sends_once_and_typing_is_not_lost_unasked(
    world, hook, visit, administrator
):
    world.deploy(grant_minutes=5, approvers=[administrator.username, world.approver.username])
    call = world.waiting_call({"first": True})
    world.decider.decide(world.waiting_call(), "allow", grant=5)
    page, sent, pressed, typed_on = visit("/inbox/", administrator), [], set(), set()

    def note(route):
        request = route.request
        if request.method != "POST" or "/changes/" in request.url:
            return route.fallback()
        is_named = "csrfmiddlewaretoken" in (request.post_data_buffer or b"").decode()
        if "hx-request" in request.headers:
            is_named = "studio-press" in request.headers
        sent.append(is_named)
        route.fulfill(status=204)  # The page stays, and nothing is changed.

    page.route(re.compile(r"^(?!.*/static/)"), note)
    page.on("dialog", lambda dialog: dialog.accept())
    playground = f"/playground/agent/{world.agent.pk}/"
    starts = [world.page, hook.page, world.agent.get_absolute_url(), f"/runs/{call['run']}/"]
    for path in crawling.pages_from(
        page, *starts, playground, "/inbox/", "/inbox/history/", "/admin/"
    ):
        page.evaluate("[...document.forms].forEach((form) => (form.noValidate = true))")
        assert not page.evaluate(WOULD_ASK), path
        if (fields := page.locator(TYPED).filter(visible=True)).count():
            fields.first.press_sequentially("x")
            assert page.evaluate(WOULD_ASK), path
            typed_on.add(path)
        buttons = page.locator(BUTTONS).filter(visible=True)
        labels = buttons.evaluate_all(
            "all => all.map((b) => !b.disabled && (b.innerText || b.value))"
        )
        for label in set(labels) - {False, "Sign out"}:
            sent.clear()
            buttons.nth(labels.index(label)).dblclick(delay=15)
            page.evaluate("fetch('/healthz')")  # By then, a second request would have been seen.
            assert sent in ([True], []), (path, label, sent)
            pressed |= {label} if sent else set()
    assert {"Send test", "Save and deploy", "Allow", "Rotate", "Revoke"} <= pressed
    assert {world.page, hook.page, "/admin/accounts/person/add/"} <= typed_on


def test_a_double_click_or_a_retry_sends_one_real_webhook(hook, visit, administrator):
    page = visit(hook.page, administrator)
    page.get_by_label("Test value").first.fill("a@example.com")
    send = page.get_by_role("button", name="Send test")
    send.dblclick(delay=60)
    expect(page.get_by_text("An agent would get this answer")).to_be_visible()
    assert len(hook.server.requests) == 1

    page.route("**/test/", lambda route: (route.fetch(), route.abort()), times=1)
    send.click()
    expect(page.locator("#trouble")).to_contain_text("may not have reached Studio")
    eventually(lambda: len(hook.server.requests) == 2)
    with page.expect_response(re.compile(r"/test/.+/")):
        send.click()
    expect(page.get_by_text("An agent would get this answer")).to_be_visible()
    expect(page.locator("#trouble")).to_be_hidden()
    assert len(hook.server.requests) == 2


def test_a_key_whose_answer_was_lost_is_shown_by_the_retry(world, visit, administrator):
    page = visit(world.agent.get_absolute_url(), administrator)
    before = Key.objects.filter(agent=world.agent).count()
    page.route("**/keys/", lambda route: (route.fetch(), route.abort()), times=1)
    make = page.locator("#keys form:last-of-type button")
    make.click()
    expect(page.locator("#trouble")).to_be_visible()
    make.click()
    secret = page.get_by_text(re.compile(rf"^{Key.PREFIX}\w{{64}}$")).inner_text()
    assert Key.objects.filter(agent=world.agent).count() == before + 1
    assert Key.objects.filter(agent=world.agent, digest=Key.digest_of(secret)).exists()


def test_leaving_asks_until_the_changes_are_saved(world, visit, administrator):
    page, asked = visit(world.page, administrator), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    timeout, save = page.locator("[name=timeout]"), page.get_by_role("button", name="Save tool")
    timeout.fill("0")
    save.click()
    expect(page.get_by_text("Correct the marked fields")).to_be_visible()
    page.get_by_role("link", name="Versions").click(no_wait_after=True)
    page.evaluate("fetch('/healthz')")
    assert asked == ["beforeunload"]
    timeout.fill("17")
    save.click()
    expect(page.get_by_text("Saved v2")).to_be_visible()
    page.get_by_role("link", name="Versions").click()
    expect(page.get_by_role("heading", name="From v1 to v2")).to_be_visible()
    assert asked == ["beforeunload"]


def test_the_word_about_a_lost_save_does_not_cover_its_button(world, visit, administrator):
    page = visit(world.page, administrator)
    page.set_viewport_size({"width": 320, "height": 600})
    page.route("**/change/", lambda route: route.abort())
    (save := page.locator("#save button")).click()
    expect(trouble := page.locator("#trouble")).to_be_visible()
    upper, lower = sorted((trouble.bounding_box(), save.bounding_box()), key=lambda box: box["y"])
    assert upper["y"] + upper["height"] <= lower["y"]


def test_moving_every_group_at_once_is_an_unsaved_change(studio, visit, administrator):
    new_group()
    page = visit("/admin/accounts/person/add/", administrator)
    page.get_by_role("button", name="Choose all groups").click()
    assert page.evaluate(WOULD_ASK)


def test_being_signed_out_is_said_and_leaves_what_was_typed(world, visit, administrator):
    page, asked = visit(world.page, administrator), []
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.dismiss()))
    page.locator("[name=timeout]").fill("17")
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save tool").click()
    expect(page.locator("#trouble")).to_contain_text("You are signed out")
    assert (asked, world.connector.latest.number) == ([], 1)
    assert page.evaluate(WOULD_ASK)


def test_a_request_that_the_page_replaced_is_not_called_lost(world, visit, administrator):
    page = visit(f"/playground/agent/{world.agent.pk}/", administrator)
    held = []
    page.route(re.compile(r"\?tool="), lambda route: held.append(route))
    for tool in ("write", "read"):
        with page.expect_request(re.compile(r"\?tool=")):
            page.locator("#tool").select_option(world.name(tool))
    assert page.locator("#trouble").is_hidden()
    for route in held:
        route.abort()


def test_adding_a_second_factor_and_making_new_codes(studio, visit, look):
    page = visit("/account/second-factor/", person := new_person())
    page.get_by_label("Code", exact=True).fill(pyotp.TOTP(page.locator("pre").inner_text()).now())
    page.get_by_role("button", name="Add").dblclick(delay=20)
    expect(page.get_by_text("Keep these recovery codes")).to_be_visible()
    codes = page.locator("pre").inner_text()
    page.reload()
    expect(page.locator("pre")).to_have_text(codes)
    page.go_back()
    expect(page.get_by_text("You already have a second factor")).to_be_visible()

    page.get_by_role("link", name="New codes").click()
    page.get_by_label("Code").fill(codes.split()[0])
    look(page, "new-codes")
    page.get_by_role("button", name="Make new codes").click()
    expect(page.get_by_text("Keep these recovery codes")).to_be_visible()
    stored = SecondFactor.objects.get(person=person).recovery_digests
    assert stored == [Key.digest_of(code) for code in page.locator("pre").inner_text().split()]
    assert not set(stored) & {Key.digest_of(code) for code in codes.split()}


def test_adding_a_person_gives_an_invitation(studio, visit, look, administrator):
    page, name = visit("/admin/accounts/person/add/", administrator), unique("ana")
    expect(page.locator("[type=password]")).to_have_count(0)
    page.get_by_label("Username").fill(name)
    look(page, "add-person")
    page.get_by_role("button", name="Add and invite").click()
    link = page.locator("pre").inner_text()
    look(page, "invitations")
    page.reload()
    expect(page.locator("pre")).to_have_text(link)
    assert not Person.objects.get(username=name).has_usable_password()
    expect(visit(link).get_by_text(f"Your username is {name}")).to_be_visible()
