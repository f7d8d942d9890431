"""A grant lasts as long as its maker chose, and covers the runs that they chose."""

from datetime import timedelta

import pytest
from django.utils import timezone

from approvals.models import Grant
from connectors.audit.models import Entry
from tests.support.grants import grant
from tests.support.pages import new_run
from tests.support.signin import browser_of
from tests.support.world import World


@pytest.fixture
def world(studio, server):
    return World(server, agent={"grant_minutes": 60})


def test_a_grant_is_as_long_and_as_wide_as_was_chosen_and_the_log_says_so(world):
    run = new_run(world.api)
    made = [grant(world, "run", run=run), grant(world, 15, run=new_run(world.api))]
    lengths = [(each.expires_at - each.created_at) / timedelta(minutes=1) for each in made]
    assert list(map(round, lengths)) == [60, 15]
    assert world.status("write", run=new_run(world.api)) == "succeeded"
    logged = [Entry.objects.get(subject_id=str(each.pk)).details for each in made]
    assert logged == [f"For 60 minutes in run {run}.", "For 15 minutes."]


def test_a_grant_that_missed_grants_being_switched_off_covers_nothing(world):
    made = grant(world, 15)
    world.deploy(grant_minutes=0)
    # As if it had been committed just after the others were shortened.
    Grant.objects.filter(pk=made.pk).update(expires_at=timezone.now() + timedelta(minutes=15))
    assert world.status("write") == "waiting"


def test_a_revoked_grant_is_confirmed_on_the_page_and_keeps_its_record(world):
    made = grant(world, 60)
    page = browser_of(world.approver).post(f"/inbox/grants/{made.pk}/revoke/", follow=True)
    assert "Revoked. The next call asks again." in page.text
    world.deploy(grant_minutes=5)
    assert Grant.objects.get(pk=made.pk).expires_at == made.expires_at
