import httpx
import pytest
from aiohttp import web
from django.conf import settings

from studio.calls.models import Run
from studio.playground.models import Turn
from tests.support.ports import eventually
from tests.support.signin import browser_of
from tests.support.world import new_person


class Chat:
    def __init__(self, world, person):
        # Over HTTP, because Django's client would queue the model's turn in this process.
        token = "t" * 32
        self.browser = httpx.Client(
            base_url=settings.STUDIO_URL,
            cookies={
                "sessionid": browser_of(person).cookies["sessionid"].value,
                "csrftoken": token,
            },
            headers={"X-CSRFToken": token},
            trust_env=False,
        )
        self.url = self.browser.post(f"/playground/agent/{world.agent.pk}/").headers["Location"]
        self.run = Run.objects.get(agent=world.agent, is_chat=True)

    def say(self, text="Go"):
        """Returns the page once the model has no more to do."""
        self.browser.post(f"{self.url}say/", data={"text": text})

        def has_ended():
            self.browser.post(f"{self.url}changes/")
            return not self.run.turns.filter(state__in=Turn.OPEN).exists()

        eventually(has_ended)
        return self.browser.get(self.url).text


@pytest.fixture
def chat(world, staff):
    return Chat(world, staff)


@pytest.mark.parametrize(
    ("answer", "says"),
    [
        (
            lambda: web.json_response({"error": {"message": "Bad canary-model-key"}}, status=401),
            "The model failed: Bad",
        ),
        (lambda: web.Response(text="<html>", content_type="text/html"), "broke off"),
        (
            lambda: web.Response(text="data: {oops\n\n", content_type="text/event-stream"),
            "The model failed",
        ),
        (lambda: "", "empty answer"),
    ],
)
def test_a_model_that_fails_says_so_and_the_chat_goes_on(chat, model, answer, says):
    model.script = [answer(), "Back again."]
    page = chat.say()
    assert says in page and "canary" not in page
    assert "Back again." in chat.say("Once more")
    assert [message["role"] for message in model.requests[1]["messages"]] == ["system", "user"]


def test_the_model_is_told_of_its_mistakes_and_of_a_server_that_is_down(chat, world, model):
    world.server.on["tools/call"] = lambda *_: web.Response(status=500)
    read = world.name("read")
    model.script = [[("made up!", "{}"), (read, '{"a": '), (read, "[1]"), (read, "{}")], "Sorry."]
    page = chat.say()
    assert "Sorry." in page and "No tool was called" not in page
    calls = list(chat.run.calls.order_by("created_at"))
    assert [call.error_code for call in calls][:3] == ["unknown_tool", *["invalid_arguments"] * 2]
    assert calls[3].status == "failed"
    told = [m["content"] for m in model.requests[1]["messages"] if m["role"] == "tool"]
    assert all(call.error_message in said for call, said in zip(calls, told, strict=True))


def test_a_model_that_loops_is_stopped(chat, world, model):
    model.script = [[(world.name("read"), "{}")]] * 50
    assert "no answer in 10 turns" in chat.say()
    assert len(model.requests) == 10


def test_stop_cancels_a_waiting_call(chat, world, model):
    model.script = [[(world.name("write"), "{}")]]
    chat.browser.post(f"{chat.url}say/", data={"text": "Go"})
    eventually(chat.run.calls.exists)
    chat.browser.post(f"{chat.url}stop/")
    assert (chat.run.calls.get().status, world.server.calls) == ("cancelled", [])


def test_it_uses_what_is_saved_while_keys_keep_what_is_deployed(chat, world, model):
    world.change(guide="A newer guide.")
    model.script = ["Hello."]
    assert "No tool was called" in chat.say()
    assert "A newer guide." in model.requests[0]["messages"][0]["content"]
    assert "A newer guide." not in world.api.get("tools").text


def test_a_chat_and_its_run_are_not_for_other_people(chat, world):
    other = browser_of(new_person())
    assert other.get(f"/playground/agent/{world.agent.pk}/").status_code == 302
    assert other.get(chat.run.get_absolute_url()).status_code == 404
    admin = browser_of(new_person(is_staff=True, is_superuser=True))
    assert admin.post(f"{chat.url}say/", {"text": "Go"}).status_code == 404
    assert admin.get(chat.run.get_absolute_url()).status_code == 200


def test_a_call_that_was_cut_off_is_not_made(chat, world, model):
    model.script, model.finish_reason = [[(world.name("read"), "")]], "length"
    assert "ran out of room" in chat.say()
    assert not chat.run.calls.exists()


def test_calls_without_numbers_stay_apart(chat, world, model):
    model.script = [[(world.name("read"), '{"n": 1}'), (world.name("read"), '{"n": 2}')], "Done."]
    model.numbers_calls = False
    chat.say()
    assert sorted(call["arguments"]["n"] for call in world.server.calls) == [1, 2]


def test_a_turn_that_hits_a_limit_leaves_nothing_to_allow(chat, world, model):
    world.deploy(rate_limit=1)
    model.script = [[(world.name("write"), "{}")] * 2]
    chat.say()
    assert [call.status for call in chat.run.calls.all()] == ["cancelled"]


def test_the_agents_keys_cannot_reach_a_chat(chat, world, model, staff):
    model.script = [[(world.name("read"), "{}")], "Done."]
    chat.say()
    for api in (world.new_key(person=staff), world.new_key(may_name_person=True)):
        assert api.get(f"runs/{chat.run.pk}").status_code == 404
        assert api.get(f"calls/{chat.run.calls.get().pk}").status_code == 404
        assert api.call(world.name("read"), run=str(chat.run.pk)).status_code == 404


@pytest.mark.parametrize("has_called", [False, True])
def test_only_calls_keep_an_agent_from_being_deleted(chat, world, has_called):
    if has_called:
        world.call("read")
    agent, admin = world.agent, browser_of(new_person(is_staff=True, is_superuser=True))
    admin.post(f"/admin/agents/agent/{agent.pk}/delete/", {"post": "yes"})
    assert type(agent).objects.filter(pk=agent.pk).exists() == has_called
