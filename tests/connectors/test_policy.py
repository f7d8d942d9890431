import pytest

from connectors import policy
from connectors.lib import config_cache
from connectors.models import PolicyRule, Version
from tests.support.signin import browser_of
from tests.support.world import error_of, new_person


@pytest.fixture(autouse=True)
def no_rule_outlives_its_test():
    yield
    PolicyRule.objects.all().delete()


def test_a_block_holds_at_once_for_tests_and_calls_even_waiting_ones(world, staff):
    call, address = world.waiting_call(), "/admin/connectors/policyrule/add/"
    rule = {"effect": "block", "connector": world.connector.pk, "reason": "Under review."}
    assert browser_of(staff).post(address, rule).status_code == 403
    assert (
        browser_of(new_person(is_staff=True, is_superuser=True)).post(address, rule).status_code
        == 302
    )
    before = len(world.server.requests)

    refused = world.call("read")
    assert error_of(refused) == (403, "blocked_by_policy") and "Under review." in refused.text
    assert world.allow(call)["error"]["code"] == "blocked_by_policy"
    assert "Under review. (blocked_by_policy)" in world.change().warnings[0]
    assert (world.api.tools(), len(world.server.requests)) == ({}, before)
    assert "Under review." in browser_of(staff).get(world.page).text
    PolicyRule.objects.all().delete()
    assert world.call("read").status_code == 200


@pytest.mark.parametrize(
    ("rules", "url", "blocked"),
    [
        ([("block", "*.example.com", "")], "https://CRM.Example.com./mcp", True),
        ([("block", "*.example.com", "")], "https://example.com.other.test/", False),
        ([("block", "bücher.test", "")], "https://xn--bcher-kva.test/", True),
        ([("block", "login.test", "")], "https://crm.test/", True),
        ([("block", "", "client_credentials")], "https://crm.test/", True),
        ([("block", "crm.test", "query")], "https://crm.test/", False),
        ([("allow", "crm.test", "")], "https://crm.test/", False),
        ([("allow", "crm.test", "")], "https://other.test/", True),
        ([("allow", "crm.test", ""), ("block", "*.test", "")], "https://crm.test/", True),
    ],
)
def test_rules(rules, url, blocked):
    for effect, host, signin in rules:
        PolicyRule.objects.create(effect=effect, host=host, signin=signin, reason="Because")
    endpoint = Version(
        url=url, signin="client_credentials", signin_options={"token_url": "https://login.test/"}
    )
    assert bool(policy.objection(config_cache.current(), endpoint)) == blocked
