"""For a browser test that needs other settings than those of the Studio that the tests share."""

import re
from contextlib import ExitStack, contextmanager

from playwright.sync_api import expect

from tests.support.deployment import Deployment


@contextmanager
def own_studio(home, **settings):
    with ExitStack() as stack:
        studio = Deployment(stack, home, embedded=True, **settings)
        studio.start()
        studio.url = f"http://127.0.0.1:{studio.ports[0]}"
        yield studio
        assert "Traceback" not in studio.running[0].output


def as_administrator(visit, studio):
    """By the link that a new Studio prints."""
    printed = studio.running[0].wait_for("choose a password here").output
    return accept_invitation(visit, re.search(r"password here:\s+(\S+)", printed)[1])


def accept_invitation(visit, link):
    page = visit(link)
    page.get_by_label("New password", exact=True).fill("a long enough phrase")
    page.get_by_label("confirmation").fill("a long enough phrase")
    page.get_by_role("button", name="Save and sign in").click()
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    return page
