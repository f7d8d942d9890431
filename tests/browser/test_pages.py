"""The pages that no other browser test looks at."""

import pytest

from tests.support.world import new_person

pytestmark = pytest.mark.once
ADMIN = [
    *("", "calls/call/", "calls/run/", "agents/agent/", "agents/plan/add/", "approvals/grant/"),
    *("approvals/channel/add/", "connectors/connector/", "connectors/policyrule/"),
    *("egress/internalrange/", "egress/certificateauthority/add/", "accounts/person/"),
]
OTHERS = ["/runs/", "/inbox/grants/", "/account/password/"]


def test_each_fits_a_phone_and_is_accessible(world, visit, look):
    world.deploy(grant_minutes=5)
    world.decider.decide(world.waiting_call(), "allow", grant=5)
    page = visit("/no-such-page/", new_person(is_staff=True, is_superuser=True))
    look(page, "page-missing")
    for path in [*(f"/admin/{path}" for path in ADMIN), *OTHERS]:
        assert page.goto(path).ok
        look(page, "page" + path.replace("/", "-").rstrip("-"))
