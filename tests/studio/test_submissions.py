"""A form that is sent again is carried out once. The browser's half is in `test_forms`."""

import re
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from urllib.parse import urlencode

import httpx
import pyotp
import pytest
from django.conf import settings
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from studio.accounts.models import Person, SecondFactor
from studio.agents.models import Plan
from studio.submissions import seals
from studio.submissions.models import Submission
from tests.support.ports import eventually
from tests.support.signin import browser_of
from tests.support.world import new_person, unique

ADD_PERSON, ADD_FACTOR = "/admin/accounts/person/add/", "/account/second-factor/"


@pytest.fixture
def administrator():
    return new_person(is_staff=True, is_superuser=True)


def filled(browser, path, **values):
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get(path).text)[1]
    return {"csrfmiddlewaretoken": token, **values}


def over_http(person):
    cookies = {"sessionid": browser_of(person).cookies["sessionid"].value}
    return httpx.Client(base_url=settings.STUDIO_URL, cookies=cookies, trust_env=False, timeout=60)


def cookies_of(browser):
    return {"Cookie": "; ".join(f"{name}={value}" for name, value in browser.cookies.items())}


def test_repeats_at_once_all_get_the_first_answer_and_its_session(studio):
    browser = over_http(person := new_person())
    secret = re.search(r"[A-Z2-7]{32}", browser.get(ADD_FACTOR).text)[0]
    form, cookies = filled(browser, ADD_FACTOR, code=pyotp.TOTP(secret).now()), cookies_of(browser)
    with ThreadPoolExecutor(6) as pool:
        answers = list(
            pool.map(lambda _: browser.post(ADD_FACTOR, data=form, headers=cookies), range(6))
        )
    [(page, session)] = {(answer.text, answer.cookies["sessionid"]) for answer in answers}
    codes = re.findall(r"(?:\w{4}-){4}\w{4}", page)
    assert len(codes) == len(SecondFactor.objects.get(person=person).recovery_digests) == 8
    assert browser.get("/account/", headers={"Cookie": f"sessionid={session}"}).status_code == 200
    stored = str(list(Submission.objects.values_list()))
    assert codes[0] not in stored and session not in stored


def test_a_form_whose_browser_hung_up_is_finished_and_its_repeat_answered(studio, administrator):
    browser, name = over_http(administrator), unique("ana")
    form = filled(browser, ADD_PERSON, username=name)
    body, before = urlencode(form), set(Submission.objects.values_list("pk", flat=True))
    with socket.create_connection(("127.0.0.1", settings.PORT)) as line:
        line.sendall(
            f"POST {ADD_PERSON} HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {len(body)}\r\n"
            f"Content-Type: application/x-www-form-urlencoded\r\n"
            f"Cookie: {cookies_of(browser)['Cookie']}\r\n\r\n{body}".encode()
        )
        while not Submission.objects.exclude(pk__in=before).exists():
            pass
    eventually(Person.objects.filter(username=name).exists)
    assert "/invite/" in browser.post(ADD_PERSON, data=form).text


def test_other_values_another_page_or_another_press_are_new(administrator):
    browser, path, name = browser_of(administrator), "/admin/agents/plan/add/", unique("plan")
    form = filled(browser, path, name=name, slug=name, max_tools=5)
    plans = Plan.objects.filter(name__startswith=name)
    assert [browser.post(path, form).status_code for _ in range(2)] == [302, 302]
    browser.post(path, form | {"slug": f"{name}-b"})
    assert plans.count() == 2
    plans.delete()
    browser.post(path, filled(browser, path, name=name, slug=name, max_tools=5))
    assert plans.count() == 1

    def rotate(press):
        headers = {"HX-Request": "true", "Studio-Press": press}
        return browser.post("/admin/accounts/organisation/", {"action": "rotate"}, headers=headers)

    first, second = unique("press"), unique("press")
    assert rotate(first).text == rotate(first).text != rotate(second).text


def test_another_file_of_the_same_name_is_new(administrator):
    browser, path = browser_of(administrator), "/admin/connectors/connector/import/"
    form = filled(browser, path)

    def upload(content):
        return browser.post(path, form | {"file": SimpleUploadedFile("a.json", content)}).text

    assert upload(b"{oops") == upload(b"{oops") != upload(b"[123]")


def test_an_answer_is_not_shown_to_another_session_or_later(administrator, monkeypatch):
    browser, name = browser_of(administrator), unique("ana")
    form = filled(browser, ADD_PERSON, username=name)
    assert "/invite/" in browser.post(ADD_PERSON, form).text
    Person.objects.filter(username=name).delete()

    refusals = [browser_of(new_person()).post(ADD_PERSON, form)]
    monkeypatch.setattr(seals, "READABLE_SECONDS", -1)
    refusals.append(browser.post(ADD_PERSON, form))
    for refusal in refusals:
        assert refusal.status_code == 409 and "was not done again" in refusal.text
    assert not Person.objects.filter(username=name).exists()


def test_one_that_a_crash_cut_off_is_not_guessed_at(administrator):
    browser = browser_of(administrator)
    form = filled(browser, ADD_PERSON, username=unique("ana"))
    browser.post(ADD_PERSON, form)
    newest = Submission.objects.filter(pk=Submission.objects.latest("began_at").pk)
    newest.update(sealed_answer="", began_at=timezone.now() - timedelta(minutes=2))
    assert "Check whether it was done" in browser.post(ADD_PERSON, form).text


def test_a_refusal_or_a_strangers_form_is_not_remembered():
    client, before = Client(), Submission.objects.count()
    client.post("/login/", filled(client, "/login/", username=unique("nobody"), password="wrong"))
    staff = browser_of(new_person(is_staff=True))
    assert staff.post(ADD_PERSON, filled(staff, "/account/", username="a")).status_code == 403
    assert Submission.objects.count() == before


def test_back_never_shows_a_stored_page(administrator):
    for path in ("/account/", "/runs/", "/connections/", "/login/", "/no-such-page/"):
        assert "no-store" in browser_of(administrator).get(path)["Cache-Control"], path
