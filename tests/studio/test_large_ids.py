"""People are told apart by id, and in other tests the ids are small."""

import secrets

from tests.support.pages import new_run
from tests.support.world import as_person, error_of, new_person


def person_with_a_large_id(**fields):
    """Past the numbers that Python keeps one object of, so that `is` would not do for `==`."""
    return new_person(pk=10**6 + secrets.randbelow(10**9), **fields)


def test_a_superuser_who_is_excluded_cannot_allow_the_call(world):
    person = person_with_a_large_id(is_superuser=True)
    world.api = world.new_key(person=person)
    world.rules({"then": "ask", "exclude_person": True})
    refused = as_person(person).decide(world.waiting_call(), "allow")
    assert (error_of(refused), world.server.calls) == ((403, "not_allowed"), [])


def test_a_persons_idempotency_key_holds_inside_and_outside_a_named_run(world):
    world.api, key = world.new_key(person=person_with_a_large_id()), {"Idempotency-Key": "1"}
    assert world.call("read", headers=key).status_code == 200
    assert world.call("read", headers=key, run=new_run(world.api)).status_code == 409
