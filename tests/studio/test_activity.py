from aiohttp import web

from tests.studio.test_playground import Chat
from tests.support.signin import browser_of
from tests.support.upstream import text


def test_staff_filter_and_chart_what_happened(world, staff):
    world.call("read")
    world.server.on["tools/call"] = lambda *_: web.Response(status=500)
    failed = world.new_key(person=staff).call(world.name("read")).json()
    browser = browser_of(staff)

    def found(model, **query):
        page = browser.get(f"/admin/calls/{model}/", query)
        return [str(row.pk) for row in page.context["cl"].result_list]

    for model, wanted in (("call", failed["id"]), ("run", failed["run"])):
        assert len(found(model, connector=world.slug)) == 2
        assert found(model, agent__requester_ptr__exact=world.agent.pk, outcome="failed") == [
            wanted
        ]
        assert found(model, person__id__exact=staff.pk) == [wanted]
    charts = browser.get(f"/admin/calls/call/recent/{world.connector.pk}/").context["charts"]
    assert [chart["headline"] for chart in charts[:2]] == ["2", "1"]


def test_a_large_result_is_a_file_in_the_chat_and_on_its_run(world, staff, model):
    world.server.on["tools/call"] = lambda *_: text("long " * 10_000)
    model.script = [[(world.name("read"), "{}")], "Done."]
    chat = Chat(world, staff)
    pages = [chat.say(), chat.browser.get(chat.run.get_absolute_url()).text]
    link = f"/files/{chat.run.calls.get().pk}/"
    assert all(link in page for page in pages)
    assert "long " * 10_000 in chat.browser.get(link).text


def test_an_agents_page_links_to_what_a_newer_version_changes(world, staff):
    world.change(guide="A newer guide.")
    browser, link = browser_of(staff), world.page.replace("change", "versions") + "?old=1"
    assert link in browser.get(world.agent.get_absolute_url()).text
    assert "A newer guide." in browser.get(link).text
