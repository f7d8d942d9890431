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


def test_each_connection_has_the_settings_that_studio_relies_on():
    wanted = {"postgresql": ("SHOW jit", "off"), "sqlite": ("PRAGMA synchronous", 2)}
    question, answer = wanted[connection.vendor]
    for _ in range(3):
        connection.close()
        with connection.cursor() as cursor:
            cursor.execute(question)
            assert cursor.fetchone() == (answer,)
