"""Second factors, and who a person from the provider is. Browser tests cover the redirects."""

import re
import time
from urllib.parse import urlsplit

import pyotp
import pytest
from click.testing import CliRunner
from django.test import Client

from studio.accounts import actions, identities
from studio.accounts.models import Person
from studio.cli import credentials
from studio.refusal import Refusal
from tests.support.signin import browser_of
from tests.support.world import new_group, new_person, unique


def add_factor(person):
    browser = browser_of(person)
    secret = re.search(r"[A-Z2-7]{32}", browser.get("/account/second-factor/").text)[0]
    assert "is wrong" in browser.post("/account/second-factor/", {"code": "000000"}).text
    used = pyotp.TOTP(secret).now()
    shown = browser.post("/account/second-factor/", {"code": used}).text
    assert browser.get("/inbox/").status_code == 200
    return pyotp.TOTP(secret), used, re.findall(r"(?:\w{4}-){4}\w{4}", shown)


def test_a_second_factor_covers_every_session_and_page(staff):
    earlier = browser_of(staff)
    app, used, recovery = add_factor(staff)
    for path in ("/inbox/", "/admin/", "/oauth/consent/", "/account/second-factor/"):
        assert earlier.get(path).url.startswith("/login/code/")
    assert "already used" in earlier.post("/login/code/", {"code": used}).text
    fresh = app.at(time.time() + 30)
    assert (
        earlier.post("/login/code/?next=/admin/", {"code": f"{fresh[:3]} {fresh[3:]}"}).url
        == "/admin/"
    )
    assert earlier.get("/admin/").status_code == 200

    invited = Client()
    form = invited.get(urlsplit(actions.invitation_link(staff)).path).url
    invited.post(form, {"new_password1": "a long phrase 1", "new_password2": "a long phrase 1"})
    assert invited.get("/admin/").url.startswith("/login/code/")
    staff.refresh_from_db()
    statuses = [
        browser_of(staff).post("/login/code/", {"code": recovery[0]}).status_code for _ in range(2)
    ]
    assert statuses == [302, 200]


def test_guessing_a_code_is_throttled():
    _, _, recovery = add_factor(person := new_person())
    for _ in range(10):
        browser_of(person).post("/login/code/", {"code": "123456"})
    assert "Too many" in browser_of(person).post("/login/code/", {"code": recovery[0]}).text


def test_staff_can_be_required_to_have_one(staff, settings):
    settings.STUDIO_SECOND_FACTOR = "staff"
    assert browser_of(staff).get("/admin/").url.startswith("/account/second-factor/")
    assert browser_of(new_person()).get("/inbox/").status_code == 200


def test_only_a_verified_address_or_their_own_link_makes_it_the_same_person():
    ana = new_person(email=f"{unique('ana')}@example.com")
    alike = {"preferred_username": ana.username, "email": ana.email.upper()}
    stranger = identities.person_for({"sub": unique("s"), **alike})
    assert (stranger.username, stranger.email) == (f"{ana.username}-2", "")
    hers = {"sub": unique("s"), "email_verified": True, **alike}
    assert identities.person_for(hers) == ana
    assert identities.person_for(hers | {"sub": unique("heir")}) != ana
    with pytest.raises(Refusal):
        identities.person_for(hers, link_to=stranger)
    ben = new_person()
    identities.person_for(his := {"sub": unique("s")}, link_to=ben)
    assert identities.person_for(his) == ben


def test_mapped_groups_follow_the_claim_and_others_are_left():
    claims = {"sub": unique("s"), "groups": ["it", "money", "Auditors"]}
    own = new_group(person := identities.person_for(claims))
    assert {group.name for group in person.groups.all()} == {
        "Connector editors",
        "Finance",
        own.name,
    }
    assert person.is_staff
    person = identities.person_for(claims | {"groups": "money"})
    assert ({group.name for group in person.groups.all()}, person.is_staff) == (
        {"Finance", own.name},
        False,
    )


def test_an_old_tab_that_adds_a_factor_does_not_remove_it():
    app, _, recovery = add_factor(person := new_person())
    browser = browser_of(person)
    browser.post("/login/code/", {"code": recovery[0]})
    code = {"code": app.at(time.time() + 30)}
    assert "already have" in browser.post("/account/second-factor/", code, follow=True).text
    remove = "/account/second-factor/remove/"
    assert "is removed" in browser.post(remove, code, follow=True).text
    assert "You have no second factor" in browser.post(remove, code, follow=True).text


@pytest.mark.parametrize("why", ["is deactivated", "signs in with single sign-on"])
def test_an_invitation_signs_in_nobody_whom_a_password_would_not(why):
    person, administrator = new_person(), new_person(is_staff=True, is_superuser=True)
    invited = Client()
    form = invited.get(urlsplit(actions.invitation_link(person)).path).url
    if why == "is deactivated":
        Person.objects.filter(pk=person.pk).update(is_active=False)
    else:
        identities.person_for({"sub": unique("s")}, link_to=person)

    passwords = {"new_password1": "a long phrase 1", "new_password2": "a long phrase 1"}
    assert "no longer works" in invited.post(form, passwords).text
    assert invited.get("/inbox/").status_code == 302
    chosen = {"action": "invite", "_selected_action": [person.pk, administrator.pk]}
    page = browser_of(administrator).post("/admin/accounts/person/", chosen).text
    assert f"{person} {why}" in page and page.count("/invite/") == 1
    refused = CliRunner().invoke(credentials.invite, [person.username])
    assert refused.exit_code == 1 and why in refused.output


def test_removing_second_factors_says_who_had_none():
    add_factor(ana := new_person())
    ben = new_person(is_staff=True, is_superuser=True)
    chosen = {"action": "remove_second_factor", "_selected_action": [ana.pk, ben.pk]}
    page = browser_of(ben).post("/admin/accounts/person/", chosen, follow=True).text
    assert f"{ana} can now sign in without a code" in page and f"{ben} had none" in page


def test_a_person_with_runs_cannot_be_deleted_and_the_page_says_why(world):
    world.new_key(person=(ana := new_person())).call(world.name("read"))
    administrator = browser_of(new_person(is_staff=True, is_superuser=True))
    page = administrator.get(f"/admin/accounts/person/{ana.pk}/delete/").text
    assert "protected related objects" in page and "have permission" not in page
