from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from studio.bench import organisation
from tests.support.signin import browser_of


def queries_by_page(**sizes):
    with transaction.atomic():
        person, pages = organisation.fill(**sizes)
        browser, counts = browser_of(person), {}
        for name, url in pages.items():
            browser.get(url)  # Loads what is cached until the configuration changes.
            with CaptureQueriesContext(connection) as made:
                assert browser.get(url).status_code == 200
            counts[name] = len(made)
        transaction.set_rollback(True)
    return counts


def test_no_page_makes_more_queries_for_more_rows():
    few = queries_by_page(servers=2, calls=4, waiting=2)
    assert queries_by_page(servers=12, calls=150, waiting=40) == few
